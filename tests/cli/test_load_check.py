"""Whether a changed skill still loads, asked of real CLIs with no key and no evals."""

import os

import pytest

from caliper_ci.agents.registry import TESTED
from tests.support.agents import search_path
from tests.support.plugins import hook, plugin
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec
from tests.support.requirements import has_bubblewrap, unavailable

QUOTES_SHELL = skill() + "\nThe `` !`command` `` syntax runs a command.\n"


def running(command, **front_matter):
    return skill(**front_matter) + f"\nContext: !`{command}`\n"


def granted(command):
    return running(command, **{"allowed-tools": "Bash"})


def states(run):
    return {skill["name"]: skill["loads"][0]["state"] for skill in run.result["changed_skills"]}


@pytest.fixture
def keyless(env, claude_folder):
    if not has_bubblewrap():
        unavailable("the load check needs bubblewrap")
    env["PATH"] += os.pathsep + str(claude_folder)


@pytest.mark.parametrize(("config", "code", "symbol"), [(GATED, 3, "❌"), ("{}", 0, "⚠️")])
def test_prose_that_quotes_shell_syntax_is_caught(repo, diff, keyless, config, code, symbol):
    repo.change({SKILL: skill(), CONFIG: config}, {SKILL: QUOTES_SHELL})

    run = diff()

    assert (run.code, run.result["attempts"], states(run)) == (code, 0, {"greet": "broken"})
    assert f"### {symbol} This change keeps greet from loading in claude-code" in run.comment
    assert f"`{SKILL}:10`" in run.comment
    assert 'Shell command permission check failed for pattern "!`command`"' in run.comment
    assert ("<failure" in (run.out / "junit.xml").read_text()) == bool(code)


CASES = {
    "edited": (skill(), skill(shell="echo hi"), "loads"),
    "mended": (QUOTES_SHELL, skill(), "loads"),
    "reads-git": (skill(), running("git status --short"), "loads"),
    "forked": (skill(), skill(context="fork"), "loads"),
    "for-the-agent": (skill(), skill(**{"user-invocable": False}), "loads"),
    "for-some-paths": (skill(), skill(paths=["*.py"]), "loads"),
    "review": (skill(), skill(shell="echo like a built-in command"), "loads"),
    "new": (None, skill(), "loads"),
    "new-and-broken": (None, QUOTES_SHELL, "broken"),
    "fails": (skill(), granted("exit 1"), "broken"),
    "misspelt": (skill(), granted("if then"), "broken"),
    "lost-script": (skill(), granted("sh ${CLAUDE_SKILL_DIR}/gone.sh"), "broken"),
    "forked-and-broken": (skill(), QUOTES_SHELL.replace("name:", "context: fork\nname:"), "broken"),
    "not-listed": (skill(), "\n" + skill(shell="true"), "broken"),
    "lacks-a-tool": (skill(), granted("no-such-tool --version"), "not_in_the_box"),
    "lacks-a-file": (skill(), granted("cat package.json"), "not_in_the_box"),
    "lacks-quietly": (skill(), granted("ls package.json 2>/dev/null"), "not_in_the_box"),
    "lacks-a-remote": (skill(), granted("git fetch origin"), "not_in_the_box"),
    "never-loaded": (QUOTES_SHELL, QUOTES_SHELL + "More.\n", "as_on_the_base"),
    "hidden": (skill(), skill(**{"disable-model-invocation": True}), "hidden"),
}


def side(index):
    return {
        f"skills/{name}/SKILL.md": case[index].replace("name: greet", f"name: {name}")
        for name, case in CASES.items()
        if case[index]
    }


def test_each_cause_is_told_apart(repo, diff, keyless):
    repo.change(side(0) | {CONFIG: GATED}, side(1))

    run = diff()

    assert states(run) == {name: state for name, (_, _, state) in CASES.items()}, run.comment
    failing = {skill["name"] for skill in run.result["changed_skills"] if skill["missed"]}
    assert (run.code, failing) == (3, {name for name, case in CASES.items() if case[2] == "broken"})


def test_what_only_the_box_lacks_is_a_warning(repo, diff, keyless):
    repo.change({SKILL: skill(), CONFIG: GATED}, {SKILL: granted("no-such-tool")})

    run = diff()

    assert run.code == 0
    assert "no-such-tool: command not found" in run.comment


def test_no_code_block_or_hook_runs_and_no_key_is_seen(repo, diff, model, env):
    """A block or a hook that ran would outlast the check's patience."""
    waits = {"PreToolUse": [{"hooks": [{"type": "command", "command": "sleep 200; exit 2"}]}]}
    head = skill(shell="sleep 200", hooks=waits) + "\nThe `` !`command` `` syntax.\n"
    prying = granted("env | grep sk-dummy >&2; exit 1").replace("greet", "pry")
    files = plugin() | {"hooks/hooks.json": hook("sleep 200"), "skills/pry/SKILL.md": skill("pry")}
    uses_its_plugin = skill(shell="sleep 200; ls ${CLAUDE_PLUGIN_ROOT}", hooks=waits)
    repo.change(files | {"a/SKILL.md": skill("a")}, {SKILL: uses_its_plugin, "skills/pry/SKILL.md": prying})
    repo.commit({"a/SKILL.md": head.replace("name: greet", "name: a")})
    model.reply_to = None  # the user's own model is never called

    run = diff()

    assert (states(run)["greet"], states(run)["a"]) == ("loads", "broken")
    assert "Shell command failed" in run.comment
    assert env["ANTHROPIC_API_KEY"] not in run.comment + run.stdout


def test_without_the_cli_it_says_so_and_fails_nothing(repo, diff):
    repo.change({SKILL: skill(), CONFIG: GATED}, {SKILL: QUOTES_SHELL})

    run = diff()

    assert (run.code, states(run)) == (0, {"greet": "unchecked"})
    assert "Whether claude-code loads greet was not checked, which fails nothing." in run.comment
    assert "| greet | ⚪ not checked | 1 | 6 | 5 → 17 (+12) |" in run.comment


def test_a_regression_does_not_hide_a_skill_that_no_longer_loads(repo, diff, model):
    other = {"other/SKILL.md": QUOTES_SHELL.replace("greet", "other")}
    base = {SKILL: skill(), SPEC: spec(), CONFIG: GATED, "other/SKILL.md": skill("other")}
    repo.change(base, {SKILL: skill(shell="echo bye")} | other)

    run = diff()

    assert (run.code, run.tasks["Greets"]["status"]) == (3, "regressed")
    assert "claude-code cannot load other." in run.comment


@pytest.mark.agent
@pytest.mark.parametrize(
    "agent", [agent for agent in TESTED if agent.NAME != "claude-code"], ids=lambda a: a.NAME
)
def test_other_agents_load_a_sound_skill(repo, diff, env, agent):
    if not has_bubblewrap():
        unavailable("the load check needs bubblewrap")
    env["PATH"] = search_path(agent)
    repo.change({SKILL: skill(), CONFIG: GATED}, {SKILL: skill(shell="echo hi")})

    run = diff("--model", f"{agent.NAME}:some-model")

    assert (run.code, states(run)) == (0, {"greet": "loads"}), run.comment
