"""Settings that look like cases, checks that look like remarks, and evals that look like results."""

import pytest

from caliper_ci.model import CheckKind
from caliper_ci.specs.key_roles import Role
from caliper_ci.specs.unused_parts import FATES
from tests.specs.test_loose_formats import GREET, case, read

CSV = f"{GREET}/evals/rows.csv"


def test_every_role_has_a_fate():
    assert set(FATES) == set(Role)


@pytest.mark.parametrize(
    ("keys", "lost"),
    [
        ({"must_not_contain": "password"}, "must_not_contain"),
        ({"must_contain": 404}, "must_contain"),
        ({"must_end_with": "bye"}, "must_end_with"),
        ({"defaults": {"assertions": ["Is brief"]}}, "defaults.assertions"),
        ({"grading": {"must_not": ["Shouts"]}}, "grading.must_not"),
        ({"config": {"all": {"mustContain": "hi"}}}, "config.all.mustContain"),
        ({"judge_config": {"prompt": "Be strict", "criteria": ["Is kind"]}}, "judge_config.criteria"),
        ({"settings": {"grader": {"prompt": "Be strict", "rubric": "1 to 5"}}}, "settings.grader.rubric"),
    ],
)
def test_a_check_around_the_cases_is_lost_to_each(keys, lost):
    suite = read({"evals": [case()], **keys}).suite

    assert ([task.lost_checks for task in suite.tasks], suite.skipped) == ([(f"`{lost}`",)], ())


@pytest.mark.parametrize(
    "keys",
    [
        {"keywords": ["hi"]},
        {"banned_tags": ["script"]},
        {"tests": ["pytest"]},
        {"metrics": ["faithfulness"]},
        {"answer": 42},
        {"exitCode": 0},
        {"metadata": {"expected_output": "Hi"}},
        {"metadata": {"must_not_contain": "x"}},
        {"must_not_contain": [None, "undefined"]},
        {"must_not_include": [None, "undefined"]},
    ],
)
def test_what_may_be_a_check_is_no_remark(keys):
    suite = read([case(**keys)]).suite

    assert (len(suite.tasks[0].lost_checks), len(suite.unused)) == (1, 1)


@pytest.mark.parametrize(
    "data",
    [
        {"evals": [case(metadata={"files": ["a.csv"]})]},
        {"evals": [case(total=42)]},
        {"evals": [case()], "judge": "a-model"},
        {"evals": [case()], "extra": case()},
        {"evals": [case()], "notes": [case()]},
        {"evals": [case()], "revisions": [{"task": "Added a case"}]},
        {"scenarios": [case()], "grader": {"prompt": "Be strict"}},
        {"groups": [{"cases": [case()], "grader": {"prompt": "Be strict"}}]},
    ],
)
def test_other_parts_are_named_and_cost_nothing(data):
    suite = read(data).suite

    assert ([task.lost_checks for task in suite.tasks], suite.skipped, len(suite.unused)) == ([()], (), 1)


@pytest.mark.parametrize(
    "keys",
    [
        {"notes": {"prompt": "How we word them", "expected_output": "In prose"}},
        {"metadata": {"task": "Greeting", "assertions": 12}},
        {"changelog": [{"task": "Added a case"}]},
        {"keywords": ["greeting"], "judge_model": "a-model"},
        {"evals": [case(runs=3, tests="That it greets", platforms=["linux"])]},
    ],
)
def test_remarks_are_passed_over(keys):
    suite = read({"evals": [case()], **keys}).suite

    assert (suite.tasks, suite.skipped, suite.unused) == (read([case()]).suite.tasks, (), ())


def test_a_category_may_be_named_like_a_setting():
    assert len(read({"config": [case()], "usage": [case()]}).suite.tasks) == 2


@pytest.mark.parametrize(
    ("cell", "operands"),
    [
        ("['a', 'b']", ["a", "b"]),
        ('[404, ""x"", 19.90]', ["404", "x", "19.90"]),
        ("[TODO]", ["[TODO]"]),
        ("1,000", ["1,000"]),
        ("N/A", []),
        ("None", []),
        ("-", []),
    ],
)
def test_a_cell_of_exact_texts(cell, operands):
    suite = read(f'prompt,must_contain,must_not_contain\np,hi,"{cell}"\n', CSV).suite

    assert ([check.operands[0] for check in suite.tasks[0].checks[1:]], suite.unused) == (operands, ())


@pytest.mark.parametrize("cell", ["password, secret", "a,b", "404,50", "[a, b]"])
def test_a_cell_with_a_comma_goes_to_the_judge(cell):
    [check] = read(f'prompt,must_not_contain\np,"{cell}"\n', CSV).suite.tasks[0].checks

    assert (check.kind, check.operands[0].endswith(cell)) == (CheckKind.JUDGED, True)


@pytest.mark.parametrize(("name", "text"), [("a.csv", ""), ("a.csv", "prompt,expected\n"), ("a.jsonl", "\n")])
def test_a_file_with_no_rows_gets_a_warning(name, text):
    reading = read(text, f"{GREET}/evals/{name}")

    assert (len(reading.warnings), reading.errors) == (1, ())


@pytest.mark.parametrize(
    ("keys", "is_run"),
    [
        ({"runs": 3}, True),
        ({"baseline": "Fails without the skill"}, True),
        ({"output": "Hello"}, True),
        ({"score": 5, "grading": "llm"}, True),
        ({"passed": None}, True),
        ({"passed": False}, False),
        ({"verdict": "PASS"}, False),
        ({"runs": [{"passed": True}]}, False),
        ({"output": "Hello", "score": 0.5}, False),
        ({"actual_output": "Hello"}, False),
    ],
)
def test_only_an_outcome_makes_results_of_a_report(keys, is_run):
    reading = read({"evals": [case(**keys)]}, f"{GREET}/evals/report.json")

    assert reading.format == ("evals-json" if is_run else "results")


@pytest.mark.parametrize(("rest", "told"), [('"expectations": ["x"]', (1, 0)), ('"pass_rate": 1', (0, 1))])
def test_a_broken_file_of_evals_is_reported_whatever_its_name(rest, told):
    reading = read(f'{{"evals": [{{"prompt": "p", {rest}}}]', f"{GREET}/evals/report-cases.json")

    assert (len(reading.errors), len(reading.warnings)) == told
