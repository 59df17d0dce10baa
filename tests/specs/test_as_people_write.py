"""Spellings, layouts and look-alikes beyond the documented formats."""

import json

import pytest

from caliper_ci.jobs.validate import validate
from caliper_ci.model import CheckKind, Input
from caliper_ci.specs.formats import read_eval_file
from caliper_ci.specs.places import may_be_eval_file
from caliper_ci.text.patterns import why_unusable
from tests.specs.test_loose_formats import EVALS, GREET, case, checks_of, context_of, read
from tests.support.repos import SKILL, agentic_evals, evals, skill

WAVE = {"skills/wave/SKILL.md": skill("wave")}


@pytest.mark.parametrize(
    ("assertion", "check"),
    [
        ({"type": " Not-Contains", "value": "bye"}, (CheckKind.LACKS, "bye")),
        ({"contains": "hi"}, (CheckKind.CONTAINS, "hi")),
        ({"Tone": "is warm"}, (CheckKind.JUDGED, "Tone: is warm")),
        ({"type": "llm-rubric", "value": "Is warm"}, (CheckKind.JUDGED, "Is warm")),
        ({"type": "file_exists", "path": "tests/", "pattern": None}, (CheckKind.FILE_EXISTS, "tests/*")),
        ({"type": "contains", "value": "a.b", "case_sensitive": False}, (CheckKind.MATCHES, r"(?i)a\.b")),
        ({"type": "contains_any", "value": ["a", "b"], "ignore_case": True}, (CheckKind.MATCHES, "(?i)a|b")),
        ({"type": "not_contains", "text": "bye"}, (CheckKind.LACKS, "bye")),
        ({"type": "contains", "text": "Says hi"}, (CheckKind.JUDGED, "Assertion of type contains: Says hi")),
        (
            {"type": "contains", "file": "a.docx", "value": "hi"},
            (CheckKind.JUDGED, "Assertion of type contains, with file a.docx, value hi"),
        ),
    ],
)
def test_an_assertion_keeps_its_meaning(assertion, check):
    assert checks_of(assertions=[assertion]) == [check]


def test_home_made_keys_are_read():
    assert checks_of(success_criteria=["Is warm"]) == [(CheckKind.JUDGED, "Is warm")]
    assert checks_of(success_criteria=["Is warm"], assertions=["Waves"]) == [
        (CheckKind.JUDGED, "Waves"),
        (CheckKind.JUDGED, "Is warm"),
    ]
    assert checks_of(expectation="Is warm") == [(CheckKind.JUDGED, "Is warm")]
    assert checks_of(expected_actions=["Waves"], expected_outputs=["Is warm"]) == [
        (CheckKind.JUDGED, "Is warm"),
        (CheckKind.JUDGED, "Waves"),
    ]
    assert "A greeting" in checks_of(expected_result="A greeting")[0][1]


@pytest.mark.parametrize("keys", [{"skill_should_trigger": False}, {"expected_skill": "neither"}])
def test_other_ways_to_ask_for_silence(keys):
    assert read([case(**keys)]).suite.tasks[0].asks_for_silence


@pytest.mark.parametrize("keys", [{"id": 7.0}, {"eval_id": 7}])
def test_other_ways_to_write_an_id(keys):
    assert read([case(**keys)], skip=[7]).suite.skipped[0].name == "7"


def test_other_ways_to_give_files():
    source = "skills/greet/evals/fixtures/a.csv"

    tasks = read([case(input_files=["a.csv"]), case(files={"b.txt": "b"})], files={source: "1"}).suite.tasks

    assert [task.inputs for task in tasks] == [(Input("a.csv", source),), (Input("b.txt", content=b"b"),)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_read_alike(encoding):
    assert read(evals().encode(encoding)).suite.tasks == read(evals()).suite.tasks


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("evals/greet-evals.json", WAVE),
        ("evals/greet_trigger_queries.json", WAVE),
        ("evals/greet/evals.json", {".claude/skills/greet/SKILL.md": skill()}),
        ("evals/evals.json", {".claude/skills/release/SKILL.md": skill("release")}),
        ("tests/evals/evals.json", {}),
    ],
)
def test_binding(path, files):
    assert read([case()], path, files).suite.skills == (GREET,)


def test_a_skill_may_be_named_like_a_folder_of_results():
    context = context_of({"skills/results/SKILL.md": skill("results")})

    assert may_be_eval_file("evals/results/evals.json", context)
    assert not may_be_eval_file("evals/results/runs/evals.json", context)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("evals/rubric.json", '{"evals": [{"id": "style", "expected_repo_state": ["Compiles"]}]}'),
        ("evals/grading.json", '{"expectations": [{"text": "Is warm", "passed": true},'),
        ("tests/cases.json", '[{"input": "1 + 1", "expected": "It is 2"}]'),
        ("examples.json", '[{"prompt": "Greet", "expected": "A warm greeting"}]'),
        ("scenarios.yaml", "scenarios: [{name: morning, greeting: hello}]"),
    ],
)
def test_rubrics_results_and_a_skills_own_data_are_not_evals(name, text):
    assert read(text, f"{GREET}/{name}") is None


def test_a_record_of_a_run_does_not_run_its_case_again():
    path = "skills/greet/evals/metadata/first.json"

    assert read(case(eval_id=1), path, {EVALS: evals()}).suite is None
    assert len(read(case(eval_id=1), path).suite.tasks) == 1


def test_an_unknown_tools_eval_yaml_only_warns():
    reading = read("{providers: [a], prompts: [b]}", "skills/greet/a.eval.yaml")

    assert (reading.errors, len(reading.warnings)) == ((), 1)


def test_a_broken_trigger_set_is_reported_whatever_its_name():
    [problem] = read("should_trigger_prompts:\n\t- prompt: hi\n", "skills/greet/evals/a.yaml").errors

    assert (problem.line, problem.fix) == (2, "Indent with spaces, not tabs.")


def test_a_target_with_no_entry_skill_is_bound_by_its_id():
    path = "targets/greet/target.yaml"
    files = agentic_evals() | {path: "{target_id: greet, default_suites: [core]}"}

    assert read_eval_file(path, context_of(files)).suite.skills == (GREET,)


def test_a_neighbour_that_does_not_exist_is_called_out():
    assert "'waev'" in read([case()], neighbours=["waev"]).suite.notes[0]


@pytest.mark.parametrize(
    ("name", "folder"), [("Flutter CI/CD", "Flutter-CI-CD"), ("@acme/greet", "acme-greet"), ("👋 Hi", "Hi")]
)
def test_a_name_need_not_be_a_slug(name, folder):
    found = context_of({SKILL: skill(name)}).skills[GREET]

    assert (found.name, found.install_name, found.errors) == (name, folder, ())


@pytest.mark.parametrize("folder", ["skills/greet/assets/sample", "tests/fixtures/bad", "lint/testdata/bad"])
def test_sample_skills_are_not_skills(folder):
    assert context_of({f"{folder}/SKILL.md": "broken"}).skills.folders == {GREET}


def test_validate_fails_for_a_file_with_no_skill_only_when_it_is_named(repo):
    path = "evals/_template/evals.json"
    repo.write({SKILL: skill(), path: json.dumps([case()])} | WAVE)

    found, [named] = validate([repo.path])[0], validate([repo.path / path])

    assert (found.errors, found.runs, found.warnings) == ((), False, named.errors)
    assert "No skill" in named.errors[0].cause


@pytest.mark.parametrize(
    ("pattern", "flaw"),
    [
        ("(a{999}b{999}c{999}){99999}", "is too large"),
        ("(?x)(a{ 999}) { 999}", "is too large"),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.{500,}", None),
    ],
)
def test_a_pattern_is_refused_only_if_compiling_it_would_blow_up(pattern, flaw):
    assert why_unusable(pattern) == flaw
