"""Every part of an eval file is used, or named with its line."""

import json
import time

import pytest
import yaml
from hypothesis import assume, given, seed, settings
from hypothesis import strategies as st

from caliper_ci.jobs.validate import validate
from caliper_ci.specs import spellings
from caliper_ci.specs.key_roles import role_of
from caliper_ci.specs.unused_parts import LABEL_ROLES, MAX_NAMED
from tests.specs.test_loose_formats import EVALS, case, read
from tests.support.repos import SKILL, skill

FIXTURE = {"skills/greet/evals/files/a.csv": "1", "skills/greet/evals/files/b.csv": "2"}


def sample():
    return {
        "skill_name": "greet",
        "common_assertions": ["Is brief"],
        "evals": [
            {
                "id": 1,
                "prompt": "Greet Ann",
                "files": ["evals/files/a.csv"],
                "follow_ups": ["And Bob"],
                "expected_output": "Two greetings",
                "must_not_contain": ["bye"],
                "assertions": ["Is warm", {"type": "regex", "pattern": "^hi", "flags": "i", "negate": True}],
            },
            {"id": 2, "prompt": "Add 2 and 2", "should_trigger": False, "expectations": ["Says four"]},
        ],
        "stress_cases": [{"id": 3, "prompt": "Greet everyone", "expectations": ["Is complete"]}],
    }


def mappings(data):
    return [data, *data["evals"], *data["stress_cases"], data["evals"][0]["assertions"][1]]


def outcome(data, suffix):
    """Returns what would run, and all that a reader of the comment would be told."""
    text = json.dumps(data, indent=1) if suffix == "json" else yaml.safe_dump(data, sort_keys=False)
    reading = read(text, f"skills/greet/evals/evals.{suffix}", FIXTURE)
    suite = reading.suite
    told = [*reading.errors, *reading.warnings]
    if suite:
        told += [*suite.unused, *(skip.problem for skip in suite.skipped)]
    assert all(problem.line for problem in told)
    return suite and suite.tasks, told


KNOWN = sorted({key for table in vars(spellings).values() if isinstance(table, tuple) for key in table})
WORDS = st.sampled_from(["must", "not", "have", "extra", "gates", "final", "hard", "steps", "more", "b"])
NAMES = (
    st.sampled_from(KNOWN)
    | st.from_regex(r"[a-z]{3,8}", fullmatch=True)
    | st.lists(WORDS, min_size=1, max_size=3).map("_".join)
).filter(lambda name: role_of(name, "a") not in LABEL_ROLES)
SUFFIXES = st.sampled_from(["json", "yaml"])
CONTENTS = st.sampled_from(
    [
        [{"prompt": "Greet Cy", "expectations": ["Names Cy"]}],
        {"prompt": "Greet Cy", "expectations": ["Names Cy"]},
        ["Names the user"],
        [{"type": "contains", "value": "Cy"}],
        ["evals/files/b.csv"],
        [{"role": "user", "content": "And Cy"}],
    ]
)


def test_the_sample_is_read_whole():
    tasks, told = outcome(sample(), "json")

    assert (len(tasks), told) == (3, [])


@seed(3)
@settings(max_examples=600, deadline=None)
@given(st.integers(0, 4), NAMES, CONTENTS, SUFFIXES)
def test_an_inserted_key_is_used_or_named(place, name, content, suffix):
    data = sample()
    mappings(data)[place][name] = content

    tasks, told = outcome(data, suffix)

    assert told or tasks != outcome(sample(), suffix)[0]


@pytest.mark.slow
@seed(3)
@settings(max_examples=600, deadline=None)
@given(st.integers(0, 4), st.data(), NAMES, SUFFIXES)
def test_a_renamed_key_loses_nothing_in_silence(place, draws, name, suffix):
    data = sample()
    mapping = mappings(data)[place]
    key = draws.draw(st.sampled_from([key for key in mapping if key not in ("id", "skill_name")]))
    # In an assertion, `expected: true` is the default, and `message` a remark.
    assume(key not in ("negate", "flags") or name not in ("expect", "expected", "message"))
    value = mapping.pop(key)
    mapping[name if name not in mapping else key] = value

    tasks, told = outcome(data, suffix)

    data = sample()
    del mappings(data)[place][key]
    assert told or tasks != outcome(data, suffix)[0]


@pytest.mark.parametrize(
    ("keys", "is_lost", "words"),
    [
        ({"gates": ["Is warm"]}, True, "`gates` is not used, here and in 1 more place. It may be a check"),
        ({"max_words": 50}, True, "`max_words`"),
        ({"expected_tone": "warm"}, True, "`expected_tone`"),
        ({"avoid": "rudeness"}, True, "`avoid`"),
        ({"metadata": {"checks": ["Is kind"]}}, True, "`metadata.checks`"),
        ({"rubric": "rubrics/tone.md"}, True, "`rubric`"),
        ({"assertions": [{"type": "script", "command": "x"}]}, True, "of type `script`"),
        ({"assertions": [{"type": "contains", "value": "a", "times": 3}]}, True, "`times` in an assertion"),
        ({"assertions": [{"type": "regex", "pattern": "a", "flags": "q"}]}, True, "`flags` in an assertion"),
        ({"assertions": [{"type": "lacks", "value": "a", "negate": True}]}, True, "of type `lacks`"),
        ({"assertions": [{"type": "output_matches", "pattern": "("}]}, True, "not a regular expression"),
        ({"assertions": [{"text": "Is kind", "weight": "high"}]}, False, "The weight under `weight`"),
        ({"context": "It is morning"}, False, "`context`"),
        ({"system_prompt": "Be terse"}, False, "`system_prompt`"),
        ({"fixture": "gone.txt"}, False, "'gone.txt' is not in the repository"),
        ({"scaffold": "web"}, False, 'set `start_folder`: "PATH/{scaffold}"'),
        ({"skill": "wave"}, False, "`skill`"),
    ],
)
def test_an_unused_part_is_named_once_and_its_cases_still_run(keys, is_lost, words):
    suite = read([case(), case(**keys), case(**keys)]).suite

    [problem] = suite.unused
    assert words in str(problem)
    assert 13 <= problem.line <= 20
    assert [bool(task.lost_checks) for task in suite.tasks] == [False, is_lost, is_lost]


def test_remarks_and_labels_raise_no_alarm():
    remarks = {
        "tags": ["a b"],
        "description": "Why",
        "difficulty": 3,
        "check_type": "x",
        "_gates": ["Is warm"],
    }
    data = {
        "version": 2,
        "notes": ["See the wiki"],
        "pass_threshold": 0.8,
        "evals": [case(**remarks, files=[])],
    }

    reading = read(data)

    assert (reading.suite.unused, reading.suite.tasks[0].lost_checks) == ((), ())
    assert "difficulty" in reading.ignored_keys


def test_a_list_that_should_not_run_is_named():
    suite = read({"evals": [case()], "disabled_cases": [case()]}).suite

    assert (len(suite.tasks), suite.unused[0].cause) == (1, "`disabled_cases` is not used.")


def test_a_flaw_in_a_second_list_blocks_no_change():
    suite = read({"evals": [{"prompt": "p"}], "more": [{"prompt": "p"}]}).suite

    assert [skip.is_flaw for skip in suite.skipped] == [True, False]


@pytest.mark.parametrize("path", [EVALS, "skills/greet/test-prompts.json", "skills/greet/evals/cases.jsonl"])
def test_a_repeated_json_key_is_refused(path):
    text = '[{"//": "a", "//": "b", "prompt": "{p", "expected": "A b",\n"\\u0070rompt": "q"}]'

    [problem] = read(text, path).errors

    assert (problem.cause, problem.line) == ("The key 'prompt' is repeated.", 2)


def test_validate_names_unused_parts_and_files(repo):
    repo.write(
        {
            SKILL: skill(),
            EVALS: json.dumps([case(gates=["Is warm"])], indent=1),
            "skills/greet/evals/more.json": json.dumps([{"prompt": "Greet", "grader": "warmth"}]),
            "skills/greet/evals/morning.md": "# Morning\n\n## Prompt\n\nGreet me.\n",
            "skills/greet/evals/rows.csv": "ask,should_trigger\nGreet,true\n",
            "skills/greet/evals/smoke.yaml": "prompts: [Greet me]",
            "skills/greet/evals/README.md": "## Prompt\n",
        }
    )

    files = validate([repo.path])

    found = [(problem.path.rpartition("/")[2], problem.line) for file in files for problem in file.warnings]
    assert found == [
        ("evals.json", 7),
        ("more.json", 1),
        ("rows.csv", 2),
        ("smoke.yaml", 1),
        ("morning.md", 3),
    ]
    assert not any(file.errors for file in files)


@pytest.mark.slow
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_file_of_countless_keys_is_read_quickly(dump):
    text = dump([case(**{f"key{number}": "a b" for number in range(20_000)})])
    started = time.process_time()

    suite = read(text, "skills/greet/evals/evals.yaml" if dump is yaml.safe_dump else EVALS).suite

    assert len(suite.unused) == MAX_NAMED + 1
    assert time.process_time() - started < 10
