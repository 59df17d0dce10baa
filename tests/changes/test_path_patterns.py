"""What the folders and globs in the config match."""

import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.config import Config, matches, matches_exactly
from tests.support.repos import CONFIG, EVALS, SKILL, evals, skill
from tests.support.results import plan_diff


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("**/skills/*", "skills/x", True),
        ("**/skills/*", "a/.claude/skills/x", True),
        ("**/skills/*", "myskills/x", False),
        ("a/**/b/**/c", "a/b/c", True),
        ("a/**/b", "ab", False),
        ("a**/b", "ab", False),
        ("**/.*", "skills/x", False),
        ("*/templates/web", "skills/wave/templates/web", True),
        ("skills/*", "skills/.team/x", True),
        ("./skills/", "skills/x/y", True),
        ("skills/**", "skills", True),
        ("skills", "skills-old/x", False),
        ("skills/[a-c]?", "skills/bx", True),
        ("skills/{a,b}", "skills/a", False),
        ("*", "", True),
        (".", "skills/x", True),
        (".*", ".claude/skills/x", True),
        (".*", "skills/x", False),
    ],
)
def test_a_pattern_covers_a_path_or_a_folder_around_it(pattern, path, expected):
    assert matches(pattern, path) == expected


@given(
    st.lists(st.sampled_from(["*", "**/", "/", "?", "a", "b"]), max_size=6).map("".join),
    st.text("ab/", max_size=6),
)
def test_whatever_fnmatch_matches_is_matched(pattern, path):
    assert matches_exactly(pattern, path) or not fnmatch.fnmatchcase(path, pattern)


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [("**/skills/*", "skills/*"), ("skills/*", "**/skills/x"), ("**/skills/x", "skills/x"), ("*", "**/x")],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_the_longest_match_wins_wherever_it_stands(weaker, stronger, order):
    entries = [(weaker, {"thresholds": {"min_success": 0.1}}), (stronger, {"thresholds": {"min_success": 1}})]

    config = Config.model_validate({"skills": dict(order(entries))})

    assert config.for_skill("skills/x").thresholds.min_success == 1


def test_every_path_setting_matches_alike():
    config = Config.model_validate({"ignore": "**/vendor", "skills": {"*": {"evals": "**/qa/{skill}.json"}}})

    assert config.ignores("vendor/x")
    assert config.binds("qa/x.json")


@pytest.mark.parametrize(
    ("config", "tasks"),
    [
        ('skills: {"**/skills/*": {skip: [b]}}', ["live/a/b"]),
        ('start_folder: "**/templates/web"', ["live/a/b", "b"]),
        ('start_folder: "*/web"', ["live/a/b", "b"]),
        ('ignore: [".*"]', ["live/a/b", "b"]),
        ('skip: ["live*"]', ["b"]),
        ('skip: ["**/b"]', ["b"]),
    ],
)
def test_a_plan_matches_paths_as_paths_and_task_names_as_text(repo, config, tasks):
    case = {"prompt": "Go.", "expectations": ["Is warm"]}
    cases = evals(case | {"name": "live/a/b"}, case | {"name": "b"})
    base = {SKILL: skill(), EVALS: cases, "templates/web/app.js": "", CONFIG: config}

    [affected] = plan_diff(repo.change(base, {SKILL: skill(shell="true")}), {}).impact.suites

    assert [task.name for task in affected.suite.tasks] == tasks
