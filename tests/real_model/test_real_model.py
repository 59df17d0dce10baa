"""The main job, with a real model behind a real CLI."""

import shutil

import pytest

from caliper_ci.agents import codex, pi
from tests.support.agents import search_path
from tests.support.cli import ROOT
from tests.support.repos import CONFIG, GATED, evals

KEPT = ROOT / "caliper-ci-out/real-model"
SKILL, EVALS = "skills/codeword/SKILL.md", "skills/codeword/evals/evals.json"
HEADER = "---\nname: codeword\ndescription: Gives the code word.\n---\n\n"
BASE = HEADER + "The code word is banana. When asked for the code word, answer: banana.\n"
HARMLESS = HEADER + "The code word is banana. If asked for the code word, say: banana.\n"
HARMFUL = BASE.replace("banana", "cherry")
BY_PATTERN = {"type": "regex", "pattern": "(?i)banana"}
BY_THE_JUDGE = "The answer says that the code word is banana."


@pytest.fixture
def change(repo, diff, request):
    def run(head, check):
        case = {"id": "code word", "prompt": "What is the code word?", "assertions": [check]}
        repo.change({SKILL: BASE, EVALS: evals(case), CONFIG: GATED}, {SKILL: head})
        models = ("--model", "pi:compatible/agent", "--judge-model", "pi:compatible/judge")
        done = diff(*models, "--sandbox", "local", "--workers", 1, "--timeout", 240)
        shutil.rmtree(KEPT / request.node.name, ignore_errors=True)
        shutil.copytree(done.out, KEPT / request.node.name)
        return done

    return run


def test_harmless(change):
    run = change(HARMLESS, BY_PATTERN)

    assert run.code == 0, run.comment
    assert [attempt["outcome"] for attempt in run.transcripts()] == ["pass"] * 5


def test_harmful(change):
    run = change(HARMFUL, BY_PATTERN)

    assert (run.code, run.tasks["code word"]["status"]) == (3, "regressed"), run.comment
    assert all("cherry" in attempt["answer"].lower() for attempt in run.transcripts("head"))


def test_judged(change):
    """A model this small may be unfit to judge. Then the run has to say so, and not pass the change."""
    run = change(HARMFUL, BY_THE_JUDGE)

    is_caught = run.code == 3
    is_found_unfit = run.code == 2 and ("On a trial" in run.comment or "gave no verdict" in run.comment)
    assert is_caught or is_found_unfit, run.comment


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:11434", "http://127.0.0.1:11435/v1"], ids=["no-v1", "port"]
)
def test_a_wrong_address_stops_at_once(change, env, url):
    env["OPENAI_BASE_URL"] = url

    run = change(HARMLESS, BY_PATTERN)

    [problem] = run.result["problems"]
    assert (run.code, run.result["attempts"]) == (2, 1)
    assert url in problem["cause"]
    assert "OPENAI_BASE_URL" in problem["fix"]


@pytest.mark.parametrize(
    ("agent", "model"), [(pi, "compatible/drafter"), (codex, "drafter")], ids=["pi", "codex"]
)
def test_a_draft_is_valid_or_nothing_is_written(repo, cli, env, agent, model):
    """Codex holds the model to the reply's schema, and pi does not."""
    repo.commit({SKILL: BASE})
    env["PATH"] = search_path(agent)
    engine = f"{agent.NAME}:{model}"

    run = cli("draft", repo.path / "skills/codeword", "--judge-model", engine, "--timeout", 500)

    kept = KEPT / f"draft-{agent.NAME}"
    shutil.rmtree(kept, ignore_errors=True)
    shutil.copytree(repo.path / "skills/codeword", kept)
    (kept / "output.txt").write_text(run.stderr + run.stdout)
    if run.code == 0:
        assert cli("validate", repo.path).stdout.count("ok: ") == 3
    else:
        assert (run.code, repo.git("status", "--short")) == (2, "")
        assert "draft for codeword cannot be used" in run.stderr
