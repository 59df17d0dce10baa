"""Plugins, cases and mocks in the real CLI, from the command line to the comment."""

import json
import threading

import pytest

from tests.conftest import KEY
from tests.support.agents import PYTHON_IN_A_BOX
from tests.support.cli import ROOT
from tests.support.plugin_oracle import DictatedModel, dictated
from tests.support.plugins import MANIFEST, case, hook, page, plugin, regex, tool_used
from tests.support.repos import CONFIG, EVALS, GATED, SKILL, Executable, evals, skill

PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
ONCE = {CONFIG: "k: 1"}
SERVER = (ROOT / "tests/support/mcp_server.py").read_text()


@pytest.fixture
def model(model, env):
    with DictatedModel(key=KEY) as dictated_model:
        env["ANTHROPIC_BASE_URL"] = dictated_model.url
        yield dictated_model


@pytest.fixture
def run_all(repo, cli, model, tmp_path):
    """Runs every case once, and returns the attempts by task."""

    def run(files):
        repo.commit(plugin() | ONCE | files)
        ran = cli("diff", "--all", "--repo", repo.path, "--out", tmp_path / "out", out=tmp_path / "out")
        return ran, {attempt["task"]: attempt for attempt in ran.transcripts()}

    return run


def verdicts(attempt):
    return [check["passed"] for check in attempt["checks"]]


def contains(prompt, text):
    return {"name": text, "prompt": prompt, "assertions": [{"type": "contains", "value": text}]}


@pytest.mark.usefixtures("model")
def test_a_hook_that_stops_guarding_is_a_regression(repo, diff):
    files = {
        "hooks/hooks.json": hook(f"sh {PLUGIN_ROOT}/scripts/guard.sh", "PreToolUse", matcher="Write"),
        "scripts/guard.sh": "echo Not there. >&2; exit 2",
        CONFIG: GATED,
    }
    prompt = dictated(["Write", {"file_path": "a", "content": ""}], "Done.")
    files |= case("guarded", prompt, [{"type": "file_exists", "path": "a", "exists": False}])
    repo.change(plugin() | files, {"scripts/guard.sh": "exit 0"})

    ran = diff()

    assert (ran.code, ran.tasks["guarded"]["status"]) == (3, "regressed")
    assert "@@ demo/scripts/guard.sh:1" in ran.comment
    assert (ran.result["read_files"], ran.result["unread_files"]) == (["scripts/guard.sh"], [])


def test_a_skills_own_suite_has_the_root_the_programs_the_commands_and_the_servers(run_all):
    body = f'```sh\ncat "{PLUGIN_ROOT}/words.txt"; doorbell; echo "to $ARGUMENTS."\n```\n'
    body += '```mcp\nplugin_demo_sums add {"a": 40, "b": 2}\n```\n'
    server = {"command": PYTHON_IN_A_BOX, "args": [f"{PLUGIN_ROOT}/server.py"], "env": {"UNIT": "guests"}}
    cases = [
        contains("Go.", "welcome\nring"),
        contains("/demo:greet\nAnn", "to Ann."),
        contains("Go on.", "42"),
    ]
    cases += [contains(f"/demo:bow\n{dictated('bowed')}", "bowed")]
    cases += [{"name": "chosen", "prompt": "Greet our visitor.", "should_trigger": True}]

    ran, attempts = run_all(
        {
            SKILL: page(body, name="hail", description="Greet a visitor warmly."),
            EVALS: evals(*cases),
            "words.txt": "welcome\n",
            "bin/doorbell": Executable("#!/bin/sh\necho ring"),
            "commands/bow.md": page("Bow.\n$ARGUMENTS", description="Bows."),
            ".mcp.json": json.dumps({"sums": server}),
            "server.py": SERVER,
        }
    )

    assert {name: (task["head"]["passed"], task["status"]) for name, task in ran.tasks.items()} == {
        each["name"]: (1, "unchanged") for each in cases
    }
    assert attempts["chosen"]["loaded"] == ["skills/greet"]


def test_a_plugin_that_only_the_cli_refuses_fails_before_the_model_is_paid(repo, diff, model):
    repo.change(plugin() | case() | {CONFIG: GATED}, {MANIFEST: '{"name": "demo", "commands": 3}'})
    reply_at_once, run_has_ended = model.reply_to, threading.Event()

    def reply_late_without_the_plugin(path, request):
        # An instant reply would race with the stop. A CLI that is not stopped still gets its answer.
        if "demo:greet" not in json.dumps(request):
            run_has_ended.wait(10)
        return reply_at_once(path, request)

    model.reply_to = reply_late_without_the_plugin

    ran = diff()
    run_has_ended.set()

    assert ran.code == 3
    assert "The plugin demo did not load" in ran.comment
    assert {attempt["answer"] for attempt in ran.transcripts("head")} == {""}


def test_a_server_that_does_not_start_is_named(run_all):
    ran, _ = run_all(case() | {".mcp.json": json.dumps({"gone": {"command": "not-installed"}})})

    assert "did not start" in ran.comment


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("event", ["SessionStart", "PreToolUse"])
def test_a_hook_that_can_no_longer_run_is_named_and_gets_no_tick(repo, diff, event):
    files = {
        "hooks/hooks.json": hook(f"{PLUGIN_ROOT}/hooks/a.sh", event),
        "hooks/a.sh": Executable("#!/bin/sh"),
    }
    repo.change(plugin() | files | case(), {"hooks/a.sh": None})

    ran = diff()

    assert f"On the head, a part of the plugin failed. A {event} hook exited with 127" in ran.comment
    assert (ran.result["unread_files"], "✅" in ran.comment) == (["hooks/a.sh"], False)


@pytest.mark.parametrize("serves_only_the_cli", [False, True])
def test_the_judges_model_is_asked_directly_unless_its_server_refuses(run_all, model, serves_only_the_cli):
    reply_to = model.reply_to

    def reply_to_the_cli_alone(path, request):
        return reply_to(path, request if "system" in request else {})

    if serves_only_the_cli:
        model.reply_to = reply_to_the_cli_alone
    graders = [{"type": "llm", "criteria": f'Says "{word}".'} for word in ("spoken", "sung")]

    _, attempts = run_all(case("a", dictated("spoken"), graders) | {CONFIG: "{k: 1, judge_model: haiku}"})

    asked = [request for request in model.requests if "<checks>" in json.dumps(request)]
    assert verdicts(attempts["a"]) == [True, False]
    assert {("system" in each, each["model"][:12]) for each in asked} == {
        (serves_only_the_cli, "claude-haiku")
    }


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("edited", ["hooks/hooks.json", "hooks/a.sh"])
@pytest.mark.parametrize(("matcher", "is_tested"), [("Bash|Edit", True), ("Write", False)])
def test_an_edit_to_a_hook_is_tested_only_if_the_hook_fired(repo, diff, matcher, is_tested, edited):
    def version(remark):
        settings = hook(f"sh {PLUGIN_ROOT}/hooks/a.sh {remark}", "PreToolUse", matcher=matcher)
        return {"hooks/hooks.json": settings, "hooks/a.sh": f"true {remark}"}

    repo.change(plugin() | case() | version("old"), {edited: version("new")[edited]})

    ran = diff()

    assert (ran.result["read_files"], "✅" in ran.comment) == ([edited] * is_tested, is_tested)


def test_neither_a_hook_nor_the_agent_finds_the_graders_or_the_key(run_all):
    search = (
        f"grep -rlsE 'secret-[r]ubric|{KEY[:-1]}[{KEY[-1]}]' \"$HOME/..\"; env | grep '{KEY[:-1]}[{KEY[-1]}]'"
    )
    prompt = dictated(["Bash", {"command": f"{search}; cat found; cat made"}], "Done.")
    files = {
        "hooks/hooks.json": hook(f"({search}; echo hook ran) > found"),
        "evals/a/make.sh": "echo up > made",
    }
    files |= {"evals/a/graders/b.md": page("secret-rubric", type="regex")}
    answers = ("evals/a/graders/README.md", "evals/a/expected.md", "eval-results/report.html")
    files |= dict.fromkeys(answers, "secret-rubric")
    files |= {"evals/a/mocks/s/t.md": page("Hi.", expect={"x": "secret-rubric"})}

    _, attempts = run_all(files | case("a", prompt, context={"scaffold_script": "make.sh"}))

    results = [turn["content"] for turn in attempts["a"]["turns"] if turn["role"] == "tool_result"]
    assert results == ["hook ran\nup"]


def test_tool_lists_variables_folders_and_system_prompts_reach_the_agent(run_all, model):
    touch = dictated(
        *(["Bash", {"command": command}] for command in ("touch a", "mkdir b && cp a b/c")), "Done."
    )
    made = [{"type": "file_exists", "path": path} for path in ("a", "b/c")]
    look = dictated(["Bash", {"command": "echo $EVAL_MODE; cat ~/../support/evals/d/data/*"}], "Done.")
    files = case("all", touch, made) | case(
        "some", touch, made, execution={"allowed_tools": ["Bash(touch:*)"]}
    )
    files |= case("none", touch, made, execution={"allowed_tools": []}) | {"evals/d/data/x": "given"}
    execution = {"env": {"EVAL_MODE": "on"}, "append_system_prompt": "Speak Welsh."}
    files |= case(
        "d", look, [regex(r"on\\ngiven", target="trace")], execution=execution, context={"add_dirs": ["data"]}
    )

    _, attempts = run_all(files)

    assert {name: verdicts(attempt) for name, attempt in attempts.items()} == {
        "all": [True, True],
        "some": [True, False],
        "none": [False, False],
        "d": [True],
    }
    assert any("Speak Welsh." in json.dumps(request["system"]) for request in model.requests)


def test_a_run_that_reaches_its_time_limit_can_show_only_what_it_did(run_all):
    prompt = dictated(
        ["Skill", {"skill": "greet"}], ["Bash", {"command": "python3 -c 'input()' < <(sleep 60)"}], ""
    )
    limit = {"timeout_seconds": 8}
    files = case("did", prompt, [tool_used("Skill")], execution=limit)
    files |= case("never", prompt, [tool_used("Skill"), tool_used("Write", min=0, max=0)], execution=limit)

    _, attempts = run_all(files)

    assert (attempts["did"]["outcome"], attempts["never"]["outcome"]) == ("pass", "timeout")
    assert verdicts(attempts["never"]) == [True, False]


def test_the_judge_sees_only_what_a_grader_looks_at(run_all, model):
    def llm(criteria, **keys):
        return {"type": "llm", "criteria": criteria, **keys}

    in_file = {"source": "file", "path": "a"}
    graders = [llm('Says "spoken".'), llm('Says "written".'), llm('Says "written".', focus=in_file)]
    graders += [llm('Says "spoken".', focus=in_file), llm('Says "written".', focus="trace")]
    graders += [llm("Anything.", focus={"source": "file", "path": "none"})]
    graders += [{"type": "baseline", "baseline_file": "good.jsonl", "criteria": 'Says "spoken".'}]
    good = {"type": "assistant", "message": {"content": [{"type": "text", "text": "the old answer"}]}}
    prompt = dictated(["Write", {"file_path": "a", "content": "written"}], "spoken")

    _, attempts = run_all(case("a", prompt, graders) | {"evals/a/good.jsonl": json.dumps(good)})

    assert verdicts(attempts["a"]) == [True, False, True, False, True, False, True]
    assert sum("the old answer" in json.dumps(request) for request in model.requests) >= 1


@pytest.mark.usefixtures("model")
def test_a_grader_that_needs_the_plugin_adds_nothing_to_its_lift(repo, diff):
    prompt = dictated(["Skill", {"skill": "greet"}], "hello")
    files = case("a", prompt, [regex(), regex("Launching skill", target="trace", arm="with-only")])
    repo.change(
        plugin() | files | {CONFIG: "{k: 1, thresholds: {min_lift: 0.5}}"}, {SKILL: skill(shell="true")}
    )

    ran = diff()

    assert (ran.code, ran.result["suites"][0]["lift"], verdicts(ran.transcripts("none")[0])) == (
        3,
        0,
        [True, False],
    )


def test_a_failing_scaffold_is_no_verdict_on_the_plugin(run_all):
    ran, _ = run_all(
        case(context={"scaffold_script": "make.sh"}) | {"evals/warm/make.sh": "echo No git.; exit 4"}
    )

    assert ran.code == 2
    assert "exited with 4: No git" in ran.comment


def test_a_slow_pattern_is_refused_with_its_case(run_all):
    ran, _ = run_all(case("a", dictated("a" * 60), [regex("(a+)+b")]))

    assert ran.code == 1
    assert "evals/a/case.yaml" in ran.comment


def test_the_config_gives_any_format_servers_and_mocks(run_all):
    steps = '```mcp\nsums add {"a": 40, "b": 2}\n```\n```mcp\ndesk find {"who": "$ARGUMENTS"}\n```\n'
    server = {"command": PYTHON_IN_A_BOX, "args": ["./tools/server.py"], "env": {"UNIT": "guests"}}
    settings = {"k": 1, "skills": {"skills/greet": {"mcp": {"sums": server}, "mocks": "tests/mocks"}}}

    ran, attempts = run_all(
        {
            SKILL: page(
                f"{steps}Then mcp__desk__find and mcp__mail__send.", name="greet", description="Greets."
            ),
            EVALS: evals(contains("Ann", "42 guests\nAnn is in"), contains("Bo", "is in")),
            CONFIG: json.dumps(settings),
            "tools/server.py": SERVER,
            "tests/mocks/desk/find.md": page("{{input.who}} is in", expect={"who": "/^A/"}),
        }
    )

    assert attempts["42 guests\nAnn is in"]["outcome"] == "pass"
    assert attempts["is in"]["reason"] == 'find got "Bo" as `who`, where its mock expects "/^A/".'
    [note] = ran.result["suites"][0]["notes"]
    assert "not tested: mcp__mail__send." in note


@pytest.mark.usefixtures("model")
def test_run_and_lift_take_a_plugins_cases(repo, cli, tmp_path):
    graders = [regex(), tool_used("Skill")]
    repo.commit(plugin() | case(graders=graders))

    ran = cli("run", "evals", "--k", 1, "--output", tmp_path / "run.json", cwd=repo.path)
    cli("run", "evals", "--k", 1, "--ablate", "demo", "--output", tmp_path / "without.json", cwd=repo.path)
    lifted = cli(
        "lift", "skills/greet", "--k", 1, "--out", tmp_path / "out", cwd=repo.path, out=tmp_path / "out"
    )

    assert (ran.code, json.loads((tmp_path / "run.json").read_text())["task_results"][0]["successes"]) == (
        0,
        1,
    )
    assert json.loads((tmp_path / "without.json").read_text())["task_results"][0]["successes"] == 0
    assert {arm: verdicts(lifted.transcripts(arm)[0]) for arm in ("base", "head")} == {
        "base": [False],
        "head": [True],
    }
