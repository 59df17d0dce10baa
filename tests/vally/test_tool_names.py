"""Suites name Copilot's tools, and are graded alike on every agent."""

import pytest

from caliper_ci.agents.registry import parse_engine
from caliper_ci.grading.vally.call_graders import flaw_in_calls
from caliper_ci.grading.vally.calls import CallReader
from caliper_ci.model import Role, Transcript, Turn
from tests.support.agents import open_bench
from tests.support.repos import skill
from tests.support.vally import grader, read, stimulus, suite, task_of

OTHER_AGENTS = ("copilot", "opencode", "pi", "hermes", "kimi", "grok", "cline")
PAGE = "/home/.agents/skills/greet/SKILL.md"


def passes(backend, tool, arguments, **config):
    [task] = read(suite(stimulus(grader("tool-calls", **config))), mcp={"jira": {"command": "x"}}).suite.tasks
    transcript = Transcript((Turn(Role.TOOL_USE, tool_name=tool, tool_input=arguments),))
    calls = CallReader(backend, ["greet"], ["jira"], "/w", {"old.md"}).calls_in(transcript)
    return not flaw_in_calls(task.checks[0].grader, calls)


@pytest.mark.parametrize(
    ("backend", "tool", "arguments", "match", "other"),
    [
        ("claude-code", "Read", {"file_path": "/w/a.md"}, {"name": "^view$", "path": "a.md$"}, "bash"),
        ("claude-code", "Write", {"file_path": "/w/a.md"}, {"name": "create", "path": "a.md$"}, "edit"),
        ("claude-code", "Write", {"file_path": "/w/old.md"}, "edit", "create"),
        ("claude-code", "Agent", {"prompt": "Go"}, "^task$", "bash"),
        ("claude-code", "TaskCreate", {}, "update_todo", "(?i)task|create"),
        ("claude-code", "Bash", {"command": "grep -rn x src | head -5 a"}, "^grep$", "edit"),
        ("claude-code", "Bash", {"command": "cd src && find . -name '*.cs'"}, "^glob$", "bash"),
        ("claude-code", "Bash", {"command": "cat a.md"}, "^bash$", "view"),
        ("claude-code", "mcp__jira__open", {}, "^jira-open$", "bash"),
        ("claude-code", "Bash", {"command": "ls"}, "^Bash$", "view"),
        (
            "codex",
            "shell",
            {"command": "/bin/bash -lc 'azd up'"},
            {"name": "bash", "command": "^azd"},
            "view",
        ),
        (
            "codex",
            "shell",
            {"command": "bash -lc 'sed -n 1,9p a.md'"},
            {"name": "view", "path": "a.md"},
            "bash",
        ),
        ("codex", "shell", {"command": "bash -lc 'sed -i s/a/b/ a.md'"}, "bash", "view"),
        ("codex", "shell", {"command": f"bash -lc 'cat {PAGE}'"}, "skill", "bash|view"),
        ("codex", "file_change", {"changes": [{"path": "/w/a.md", "kind": "add"}]}, "create", "edit"),
        ("codex", "file_change", {"changes": [{"path": "/w/b.md", "kind": "update"}]}, "edit", "create"),
        ("pi", "read", {"path": PAGE}, {"name": "skill", "args": {"skill": "greet"}}, "view"),
        ("opencode", "edit", {"filePath": "a", "oldString": "x"}, {"name": "edit", "path": "a"}, "create"),
        ("opencode", "jira_open", {}, "jira-open", "bash"),
        ("hermes", "skill_view", {"name": "greet"}, "^skill$", "view"),
        ("hermes", "search_files", {"pattern": "*.md", "target": "files"}, "glob", "grep"),
        ("grok", "read_file", {"target_file": "a.md"}, {"name": "view", "path": "a.md"}, "bash"),
        (
            "cline",
            "run_commands",
            {"commands": ["ls", "azd up"]},
            {"name": "bash", "command": "^azd"},
            "view",
        ),
        ("cline", "read_files", {"files": [{"path": "a.md"}]}, {"name": "view", "path": "a.md"}, "bash"),
        ("copilot", "apply_patch", {}, "apply_patch", "edit"),
        ("copilot", "mcp__jira__open", {}, "^jira-open$", "bash"),
    ],
)
def test_a_call_counts_as_the_one_that_copilot_would_make(backend, tool, arguments, match, other):
    assert passes(backend, tool, arguments, required=[match], disallowed=[other])
    assert not passes(backend, tool, arguments, disallowed=[match])


def test_a_search_in_the_shell_is_still_a_command():
    match = {"name": "bash", "command": "secrets"}

    assert not passes("codex", "shell", {"command": "rg key secrets"}, disallowed=[match])


@pytest.mark.slow
@pytest.mark.agent
@pytest.mark.parametrize(
    "engine",
    ["claude-code", "codex:gpt-5.5", *(f"{name}:m" for name in OTHER_AGENTS)],
)
def test_each_real_agent_gets_the_same_verdicts(engine):
    task = task_of(
        grader("tool-calls", sequence=["^skill$", {"name": "^bash$", "command": "^echo card"}]),
        grader("tool-calls", disallowed=["view", "create", "edit", {"name": "bash", "command": "SKILL"}]),
        grader("tool-call-count", max=2),
        grader("skill-invocation", required=["greet"]),
        grader("file-contains", path="card.txt", value="card-42"),
        grader("output-matches", pattern="card-42"),
        grader("tool-calls", disallowed=["^bash$"]),
    )

    with open_bench(parse_engine(engine), {}) as bench:
        attempt, _ = bench.attempt(task, {"greet": skill(shell="echo card-$((6 * 7)) | tee card.txt")})

    assert [check.passed for check in attempt.checks] == [True] * 6 + [False]
