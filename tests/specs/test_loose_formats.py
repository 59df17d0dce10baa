"""evals.json, trigger sets, agentic-evals and other tools' files."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.config import Config
from caliper_ci.model import CheckKind, Input
from caliper_ci.repo.tree import Entry, Tree
from caliper_ci.specs.base import MAX_TASKS, Context
from caliper_ci.specs.formats import read_eval_file
from caliper_ci.specs.places import may_be_eval_file
from caliper_ci.specs.skills import Skills
from tests.support.repos import SKILL, agentic_evals, skill

EVALS = "skills/greet/evals/evals.json"
GREET = "skills/greet"


class Files(Tree):
    def __init__(self, files):
        self.files = {
            path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()
        }

    def entry(self, path):
        return Entry(0o100644, path) if path in self.files else None

    def size(self, path):
        return len(self.files.get(path, b""))

    def under(self, folder):
        return sorted(path for path in self.files if not folder or path.startswith(folder + "/"))

    def read(self, path):
        return self.files[path]

    def is_folder(self, path):
        return bool(self.under(path))


def context_of(files, **config):
    tree = Files({SKILL: skill(), **files})
    return Context(tree, Skills(tree), Config.model_validate(config))


def read(data, path=EVALS, files=None, **config):
    text = data if isinstance(data, str | bytes) else json.dumps(data, indent=1)
    return read_eval_file(path, context_of({path: text, **(files or {})}, **config))


def case(**keys):
    return {"prompt": "Greet", "expectations": ["Is warm"], **keys}


def checks_of(**keys):
    return [(check.kind, *check.operands) for check in read([{"prompt": "p", **keys}]).suite.tasks[0].checks]


@pytest.mark.parametrize("wrapper", ["evals", "cases", "test_cases", "tests", "array", "bare"])
@pytest.mark.parametrize("prompt_key", ["prompt", "question", "input", "task", "query"])
def test_every_wrapper_and_prompt_key(wrapper, prompt_key):
    one = {"id": 0, prompt_key: "Greet", "assertions": ["Is warm"]}
    data = {"array": [one], "bare": one}.get(wrapper, {wrapper: [one]})

    [task] = read(data, "skills/greet/evals/anything.json").suite.tasks

    assert (task.name, task.prompt, task.names, task.checks[0].name) == ("0", "Greet", GREET, "Is warm")


@pytest.mark.parametrize(
    ("assertion", "check"),
    [
        ({"id": "a", "text": "Is warm", "passed": False}, (CheckKind.JUDGED, "Is warm")),
        ({"name": "label", "check": "Is warm"}, (CheckKind.JUDGED, "Is warm")),
        ({"type": "code_check", "description": "Is warm"}, (CheckKind.JUDGED, "Is warm")),
        ({"type": "script", "command": "rm x", "text": "Is warm"}, (CheckKind.JUDGED, "Is warm")),
        ({"type": "contains_phrase", "phrase": "hi", "text": "t"}, (CheckKind.CONTAINS, "hi")),
        ({"type": "content_includes_any", "value": ["a", 2]}, (CheckKind.CONTAINS_ANY, "a", "2")),
        ({"type": "not_contains", "value": "bye"}, (CheckKind.LACKS, "bye")),
        ({"type": "not_content", "pattern": "b+"}, (CheckKind.NEVER_MATCHES, "b+")),
        ({"type": "tool_use", "tool": "Bash", "pattern": "ls"}, (CheckKind.TOOL_USE, "ls", "Bash")),
        (
            {"type": "transcript_check", "check": "tool_invocation_matches", "pattern": "ls"},
            (CheckKind.TOOL_USE, "ls", ""),
        ),
        ("response_contains:DEAD", (CheckKind.CONTAINS, "DEAD")),
        ("contains: a greeting", (CheckKind.JUDGED, "contains: a greeting")),
    ],
)
def test_assertions(assertion, check):
    assert checks_of(assertions=[assertion]) == [check]


def test_expected_output_is_a_check_only_where_there_is_no_other():
    [alone, beside] = read(
        [{"prompt": "p", "expected_output": "A greeting"}, case(expected_output="A greeting")]
    ).suite.tasks

    assert ([check.name for check in alone.checks], alone.reference) == (["A greeting"], "")
    assert ([check.name for check in beside.checks], beside.reference) == (["Is warm"], "A greeting")


def test_common_assertions_apply_to_every_case_and_ignored_keys_are_listed():
    reading = read({"version": 2, "common_assertions": ["Is brief"], "evals": [case(scaffold="web")]})

    assert [check.name for check in reading.suite.tasks[0].checks] == ["Is warm", "Is brief"]
    assert reading.ignored_keys == ("scaffold", "version")


@pytest.mark.parametrize(
    ("keys", "required", "forbidden"),
    [
        ({"expected_skill": "greet"}, {GREET}, set()),
        ({"expected_skill": None}, set(), {GREET}),
        ({"should_trigger": "false"}, set(), {GREET}),
    ],
)
def test_a_case_that_states_a_trigger_leaves_the_choice_to_the_agent(keys, required, forbidden):
    [task] = read([case(**keys)]).suite.tasks

    assert (task.names, task.trigger.required, task.trigger.forbidden) == (None, required, forbidden)


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ({"prompt": "p", "assertions": []}, "nothing to grade"),
        ({"expectations": ["x"]}, "no prompt"),
        ("just text", "no prompt"),
        (case(files=["<receipt.pdf>"]), "not in the repository"),
        (case(files=["/home/me/a.csv"]), "not in the repository"),
        (case(files=["../../../../etc/passwd"]), "not in the repository"),
        (case(assertions=[{"type": "regex", "pattern": "("}]), "not a regular expression"),
        (case(assertions=[{"type": "regex", "pattern": "((a{999}){999}){999}"}]), "too large"),
        ({"prompt": "p", "assertions": [{"type": "script", "command": "x"}]}, "supported"),
    ],
)
def test_a_case_that_cannot_run_is_skipped_with_cause_and_line(broken, words):
    reading = read([case(), broken])

    [skip] = reading.suite.skipped
    assert (reading.tasks, len(reading.suite.tasks), skip.problem.line) == (2, 1, 8)
    assert words in skip.problem.cause


@pytest.mark.parametrize(
    ("entry", "prompt", "path"),
    [
        ("evals/files/a.csv", "Clean evals/files/a.csv", "evals/files/a.csv"),
        ("evals/files/a.csv", "Clean a.csv", "a.csv"),
        ("files/a.csv", "Clean a.csv", "a.csv"),
        ("skills/greet/evals/files/a.csv", "Clean a.csv", "a.csv"),
        ("../greet/evals/files/a.csv", "Clean a.csv", "a.csv"),
        ("evals\\files\\a.csv", "Clean a.csv", "a.csv"),
        ("files/", "Clean it", "files/a.csv"),
        ("evals", "Clean it", "evals/files/a.csv"),
    ],
)
def test_fixtures_are_found_in_every_place_and_put_where_the_prompt_looks(entry, prompt, path):
    source = "skills/greet/evals/files/a.csv"

    [task] = read([case(prompt=prompt, files=[entry])], files={source: "1"}).suite.tasks

    assert task.inputs == (Input(path, source),)
    assert ("Input files" in task.prompt) == (prompt == "Clean it")


@pytest.mark.parametrize("setting", ["*/templates/{scaffold}", {"scaffold": {"web": "other/templates/web"}}])
def test_a_start_folder_follows_a_cases_key(setting):
    files = {"other/templates/web/src/a.js": ""}
    cases = [case(scaffold="web", files=[{"path": "b.txt", "content": "b"}]), case()]

    reading = read(cases, files=files, start_folder=setting)

    assert [[item.path for item in task.inputs] for task in reading.suite.tasks] == [
        ["src/a.js", "b.txt"],
        [],
    ]
    assert reading.ignored_keys == ()


def test_load_skip_and_neighbours_follow_the_config():
    settings = {"skills": {GREET: {"load": "auto", "skip": [2], "neighbours": "all"}}}

    suite = read(
        [case(id=1), case(id=2, name="live")], files={"wave/SKILL.md": skill("wave")}, **settings
    ).suite

    assert ([(task.name, task.names) for task in suite.tasks], suite.skills) == (
        [("1", None)],
        (GREET, "wave"),
    )
    assert [(skip.name, skip.is_flaw) for skip in suite.skipped] == [("live", False)]


def test_a_skill_that_loads_only_when_named_needs_no_trigger_check():
    files = {SKILL: skill(**{"disable-model-invocation": True})}

    suite = read([case(should_trigger=True), {"prompt": "p", "should_trigger": True}], files=files).suite

    assert ([(task.names, task.trigger) for task in suite.tasks], len(suite.skipped)) == ([(GREET, None)], 1)


@pytest.mark.parametrize(
    "path",
    [
        "skills/greet/evals.json",
        "evals/greet/evals.json",
        "testing/greet/evals/evals.json",
        "qa/evals/greet.evals.json",
    ],
)
def test_the_place_binds_a_file_before_its_word(path):
    files = {"skills/wave/SKILL.md": skill("wave")}

    assert may_be_eval_file(path, context_of(files))
    assert read({"skill_name": "wave", "evals": [case()]}, path, files).suite.skills == (GREET,)


def test_a_file_whose_place_says_nothing_is_bound_by_word_setting_or_solitude():
    two = {"skills/wave/SKILL.md": skill("wave")}
    path = "evals/evals.json"

    assert read([case()], path).suite.skills == (GREET,)
    assert read({"skill_name": "wave", "evals": [case()]}, path, two).suite.skills == ("skills/wave",)
    assert read([case()], path, two, skills={GREET: {"evals": [path]}}).suite.skills == (GREET,)
    assert (read([case()], path, two).unbound, read([case()], path, two).tasks) == (True, 1)


@pytest.mark.parametrize(
    "path",
    [
        "skills/greet/assets/evals.json",
        "skills/greet/evals/mock/evals/evals.json",
        "greet-evals/iteration-1/a.json",
        "package.json",
    ],
)
def test_data_mock_skills_and_results_are_not_evals(path):
    assert not may_be_eval_file(path, context_of({"skills/greet/evals/mock/SKILL.md": skill("mock")}))


@pytest.mark.parametrize(
    "data",
    [
        [{"query": "yes", "should_trigger": True}, {"query": "no", "should_trigger": False}],
        {"queries": [{"prompt": "yes", "should_trigger": True}, {"prompt": "no", "should_trigger": False}]},
        {"should_trigger": ["yes"], "near_neighbor": [{"text": "no"}]},
        {
            "skill": "greet",
            "should_trigger_prompts": [{"prompt": "yes"}],
            "should_not_trigger_prompts": [{"prompt": "no"}],
        },
        {"cases": [{"prompt": "yes", "expected": "greet"}, {"prompt": "no", "expected": None}]},
        {"cases": [{"prompt": "yes", "expect": "greet"}, {"prompt": "no", "expect": None}]},
        [{"prompt": "yes", "expect": "trigger"}, {"prompt": "no", "expect": "no-trigger"}],
        [
            {"prompt": "yes", "expected": "Should activate"},
            {"prompt": "no", "expected": "should_not_activate"},
        ],
    ],
)
@pytest.mark.parametrize("name", ["evals.json", "trigger_tests.yaml"])
def test_trigger_sets(data, name):
    reading = read(data, f"skills/greet/evals/{name}")

    assert reading.format == "trigger"
    assert [(t.prompt, t.is_probe, t.asks_for_silence) for t in reading.suite.tasks] == [
        ("yes", True, False),
        ("no", True, True),
    ]


@pytest.mark.parametrize(
    "data",
    [
        {"positive": ["yes"], "negative": ["no"]},
        {"should": [{"prompt": "yes"}], "should_not": [{"prompt": "no"}]},
        {"queries": [{"q": "yes", "expect": True}, {"q": "no", "expect": False}]},
    ],
)
def test_a_shape_that_any_test_data_could_have_is_a_trigger_set_only_if_named_as_one(data):
    reading = read(data, "skills/greet/evals/triggers.json")

    assert [(t.prompt, t.asks_for_silence) for t in reading.suite.tasks] == [("yes", False), ("no", True)]
    assert reading.ignored_keys == ()
    assert read(data, "skills/greet/evals/sentiment.json") is None
    assert read(data, "skills/greet/tests/triggers.json") is None


def test_a_trigger_set_of_no_known_shape_is_not_passed_over_in_silence():
    data = {"groups": {"greet": {"fires": ["yes"]}}}

    [warning] = read(data, "skills/greet/evals/triggers.json").warnings

    assert "should_trigger" in warning.fix
    assert read(data, "skills/greet/evals/trigger-results.json") is None


def test_agentic_evals_run_the_listed_cases_of_the_default_suites():
    files = agentic_evals() | {"targets/greet/cases/core/unlisted.yaml": "{case_id: x, input: {}}"}
    files["targets/greet/cases/core/suite.yaml"] += "- targets/greet/cases/core/gone.yaml\n"

    suite = read_eval_file("targets/greet/target.yaml", context_of(files)).suite

    [task] = suite.tasks
    assert (suite.skills, task.name, task.names) == ((GREET,), "warm", GREET)
    assert task.checks[0].operands == (
        'All of these hold: It says "hello". And not one of these: It says "goodbye".',
    )
    assert "does not exist" in suite.skipped[0].problem.cause


def test_skill_evals_source_evidence_is_answer_key():
    metadata = {"case_type": "primary", "source_evidence": {"path": "log.txt"}}

    reading = read({"evals": [case(id=1, metadata=metadata)]}, files={"skills/greet/log.txt": ""})

    assert (reading.format, "skills/greet/log.txt" in reading.suite.answer_key) == ("skill-eval", True)
    assert "edge, scope_preservation" in reading.warnings[0].cause


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("scenarios: [{name: a}]", "dotnet"),
        ("tests: [unclosed", "agentv"),
        ("{name: a, skill: b, tasks: [t/*.yaml]}", "waza"),
    ],
)
def test_other_tools_files_are_recognised_and_never_errors(text, tool):
    reading = read(text, "skills/greet/a.eval.yaml")

    assert (reading.format, reading.foreign, reading.errors) == (tool, True, ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"evals": [\n{"prompt": "p"},\n]}', "Invalid JSON"),
        ("[" * 100_000, "nest"),
        ("[" * 80 + "]" * 80, "nest"),
        ("[" + "1" * 5000 + "]", "too long"),
        (" " * 3_000_000, "MiB"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (json.dumps([case()] * (MAX_TASKS + 1)), "tasks"),
    ],
    ids=lambda value: value[:12],
)
def test_broken_and_oversized_files_are_refused(text, words):
    assert words in read(text).errors[0].cause


KEYS = "evals cases prompt query id name files path content assertions expectations type pattern value"
KEYS += " check text should_trigger expected expected_skill expected_output metadata case_type"
KEYS += " expect positive tasks skills skill assert input case_id target_id entry_skill"
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=6)
    | st.sampled_from(["greet", "regex", "..", "SKILL.md"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=12,
)
CASES = st.lists(
    st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=6).map(lambda keys: case(**keys)),
    max_size=3,
)


@given(VALUES | CASES, st.sampled_from([EVALS, "skills/greet/a.eval.yaml"]))
def test_no_content_crashes_a_reader_or_loses_a_case(data, path):
    reading = read(data, path)

    if reading and reading.suite:
        suite = reading.suite
        assert len(suite.tasks) + len(suite.skipped) == reading.tasks
        assert len({task.name for task in suite.tasks}) == len(suite.tasks)
        assert all(task.checks or task.trigger for task in suite.tasks)
        assert not any(".." in item.path.split("/") for task in suite.tasks for item in task.inputs)


@given(CASES, st.sampled_from(["utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_how_a_file_is_saved_does_not_matter(cases, encoding, line_end):
    saved = json.dumps(cases, indent=2, ensure_ascii=False).replace("\n", line_end).encode(encoding)

    assert read(saved).suite.tasks == read(cases).suite.tasks


def test_yaml_and_json_read_alike():
    assert (
        read(yaml.safe_dump([case(id=7)]), "skills/greet/evals/a.yaml").suite.tasks
        == read([case(id=7)]).suite.tasks
    )
