"""Large files are not loaded, and many skills are not compared pair by pair."""

import json
import random
import sys

import pytest

from caliper_ci.changes import load_skills, renames
from caliper_ci.changes.find_impact import find_impact
from caliper_ci.changes.fingerprint import digest, skills_key
from caliper_ci.config import Config
from caliper_ci.documents.document import MAX_BYTES
from caliper_ci.repo.git import open_repo
from tests.support.cli import run_cli
from tests.support.repos import EVALS, SKILL, SPEC, evals, skill, spec

GREET = {SKILL: skill(), EVALS: evals()}
EDIT = {SKILL: skill(shell="echo hi")}
PADDING = " " * (MAX_BYTES + 10)
MIB = 2**20
WITH_LITTLE_MEMORY = [
    "/bin/sh",
    "-c",
    'ulimit -v 204800; exec "$@"',
    "sh",
    sys.executable,
    "-m",
    "caliper_ci",
]


@pytest.fixture
def impact(repo):
    def find(base, head, **config):
        repo.change(base, head)
        with open_repo(repo.path) as git:
            return find_impact(git.tree("main"), git.tree("change"), Config.model_validate(config))

    return find


def calls_to(monkeypatch, owner, name):
    calls = []
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **keys: calls.append(args) or real(*args, **keys))
    return calls


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces `ulimit -v`")
def test_data_that_is_larger_than_memory_is_passed_over(repo, env):
    files = {f"tests/{number}.json": f"[{number},,{'x' * MIB}]" for number in range(200)}
    repo.change(GREET, EDIT | files | {"tests/huge.json": b"[" * (100 * MIB)})
    repo.write({"tests/untracked.json": b"{" * (200 * MIB)})

    def run(*arguments):
        return run_cli(*arguments, "--json", env=env, cwd=repo.path, command=WITH_LITTLE_MEMORY).stdout

    assert len(json.loads(run("plan", "--base", "main"))["suites"]) == 1
    assert "evals.json" in run("validate", ".")


@pytest.mark.parametrize(
    ("path", "content"),
    [(EVALS, "["), (SPEC, spec()), ("skills/greet/cases.json", evals())],
    ids=["evals.json", "a spec", "known by its keys"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_oversized_eval_file_is_an_error_and_is_not_installed(impact, path, content, encoding):
    base = {SKILL: skill(), "skills/greet/other.eval.yaml": spec()}

    found = impact(base, EDIT | {path: (content + PADDING).encode(encoding)})

    assert [(error.path, error.cause) for error in found.errors] == [(path, "The file is over 2 MiB.")]
    assert [file.path for file in found.suites[0].head[0].files] == ["SKILL.md"]


def test_a_skills_own_large_files_are_installed_and_searched(impact):
    page = {"skills/greet/big.md": PADDING + "../../shared/a.txt", "skills/greet/data.json": "[]" + PADDING}

    [planned] = impact(GREET | page | {"shared/a.txt": "old"}, {"shared/a.txt": "new"}).suites

    files = {file.path: file.content for file in planned.head[0].files}
    assert (files["../../shared/a.txt"], files["data.json"]) == (b"new", b"[]" + PADDING.encode())


def test_a_spec_in_utf_16_is_found_by_a_name_that_is_not_ascii(impact):
    far = spec(skills=["../skills/NAME/SKILL.md"]).replace("NAME", "grüße").encode("utf-16")
    path = "skills/grüße/SKILL.md"

    assert impact({path: skill(), "qa/all.eval.yaml": far}, {path: skill(shell="true")}).suites


def skills(prefix, bodies):
    """The skill numbered N has the body and the eval file that go with `bodies[N]`, a (text, tag) pair."""
    files = {}
    for number, (text, tag) in enumerate(bodies):
        case = {"prompt": f"Do {tag}.", "expectations": ["Is warm"]}
        files[f"{prefix}{number:02}/SKILL.md"] = skill(f"{prefix}{number}") + text
        files[f"{prefix}{number:02}/evals/evals.json"] = evals(case)
    return files


def test_under_all_neighbours_each_skill_is_loaded_once(impact, monkeypatch):
    loads = calls_to(monkeypatch, load_skills, "skill_key")
    head = {"s00/SKILL.md": skill("s0", description="Other.")}

    found = impact(skills("s", [("", "")] * 12), head, neighbours="all")

    assert (len(found.suites), len(loads)) == (12, 13)
    for planned in found.suites:
        assert skills_key(planned.base) == digest(sorted((s.folder, s.name, s.key) for s in planned.base))


def words(seed):
    return " ".join(random.Random(seed).choices([f"w{number}" for number in range(50)], k=100))


@pytest.mark.parametrize(
    "bodies",
    [[(words(n), "") for n in range(40)], [(words(0), n) for n in range(40)]],
    ids=["by text", "by other files"],
)
def test_many_renames_are_followed_without_comparing_every_pair(impact, monkeypatch, bodies):
    comparisons = calls_to(monkeypatch, renames.difflib, "SequenceMatcher")
    order = random.Random(0).sample(range(40), 40)
    base = skills("old", bodies)
    head = skills("new", [(bodies[old][0] + " more", bodies[old][1]) for old in order])

    found = impact(base, dict.fromkeys(base) | head)

    assert found.moved == {f"old{old:02}": f"new{new:02}" for new, old in enumerate(order)}
    assert len(comparisons) == 40


def test_skills_that_are_all_alike_are_paired_in_order_and_a_new_one_is_not(impact):
    base = skills("old", [(words(0), "")] * 20)
    head = skills("new", [(words(0), "")] * 20) | skills("other", [("unlike " * 100, "")])

    found = impact(base, dict.fromkeys(base) | head)

    assert found.moved == {f"old{number:02}": f"new{number:02}" for number in range(20)}
