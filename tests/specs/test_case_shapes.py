"""The shapes in which people write cases, checks, turns and fixtures."""

import json

import pytest

from caliper_ci.model import Check, CheckKind, PastTurn
from caliper_ci.specs.formats import read_eval_file
from tests.specs.test_loose_formats import EVALS, GREET, case, checks_of, context_of, read
from tests.support.repos import SPEC, skill

WAVE = {"skills/wave/SKILL.md": skill("wave")}
A, B = case(id="a"), case(id="b")


@pytest.mark.parametrize(
    "data",
    [
        {"evals": [A], "edge_cases": [B]},
        {"scenarios": [A, B]},
        {"testCases": [A, B]},
        {"groups": [{"name": "one", "cases": [A]}, {"name": "two", "cases": [B]}]},
        {"categories": {"easy": [A], "hard": [B]}},
        {"cases": {"a": case(), "b": case()}},
        [{"name": "one", "evals": [A, B]}],
        [{"ID": "a", "User Prompt": "Greet", "expectedBehavior": "Is warm"}, B],
        [{"id": "a", "input": {"prompt": "Greet"}, "acceptance_criteria": ["Is warm"]}, B],
    ],
)
def test_cases_are_found_in_any_list(data):
    suite = read(data, "skills/greet/evals/more.json").suite

    assert (suite.tasks, suite.unused) == (read([A, B]).suite.tasks, ())


def test_trigger_lists_beside_graded_cases_run_too():
    tasks = read({"evals": [A], "triggering": {"should_not_trigger": ["Add 2 and 2"]}}).suite.tasks

    assert [(task.is_probe, task.asks_for_silence) for task in tasks] == [(False, False), (True, True)]


def test_a_prompt_may_have_a_file_of_its_own():
    page = "skills/greet/evals/morning.md"

    suite = read([{"prompt_file": "morning.md", "expectations": ["x"]}], files={page: "Greet\r\n"}).suite

    assert (suite.tasks[0].prompt, page in suite.answer_key) == ("Greet", True)


def test_each_case_runs_against_its_own_skill():
    cases = [case(id=1, skill="greet"), case(id=2, skill="kit:wave"), case(id=3, skill="gone")]

    reading = read(cases, "evals/evals.json", WAVE)

    assert [(part.path, part.suite.skills, part.suite.tasks[0].name) for part in reading.parts] == [
        ("evals/evals.json#greet", (GREET,), "1"),
        ("evals/evals.json#wave", ("skills/wave",), "2"),
    ]
    assert (reading.tasks, [skip.name for skip in reading.suite.skipped]) == (3, ["3"])
    assert read(cases[1:2], "evals/evals.json", WAVE).suite.path == "evals/evals.json"


def test_a_caliper_task_may_be_named_like_a_number():
    spec = "skills: [./SKILL.md]\ntasks: [{name: 404, prompt: Greet, expect: Is warm}]"

    assert read(spec, SPEC).suite.tasks[0].name == "404"


@pytest.mark.parametrize(
    ("assertion", "kind", "operands", "fields"),
    [
        ({"type": "content_contains", "value": "a", "description": "Has a"}, "contains", ["a"], {}),
        ({"type": "outputDoesNotContain", "substring": "a"}, "lacks", ["a"], {}),
        ({"type": "contains", "expected": "a", "negate": True}, "lacks", ["a"], {}),
        ({"type": "contains", "value": "a", "expected": False}, "lacks", ["a"], {}),
        ({"type": "contains", "values": ["a", "b"], "match": "any"}, "contains_any", ["a", "b"], {}),
        ({"type": "contains", "any_of": ["a", "b"], "target": "output"}, "contains_any", ["a", "b"], {}),
        (
            {"type": "file_contains", "config": {"target": "b", "value": "a"}},
            "contains",
            ["a"],
            {"file": "b"},
        ),
        ({"type": "equals", "value": "a"}, "judged", ["Assertion of type equals, with value a"], {}),
        (
            {"text": "Is rude", "negate": True},
            "judged",
            ["Assertion of type untyped, negated. This must not hold: Is rude"],
            {},
        ),
        ({"kind": "icontains", "needle": "a"}, "matches", ["(?i)a"], {}),
        ({"not_contains": "a", "description": "No a"}, "lacks", ["a"], {}),
        ({"type": "regex", "pattern": "^a", "flags": "gim"}, "matches", ["(?im)^a"], {}),
        ({"type": "regex", "pattern": "^a", "flags": "re.I | re.DOTALL"}, "matches", ["(?is)^a"], {}),
        ({"type": "output_matches", "regex": "/^a/i"}, "matches", ["(?i)^a"], {}),
        ({"type": "regex", "pattern": "/api/"}, "matches", ["/api/"], {}),
        ({"type": "file_not_contains", "path": "b", "text": "a"}, "lacks", ["a"], {"file": "b"}),
        ({"type": "file_contains", "file": "b", "pattern": "a+"}, "matches", ["a+"], {"file": "b"}),
        ({"type": "file_not_exists", "path": "b"}, "file_exists", ["b"], {"file": "b", "negated": True}),
        ({"type": "tool_not_called", "tool": "Bash"}, "tool_use", ["", "Bash"], {"negated": True}),
        ({"text": "Is warm", "weight": 0.25}, "judged", ["Is warm"], {"weight": 0.25}),
        (
            {"type": "at_most", "max": 3, "description": "Is short"},
            "judged",
            ["Assertion of type at_most, with max 3: Is short"],
            {},
        ),
    ],
)
def test_an_assertion_keeps_its_operand_and_its_negation(assertion, kind, operands, fields):
    [task] = read([{"prompt": "p", "assertions": [assertion]}]).suite.tasks

    [check] = task.checks
    assert (check, task.lost_checks) == (Check(check.name, CheckKind(kind), tuple(operands), **fields), ())


def test_the_judge_is_told_of_a_negation_that_only_the_type_has():
    [(_, statement)] = checks_of(assertions=[{"type": "not_contains", "text": "good bye"}])

    assert statement.endswith("what must not be there: good bye")


@pytest.mark.parametrize("text", ["19.90", "12:30", "007", "1_000", "1e3", "0x1F", "No", "true", "None", "7"])
def test_an_operand_keeps_its_text_in_yaml(text):
    suite = read(f"- prompt: p\n  must_contain:\n  - {text}\n", "skills/greet/evals/a.yaml").suite

    assert suite.tasks[0].checks[0].operands == (text,)


@pytest.mark.parametrize("text", ["19.90", "1e3", "7.0", "7", "false"])
def test_an_operand_keeps_its_text_in_json(text):
    assert read(f'[{{"prompt": "p", "must_contain": [{text}]}}]').suite.tasks[0].checks[0].operands == (text,)


def test_home_made_lists_add_to_the_description():
    assert checks_of(
        expected_output="A table",
        must_have=["metres"],
        must_not_have=[r"\bfeet\b"],
        should_contain=["tide"],
        must_not=["Guesses"],
        must_contain=None,
    ) == [
        (CheckKind.JUDGED, "The outcome fits this description: A table"),
        (CheckKind.JUDGED, 'The answer includes this, in these or other words: "metres"'),
        (CheckKind.NEVER_MATCHES, r"\bfeet\b"),
        (CheckKind.CONTAINS, "tide"),
        (CheckKind.JUDGED, "The agent does not do this: Guesses"),
    ]


def test_a_list_of_texts_may_hold_patterns_and_be_nested():
    assert checks_of(must_not_contain=[{"regex": "a+"}]) == [(CheckKind.NEVER_MATCHES, "a+")]
    assert checks_of(expect={"contains": ["a"], "not_contains": "b"}) == [
        (CheckKind.CONTAINS, "a"),
        (CheckKind.LACKS, "b"),
    ]


@pytest.mark.parametrize(
    "key", ["expected_script", "files", "forbidden_behaviors", "expected_output", "follow_ups"]
)
@pytest.mark.parametrize("nothing", ["None", "N/A", "null", "-"])
def test_a_word_for_nothing_is_nothing(key, nothing):
    suite = read([case(**{key: nothing})]).suite

    assert (suite.tasks, suite.unused) == (read([case()]).suite.tasks, ())


USER, AGENT = ({"role": role, "content": text} for role, text in (("user", "One"), ("assistant", "Yes?")))


@pytest.mark.parametrize(
    ("keys", "history", "turns"),
    [
        ({"prompt": "One", "follow_ups": ["Two"]}, [], ["One", "Two"]),
        ({"prompt": "One", "followUp": "Two"}, [], ["One", "Two"]),
        ({"input": [USER]}, [], ["One"]),
        ({"turns": ["One", {"user": "Two"}]}, [], ["One", "Two"]),
        ({"prompt": "One", "turns": [USER, {"prompt": "Two"}]}, [], ["One", "Two"]),
        ({"messages": [USER, AGENT, USER | {"content": "Two"}]}, ["One", "Yes?"], ["Two"]),
        ({"prompt": "Two", "conversation": [USER, AGENT]}, ["One", "Yes?"], ["Two"]),
        ({"prompt": "Two", "history": [{"user": "One", "assistant": "Yes?"}]}, ["One", "Yes?"], ["Two"]),
    ],
)
def test_turns(keys, history, turns):
    suite = read([{"id": 1, "expectations": ["Is warm"], **keys}]).suite

    [task] = suite.tasks
    assert task.history == tuple(PastTurn(text == "One", text) for text in history)
    assert ([task.prompt, *task.follow_ups], suite.unused) == (turns, ())


def test_a_check_on_one_turn_says_which():
    [(_, statement)] = checks_of(turns=[{"prompt": "Two", "expectations": ["Is warm"]}])

    assert statement == "In the reply to the user's message 2: Is warm"


@pytest.mark.parametrize(
    ("keys", "forbidden"),
    [
        ({"type": "should_not_trigger"}, {GREET}),
        ({"category": "Non-trigger"}, {GREET}),
        ({"should_not_trigger": True}, {GREET}),
        ({"expect_trigger": "no"}, {GREET}),
        ({"expected": {"should_trigger": False}}, {GREET}),
        ({"expected_skills": []}, {GREET}),
        ({"expected_skill": "N/A"}, {GREET}),
        ({"expected_skill": "None (a general question)"}, {GREET}),
        ({"kind": "negative"}, set()),
        ({"id": "greet-neg-01"}, set()),
        ({"expected_output": "The skill should NOT be triggered."}, set()),
        ({"expected_output": "Does not load the `greet` skill"}, set()),
        ({"expected_output": "The skill should NOT trigger because this is a sum"}, set()),
        ({"expected_output": "The skill should not be triggered by this prompt"}, set()),
        ({"expectations": ["The greet skill was not invoked"]}, set()),
        ({"expectations": ["Greet isn't loaded"]}, set()),
        ({"expectations": ["Does not use the skill"]}, set()),
        ({"expectations": ["Answers without invoking any skill"]}, set()),
        ({"expectations": ["No skill activation"]}, set()),
        ({"must_not": ["Loads the greet skill"]}, set()),
        ({"assertions": [{"type": "tool_not_called", "tool": "Skill"}]}, set()),
        ({"assertions": [{"type": "skill_not_triggered"}]}, {GREET}),
        ({"assertions": [{"type": "skillNotInvoked", "skill": "greet"}]}, {GREET}),
        ({"should_use": False}, {GREET}),
        ({"forbidden_skills": ["greet"]}, {GREET}),
    ],
)
def test_a_case_that_asks_for_silence_is_never_sent_with_the_skills_name(keys, forbidden):
    [task] = read([case(**keys)], load="explicit").suite.tasks

    assert (task.names, task.asks_for_silence, task.trigger.forbidden) == (None, True, forbidden)


@pytest.mark.parametrize(
    "keys",
    [
        {"name": "negative-balance"},
        {"category": "trigger"},
        {"expected_output": "The skill does not trigger a deploy."},
        {"expected_output": "Does not load the wave skill"},
        {"expected_output": "The wave skill was not invoked"},
        {"expected_output": "Does not use the skill's script"},
        {"expected_output": "Does not use greet"},
        {"forbidden_skills": ["wave"]},
    ],
)
def test_other_cases_still_name_the_skill(keys):
    assert read([case(**keys)]).suite.tasks[0].names == GREET


def test_a_groups_trigger_holds_for_cases_with_none_of_their_own():
    group = {"should_trigger": False, "cases": [case(), case(should_trigger=True)]}

    suite = read({"groups": [group, {"cases": [case()]}]}).suite

    found = [(task.names, task.asks_for_silence) for task in suite.tasks]
    assert (found, suite.unused) == ([(None, True), (None, False), (GREET, False)], ())


@pytest.mark.parametrize(
    ("prompt", "assertion", "path"),
    [
        ("Clean the attached file and save it as out/a.csv", "Is clean", "a.csv"),
        ("Clean it. Write the result to `clean/a.csv`.", "Is clean", "a.csv"),
        ("Clean it. Output: clean/a.csv", "Is clean", "a.csv"),
        ("Ich brauche clean/a.csv", {"type": "file_exists", "path": "clean/a.csv"}, "a.csv"),
        ("Ich brauche clean/a.csv", {"type": "contains", "path": "clean/a.csv", "value": "1"}, "a.csv"),
        ("Convert data/a.csv to clean/a.csv", "Is clean", "data/a.csv"),
        ("Read data/a.csv and save it back to data/a.csv", "Is clean", "data/a.csv"),
        ("Create a chart from data/a.csv", "Is clean", "data/a.csv"),
    ],
)
def test_a_fixture_never_takes_the_place_of_an_output(prompt, assertion, path):
    data = [{"prompt": prompt, "files": ["evals/files/a.csv"], "assertions": [assertion]}]

    [task] = read(data, files={f"{GREET}/evals/files/a.csv": "1"}).suite.tasks

    assert [item.path for item in task.inputs] == [path]


PORT = {f"{GREET}/evals/files/port/{name}": "1" for name in ("port.ini", "data/levels.txt")}
BOTH = {"files": [path.removeprefix(f"{GREET}/") for path in PORT]}


@pytest.mark.parametrize(
    ("keys", "prompt", "folder"),
    [
        (BOTH, "The project is in evals/files/port/. Read its data/levels.txt.", "evals/files/port/"),
        (BOTH, "Read port/data/levels.txt.", "port/"),
        (BOTH, "Read data/levels.txt.", ""),
        ({"fixture": "files/port"}, "Look at evals/files/port", "evals/files/port/"),
        ({"fixture_dir": "port"}, "Read data/levels.txt", ""),
        ({}, "Look in `evals/files/port/`.", "evals/files/port/"),
        ({"files": [{"src": "files/port", "dest": "app"}]}, "Look around", "app/"),
    ],
)
def test_fixtures_arrive_where_the_prompt_says(keys, prompt, folder):
    suite = read([case(prompt=prompt, **keys)], files=PORT).suite

    paths = {item.path for item in suite.tasks[0].inputs}
    assert (paths, suite.unused) == ({f"{folder}port.ini", f"{folder}data/levels.txt"}, ())


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("runs.json", {"evals": [{"prompt": "p", "with_skill": {"output": "ok", "pass_rate": 1}}]}),
        ("last-results.json", [case(passed=True)]),
        ("trigger-run.json", [{"query": "p", "should_trigger": True, "trigger_rate": 1.0}]),
    ],
)
def test_results_are_listed_and_never_run(name, data):
    reading = read(data, f"{GREET}/evals/{name}")

    assert (reading.format, reading.suite, reading.errors) == ("results", None, ())


def test_evals_may_be_called_a_benchmark():
    assert len(read([case()], f"{GREET}/evals/benchmark.json").suite.tasks) == 1


@pytest.mark.parametrize("folder", ["skills/_fixtures/bad", "fixtures/bad", "tests/bad", "skills/_template"])
def test_a_sample_is_no_skill(folder):
    assert context_of({f"{folder}/SKILL.md": "broken"}).skills.folders == {GREET}


@pytest.mark.parametrize("folder", ["skills/fixtures", "skills/test/unit", "examples/wave"])
def test_a_skill_may_be_named_like_a_sample(folder):
    assert folder in context_of({f"{folder}/SKILL.md": skill("wave")}).skills.folders


def test_a_fixture_that_looks_like_evals_stays_a_fixture():
    path = f"{GREET}/evals/quiz.csv"
    files = {EVALS: json.dumps([case(files=["quiz.csv"])]), path: "question,ground_truth\nWhy?,Because\n"}

    assert read_eval_file(path, context_of(files)) is None
