"""A spec's `mcp` and `history`, from the file to the verdict."""

import json

import pytest
import yaml

from caliper_ci.agents.registry import parse_engine
from caliper_ci.model import PastTurn, Task
from tests.support.agents import PYTHON_IN_A_BOX, open_bench
from tests.support.cli import ROOT
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task

SERVER_FILE = "skills/greet/server/sums.py"
SERVER = (ROOT / "tests/support/mcp_server.py").read_text()
SUMS = {"command": PYTHON_IN_A_BOX, "args": ["./server/sums.py"], "env": {"UNIT": "apples"}}
ADDS = skill().replace("```sh\necho hello", '```mcp\nsums add {"a": 40, "b": 2}')
EARLIER = "skills/greet/earlier.yaml"
HISTORY = yaml.safe_dump([{"user": "/greet the guest"}, {"assistant": "Who is it?"}])
ONCE = {CONFIG: "k: 1\nmax_attempts: 2\n"}


def passes(run):
    return [run.tasks["Greets"][arm]["passed"] for arm in ("base", "head")]


@pytest.mark.usefixtures("model")
class TestOnClaudeCode:
    def test_each_arm_runs_its_own_version_of_the_skills_server(self, repo, diff):
        sums = spec(task(expect='It says "42 apples".'), mcp={"sums": SUMS})
        repo.change(
            {SKILL: ADDS, SPEC: sums, SERVER_FILE: SERVER, **ONCE},
            {SERVER_FILE: SERVER.replace("a + b", "a - b")},
        )

        assert passes(diff()) == [1, 0]

    def test_a_server_that_does_not_start_is_not_blamed_on_the_skill(self, repo, diff):
        base = {SKILL: ADDS, SPEC: spec(mcp={"sums": SUMS}), SERVER_FILE: "import no_such_module"}
        repo.change(base, {SKILL: ADDS + "More.\n"})

        run = diff("--k", "1")

        assert (run.code, run.result["attempts"]) == (2, 0)
        assert "no_such_module" in run.comment

    def test_a_server_can_be_ablated(self, repo, cli, tmp_path):
        sums = spec(task(expect='It says "42 apples".', activates=["greet"]), mcp={"sums": SUMS})
        repo.commit({SKILL: ADDS, SPEC: sums, SERVER_FILE: SERVER})

        def run(*flags):
            cli("run", SPEC, "--k", "1", "--output", tmp_path / "run.json", *flags, cwd=repo.path)
            saved = json.loads((tmp_path / "run.json").read_text())
            (attempt,) = saved["task_results"][0]["attempts"]
            return (
                saved["run"]["mcp_servers"],
                saved["run"]["ablated"],
                attempt["outcome"],
                attempt["activation_passed"],
            )

        assert run() == (["sums"], [], "pass", True)
        assert run("--ablate", "sums") == ([], ["mcp:sums"], "task_fail", True)

    def test_a_skill_named_in_the_history_comes_in_each_arms_version(self, repo, diff):
        follow_up = spec(task(prompt="Our neighbour.", history="earlier.yaml"))
        repo.change(
            {SKILL: skill(), SPEC: follow_up, EARLIER: HISTORY, **ONCE}, {SKILL: skill(shell="echo goodbye")}
        )

        run = diff()

        assert passes(run) == [1, 0]
        assert run.tasks["Greets"]["status"] != "unmeasured"


@pytest.mark.agent
def test_earlier_turns_reach_the_model_in_order_and_stay_out_of_the_transcript():
    history = (PastTurn(True, "said-first"), PastTurn(False, "said-fourth", (("run-second", "shown-third"),)))

    with open_bench(parse_engine("claude-code"), {}) as bench:
        _, transcript = bench.attempt(Task("next", "asked-last", history=history), {})

    places = [
        bench.model.heard.index(words)
        for words in ("said-first", "run-second", "shown-third", "said-fourth", "asked-last")
    ]
    assert places == sorted(places)
    assert [turn.content for turn in transcript.turns] == ["No skill fits this request, so I did nothing."]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "asks", "cause"),
    [
        (
            "kimi",
            spec(mcp={"sums": {"command": "sums"}}),
            "stdio MCP servers, which caliper-ci cannot give kimi",
        ),
        ("codex", spec(task(history="earlier.yaml")), "Run it on one of: claude-code."),
        ("claude", spec(mcp={"s": {"command": "s", "env": {"A": "${ANTHROPIC_API_KEY}"}}}), "pass_env"),
    ],
)
def test_what_cannot_be_given_is_refused_before_any_attempt(repo, diff, backend, asks, cause):
    repo.change({SKILL: skill(), SPEC: asks, EARLIER: HISTORY}, {SKILL: skill(shell="echo hi")})

    run = diff("--model", backend, "--rehearse")

    assert (run.code, run.result["attempts"]) == (2, 0)
    assert cause in " ".join(run.stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({SPEC: spec(mcp={"s": {"command": "s", "url": "u"}})}, "no `url` or `headers`"),
        ({SPEC: spec(mcp={"s": {"type": "http"}})}, "Give a remote server `url`"),
        ({SPEC: spec(mcp={"s.t": {"command": "s"}})}, "s.t"),
        ({SPEC: spec(mcp={"s": SUMS})}, "'./server/sums.py' is not in the repository"),
        ({EARLIER: None}, "The history 'earlier.yaml' is not in the repository"),
        ({EARLIER: "user: hi"}, "A history is a list of turns"),
        ({EARLIER: "- assistant: hi"}, "earlier.yaml:1: The history starts with the assistant"),
        ({EARLIER: "- user: a\n- {user: b, assistant: c}"}, "earlier.yaml:2:"),
        ({EARLIER: "- usr: a"}, "Did you mean 'user'?"),
    ],
)
def test_mistakes_are_told_with_their_place(repo, cli, files, error):
    repo.commit({SKILL: skill(), SPEC: spec(task(history="earlier.yaml")), EARLIER: HISTORY, **files})

    run = cli("validate", SPEC, cwd=repo.path)

    assert run.code == 1
    assert error in run.stdout
