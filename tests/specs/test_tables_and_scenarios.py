"""JSON Lines, CSV and Tessl's folders, as people save them."""

import json

import pytest

from caliper_ci.model import CheckKind
from caliper_ci.specs.formats import read_scenarios
from caliper_ci.specs.places import may_be_eval_file
from tests.specs.test_loose_formats import GREET, context_of, read
from tests.support.repos import SKILL, skill

CSV, JSONL = f"{GREET}/evals/prompts.csv", f"{GREET}/evals/prompts.jsonl"
CASES = [{"prompt": "Greet Zoë, warmly", "should_trigger": True}, {"prompt": "Add", "should_trigger": False}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize(
    ("path", "text"),
    [
        (CSV, 'prompt,should_trigger\n"Greet Zoë, warmly",true\nAdd,false'),
        (CSV, "sep=;\nPrompt;Should Trigger;\nGreet Zoë, warmly;TRUE;\n;;\nAdd;FALSE;\n"),
        (CSV, "Our prompts\n\nshould_trigger\tprompt\n1\tGreet Zoë, warmly\n0\tAdd\n"),
        (JSONL, "\n".join(json.dumps(case, ensure_ascii=False) for case in CASES)),
        (JSONL, "# the {first} two\n" + "\n".join(json.dumps(case, indent=1) for case in CASES) + "\n"),
        (JSONL, json.dumps(CASES)),
    ],
)
def test_how_a_table_is_saved_does_not_matter(path, text, line_end, encoding):
    suite = read(text.replace("\n", line_end).encode(encoding), path).suite

    assert (suite.tasks, suite.unused) == (read(CASES).suite.tasks, ())


@pytest.mark.parametrize(
    ("path", "content", "line", "words"),
    [
        (CSV, b"prompt,should_trigger\na,true\nb, c,true\n", 3, "3 cells"),
        (CSV, b'prompt,should_trigger\na,true\n"b,true\nc,true\n', 3, "Invalid CSV"),
        (CSV, b"prompt,prompt\na,b\n", 1, "repeated"),
        (CSV, "prompt;should_trigger\nZoë;true\n".encode("cp1252"), 2, "UTF-8"),
        (CSV, b"prompt,should_trigger\n" + b"a,true\n" * 60_000, 50_003, "values"),
        (JSONL, b'{"query": "a", "should_trigger": true}\n{"query": b}\n', 2, "Invalid JSON"),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_broken_table_is_refused_at_its_line(path, content, line, words):
    [problem] = read(content, path).errors

    assert (problem.line, words in problem.cause) == (line, True)


def test_a_cell_with_several_texts_is_never_searched_for_as_one():
    text = 'prompt,must_contain\np,19.90\np,"[""a"", ""b""]"\np,a; b\n'

    tasks = read(text, CSV).suite.tasks

    assert [[check.operands for check in task.checks] for task in tasks[:2]] == [
        [("19.90",)],
        [("a",), ("b",)],
    ]
    assert (tasks[2].checks[0].kind, tasks[2].line) == (CheckKind.JUDGED, 4)


@pytest.mark.parametrize(
    "name",
    [
        "quiz.csv",
        "latest.jsonl",
        "data/eval.jsonl",
        "assets/evals.csv",
        "evals/files/a.csv",
        "tests/bank.csv",
    ],
)
def test_a_skills_own_tables_are_not_evals(name):
    context = context_of({SKILL: skill() + "Ask from tests/bank.csv."})

    assert not may_be_eval_file(f"{GREET}/{name}", context)


CHECKLIST = [
    {"name": "Warm", "description": "Is warm", "max_score": 30, "category": "INTENT"},
    {"name": "Brief", "description": "Is brief", "max_score": 10},
]


def scenarios(files, folder="evals"):
    criteria = json.dumps({"context": "Tests tone", "type": "weighted_checklist", "checklist": CHECKLIST})
    own = {"one/task.md": "# Greet\r\n\r\nGreet Ann.\r\n".encode("utf-16"), "one/criteria.json": criteria}
    files = {f"{folder}/{path}": text for path, text in own.items()} | files
    [reading] = read_scenarios(files, context_of(files))
    return reading.suite


@pytest.mark.parametrize("folder", ["evals", "skills/greet/evals", "evals/greet"])
def test_a_scenario_is_a_task_with_weighted_checks(folder):
    files = {f"{folder}/one/resources/src/a.py": "", f"{folder}/one/capability.txt": "Tone"}

    suite = scenarios(files, folder)

    [task] = suite.tasks
    assert (task.name, task.prompt, task.names) == ("one", "# Greet\n\nGreet Ann.", GREET)
    assert [(check.name, check.weight) for check in task.checks] == [("Is warm", 30), ("Is brief", 10)]
    assert ([item.path for item in task.inputs], task.reference) == (["src/a.py"], "Tests tone")
    assert (suite.path, suite.unused, f"{folder}/one/criteria.json" in suite.answer_key) == (folder, (), True)


def test_scenarios_beside_many_skills_get_them_all():
    suite = scenarios({"skills/wave/SKILL.md": skill("wave")})

    assert ({GREET, "skills/wave"} < set(suite.plugin_parts), suite.tasks[0].names) == (True, None)


def test_the_agent_gets_only_the_prompt_of_a_task_that_also_has_the_answer():
    text = '## Setup\n\nA list.\n\n## User prompt\n\n"Greet Ann."\n\n## Expected behavior\n\nSays hello.\n'

    suite = scenarios({"evals/one/task.md": text, "evals/one/setup.sh": "touch a"})

    assert (suite.tasks[0].prompt, "Says hello." in suite.tasks[0].reference) == ("Greet Ann.", True)
    assert [problem.place for problem in suite.unused] == ["evals/one/setup.sh", "evals/one/task.md:1"]


def test_a_broken_scenario_is_skipped_with_its_line():
    suite = scenarios({"evals/two/task.md": "Wave.", "evals/two/criteria.json": '{"checklist":\n[,]}'})

    assert (len(suite.tasks), "evals/two/criteria.json:2: Invalid JSON" in suite.skipped[0].why) == (1, True)
