"""`claude plugin eval` cases are read as they are written, or named with the cause."""

import csv

import pytest

from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import Config
from caliper_ci.jobs.validate import validate
from caliper_ci.model import CheckKind
from caliper_ci.repo.folders import ListedFolder
from tests.support.cli import ROOT
from tests.support.plugins import MANIFEST, case, inside, page, plugin, regex, tool_used
from tests.support.repos import SKILL, Link, evals, skill, write_files

CORPUS = ROOT.parent / "shared/corpus-plugins"
PROSE = {
    "evals/warm/prompt.md": page("Greet our\ncafé guest.", max_turns=4, allowed_tools=["Bash"]),
    "evals/warm/graders/says.md": page("hello", type="regex", flags="i", weight=2),
    "evals/warm/graders/kind.md": page("Is kind.\nAnd brief.", type="llm"),
    "evals/mocks/guests/list.md": page("Ann\nBo", expect={"day": "string"}),
}


@pytest.fixture
def read(tmp_path_factory):
    def readings(files):
        root = tmp_path_factory.mktemp("plugin")
        write_files(root, files)
        return Catalog(ListedFolder(root, "", root), Config()).all_readings()

    return readings


@pytest.fixture
def suite(read):
    def only_suite(files):
        [reading] = read(plugin() | files)
        assert reading.format == "plugin-eval"
        return reading.suite

    return only_suite


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("---\n", "---  \n").rstrip().encode(),
    ],
)
def test_files_as_editors_save_them_give_the_same_tasks(suite, save):
    assert suite({path: save(text) for path, text in PROSE.items()}).tasks == suite(PROSE).tasks != ()


def test_both_forms_give_the_same_task(suite):
    graders = [
        {"name": "kind", "type": "llm", "criteria": "Is kind.\nAnd brief."},
        {"name": "says", **regex(flags="i", weight=2)},
    ]
    as_yaml = case(
        "warm", "Greet our\ncafé guest.", graders, execution={"max_turns": 4, "allowed_tools": ["Bash"]}
    )

    assert suite(as_yaml).tasks == suite({path: text for path, text in PROSE.items() if "warm" in path}).tasks


@pytest.mark.parametrize("written", ["19.90", "12:30", "007", "yes", "404"])
def test_a_pattern_and_a_name_keep_their_text(suite, written):
    files = {
        "evals/a/prompt.md": f"---\nname: {written}\n---\nGo.",
        "evals/a/graders/g.md": f"---\ntype: regex\npattern: {written}\nweight: 1.50\n---\n",
    }

    [task] = suite(files).tasks

    assert (task.name, task.checks[0].grader.pattern, task.checks[0].weight) == (written, written, 1.5)


def test_a_flat_case_from_before_the_public_format_keeps_its_settings(suite):
    files = {"evals/a/case.yaml": "prompt: Go.\nmax_turns: 50\nscaffold_script: s.sh", "evals/a/s.sh": ""}

    [task] = suite(files | {"evals/a/graders/criteria.md": "Is kind."}).tasks

    assert (task.prompt, task.rules.max_turns, "evals/a/s.sh" in task.support) == ("Go.", 50, True)


def test_a_bare_rubric_is_an_llm_grader_with_a_warning(suite):
    made = suite({"evals/a/prompt.md": "Go.", "evals/a/graders/criteria.md": "# Rubric\nIs kind.\n"})

    assert [(check.kind, check.operands) for check in made.tasks[0].checks] == [
        (CheckKind.JUDGED, ("# Rubric\nIs kind.",))
    ]
    assert [problem.place for problem in made.unused] == ["evals/a/graders/criteria.md:1"]


@pytest.mark.parametrize(
    ("files", "cause", "is_flaw"),
    [
        ({"evals/a/prompt.md": "Go."}, "no grader", True),
        (case("a", ""), "no prompt", True),
        ({"evals/a/case.yaml": ""}, "no prompt", True),
        ({"evals/a/case.yml": "graders: []"}, "no prompt", True),
        ({"evals/a/graders/g.md": "Is kind."}, "no prompt", True),
        (
            case("a") | {"evals/a/prompt.md": page("Go.", max_turn=3)},
            "prompt.md:2: Unknown key 'max_turn'",
            True,
        ),
        (case("a") | {"evals/a/prompt.md": "---\nname: a\nGo."}, "never closed", True),
        (case("a") | {"evals/a/graders/g0.md": page("x", type="regex")}, "two of its graders", True),
        (case("a") | {"evals/a/graders/b.md": "\n"}, "empty", True),
        (
            case("a", graders=[{"type": "llm", "criteria": "x", "target": "trace"}]),
            "Unknown key 'target'",
            True,
        ),
        (case("a", graders=[regex(target="output")]), "names no text", True),
        (case("a", graders=[regex(match="absent")]), "'match' cannot be", True),
        (case("a", graders=[regex(weight=0)]), "'weight' cannot be", True),
        (case("a", graders=[{"type": "baseline", "baseline_file": "x", "criteria": "c"}]), "no file", True),
        (case("a", execution={"allowed_tools": "Bash"}), "must be a list", True),
        (case("a", execution={"env": {"PATH": "x"}}), "EVAL_", True),
        (case("a", context={"scaffold_script": "echo hi"}), "`scaffold_script` names no file", True),
        (case("a", context={"add_dirs": ["../../.."]}), "not in the repository", True),
        (
            case("a", context={"history_file": "h"}) | {"evals/a/h": '{"role": "user"}'},
            "no conversation",
            True,
        ),
        (case("a", plugins=["../../gone"]), "its plugin '../../gone'", True),
        (case("a") | {"evals/a/mocks/s/t.md": "{{file:none.json}}"}, "no file 'none.json'", True),
        (case("a") | {"evals/a/mocks/s/t.md": page(type="agent")}, "a model answers its mock", False),
        (case("a", execution={"artifact_publish": True}), "not supported", False),
        (
            case(
                "a", graders=[{"type": "llm", "criteria": "x", "focus": {"source": "file", "path": "a.png"}}]
            ),
            "image",
            False,
        ),
    ],
)
def test_a_case_that_cannot_run_is_skipped_by_name_and_the_rest_runs(suite, files, cause, is_flaw):
    made = suite(files | case("b"))

    [skip] = made.skipped
    assert (skip.name, skip.is_flaw, [task.name for task in made.tasks]) == ("a", is_flaw, ["b"])
    assert cause in str(skip.problem)


@pytest.mark.parametrize(
    ("files", "place", "loses_a_check"),
    [
        (case("a", max_turns=3), "evals/a/case.yaml:5", False),
        (case("a", assertions=["x"]), "evals/a/case.yaml:5", True),
        (case("a", execution={"expected": "x"}), "evals/a/case.yaml:5", True),
        (
            case("a") | {"evals/a/graders/more/b.md": page("x", type="regex")},
            "evals/a/graders/more/b.md:1",
            True,
        ),
        (case("a") | {"evals/a/graders/check.py": ""}, "evals/a/graders/check.py:1", True),
        (case("a") | {"evals/a/grader/b.md": "Is kind."}, "evals/a/grader/b.md:1", True),
        (case("a") | {"evals/a/criteria.md": "Is kind."}, "evals/a/criteria.md:1", True),
        (case("a") | {"evals/a/scaffold.sh": ""}, "evals/a/scaffold.sh:1", False),
        (case("a") | {"evals/a/b/graders/c.md": ""}, "evals/a/b/graders/c.md:1", False),
        (case("a") | {"evals/mocks/s/create.json": "{}"}, "evals/mocks/s/create.json:1", False),
        (case("a") | case("b", folder="shared") | {"evals/b": Link("../shared/b")}, "evals/b", False),
        (case("a") | {"evals/a/case.yml": "graders: []"}, "evals/a/case.yml:1", True),
        (case("a", graders=[tool_used("Bash", max=0)]), "evals/a/case.yaml:9", False),
        (case("a", graders=[regex("(?i)x")]), "evals/a/case.yaml:8", False),
    ],
)
def test_what_the_cli_passes_over_in_silence_is_named(suite, files, place, loses_a_check):
    made = suite(files)

    assert [problem.place for problem in made.unused] == [place]
    assert bool(made.tasks[0].lost_checks) == loses_a_check


def test_cases_are_found_where_the_cli_finds_them(read):
    found = case("a", folder="evals/group") | case("a", folder="evals/other") | case("c", folder="qa")
    found |= case("d", folder="skills/greet/evals") | case("e", folder="plugin-evals")
    passed_over = [case("x", folder=f"evals/{name}") for name in ("results", "mocks", "group/a/inner")]
    data = {"evals/group/a/test-cases.json": '{"evals": [{"prompt": "x", "expectations": ["y"]}]}'}
    files = (
        plugin(experimental={"evals": "qa"})
        | found
        | data
        | {k: v for c in passed_over for k, v in c.items()}
    )

    assert {
        each.path: (each.suite.skills[0], [t.name for t in each.suite.tasks]) for each in read(files)
    } == {
        "evals": (".claude-plugin", ["a", "a (other/a)"]),
        "plugin-evals": (".claude-plugin", ["e"]),
        "qa": (".claude-plugin", ["c"]),
        "skills/greet/evals": ("skills/greet", ["d"]),
    }


@pytest.mark.parametrize("folder", ["evals", "skills/greet/evals"])
def test_with_no_manifest_the_cases_still_get_the_skills(read, folder):
    [reading] = read({SKILL: skill()} | case(folder=folder))

    assert "skills/greet" in reading.suite.installed


def test_a_prompt_file_that_is_no_case_neither_fails_nor_hides_one(read):
    other = {"evals/evals.json": evals({"prompt_file": "p/prompt.md", "expectations": ["Is kind."]})}
    prompts = dict.fromkeys(("evals/prompt.md", "evals/p/prompt.md", "evals/files/q/prompt.md"), "Go.")

    suites = {each.path: each.suite for each in read(plugin() | case() | other | prompts) if each.suite}

    assert {path: (len(each.tasks), each.skipped) for path, each in suites.items()} == {
        "evals": (1, ()),
        "evals/evals.json": (1, ()),
    }


def test_cases_with_nothing_to_test_are_named(read):
    [reading] = read(case())

    assert (reading.suite, reading.unbound, reading.tasks) == (None, True, 1)


@pytest.mark.parametrize("named", ["demo", "demo/evals", "demo/evals/warm/graders/says.md"])
def test_validate_takes_a_plugin_its_cases_or_one_of_their_files(repo, named):
    repo.write(inside("demo", plugin() | PROSE))

    counted = [(each.format, each.tasks, each.errors) for each in validate([repo.path / named]) if each.tasks]

    assert counted == [("plugin-eval", 1, ())]


def test_validate_refuses_a_broken_manifest(repo):
    repo.write({MANIFEST: '{"name": "a b"}'})

    [checked] = validate([repo.path])

    assert (checked.format, checked.errors[0].line) == ("plugin", 1)


@pytest.mark.skipif(not CORPUS.exists(), reason="the real cases are not here")
def test_real_cases_load_or_lack_only_the_files_that_the_samples_leave_out(read):
    with (CORPUS / "index.tsv").open() as index:
        loadable = [row for row in csv.DictReader(index, delimiter="\t") if row["format"] == "plugin-eval"]
    files = {str(path.relative_to(CORPUS)): path.read_bytes() for path in CORPUS.rglob("*") if path.is_file()}
    folders = [row["path"].rpartition("/")[0] for row in loadable]
    files |= {f"{folder}/{name}": "" for folder in folders for name in ("scaffold.sh", "fixture.sh")}
    files |= inside("sageox__ox/claude-plugin", plugin())

    suites = [each.suite for each in read(files) if each.format == "plugin-eval"]

    assert {task.file for each in suites for task in each.tasks} > {row["path"] for row in loadable}
    assert [skip.name for each in suites for skip in each.skipped] == ["adr-do-nothing-is-costed"]
