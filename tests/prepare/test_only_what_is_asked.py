"""`--task` and `--spec` report on what they run, and not on the rest of the repository."""

import pytest

from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.verdict.build_result import Findings, build_result
from tests.support.repos import EVALS, SKILL, evals, skill

CASES = [
    {"id": number, "prompt": f"Greet {number}.", "expectations": ["Hi"], f"rubric_of_{number}": {"a": ["b"]}}
    for number in (1, 2)
]
FILES = {
    SKILL: "---\nname: greet\ndescription: Use when: greeting\n---\nSay hello.",
    EVALS: evals(*CASES),
    "other/SKILL.md": skill("other", description="Adds up."),
    "other/evals/evals.json": "{",
    "bare/SKILL.md": skill("bare", description="Sweeps."),
}


def reported(repo, specs=(), tasks=()):
    result = build_result(prepare(Request(TwoCommits(repo.path, None, None, specs), tasks=tasks)), Findings())
    return "\n".join([*map(str, (*result.warnings, *result.unused, *result.skipped)), *result.untested])


@pytest.mark.parametrize(
    ("asked", "left_out"),
    [({"specs": (EVALS,)}, ["other/", "bare"]), ({"tasks": ("2",)}, ["other/", "bare", "rubric_of_1"])],
)
def test_only_what_concerns_the_run_is_reported(repo, asked, left_out):
    repo.commit(FILES)

    everything, narrowed = reported(repo), reported(repo, **asked)

    assert [word for word in left_out if word in everything and word not in narrowed] == left_out
    assert SKILL in narrowed
    assert "rubric_of_2" in narrowed


def test_a_part_that_several_tasks_have_is_named_for_each_of_them(repo):
    cases = [
        {"id": n, "prompt": f"Greet {n}.", "expectations": ["Hi"], "marks": {"a": ["b"]}} for n in (1, 2)
    ]
    repo.commit({SKILL: skill(), EVALS: evals(*cases)})

    assert "`marks` is not used" in reported(repo, tasks=("2",))
