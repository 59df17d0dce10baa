"""Each agent's tools under the names of Copilot CLI's, which are the ones that Vally suites use."""

from collections.abc import Mapping

from caliper_ci.agents import copilot
from caliper_ci.vally_types import COPILOT_TOOLS

_LIKE_CLAUDE = {"Skill": "skill", "Bash": "bash", "Read": "view", "Write": "create", "Edit": "edit"}
_LIKE_PI = {"bash": "bash", "read": "view", "write": "create", "edit": "edit"}
TOOLS: dict[str, dict[str, str]] = {
    "claude-code": {
        **_LIKE_CLAUDE,
        "Agent": "task",
        "Task": "task",
        "WebFetch": "web_fetch",
        "WebSearch": "web_search",
        "NotebookEdit": "edit",
        "Grep": "grep",
        "Glob": "glob",
        **dict.fromkeys(("TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet"), "update_todo"),
    },
    "codex": {"shell": "bash", "file_change": "edit", "web_search": "web_search"},
    "opencode": {
        **_LIKE_PI,
        "skill": "skill",
        "grep": "grep",
        "glob": "glob",
        "task": "task",
        "apply_patch": "edit",
        "webfetch": "web_fetch",
        "todowrite": "update_todo",
    },
    "pi": _LIKE_PI,
    "hermes": {
        "skill_view": "skill",
        "terminal": "bash",
        "read_file": "view",
        "write_file": "create",
        "patch": "edit",
        "search_files": "grep",
        "delegate_task": "task",
        "todo": "update_todo",
        "browser_navigate": "web_fetch",
    },
    "kimi": {
        **_LIKE_CLAUDE,
        "Grep": "grep",
        "Glob": "glob",
        "Agent": "task",
        "FetchURL": "web_fetch",
        "TodoList": "update_todo",
    },
    "grok": {
        "run_terminal_command": "bash",
        "read_file": "view",
        "write": "create",
        "search_replace": "edit",
        "grep": "grep",
        "list_dir": "view",
        "spawn_subagent": "task",
        "todo_write": "update_todo",
    },
    "cline": {
        "skills": "skill",
        "run_commands": "bash",
        "read_files": "view",
        "editor": "edit",
        "apply_patch": "edit",
        "search_codebase": "grep",
        "fetch_web_content": "web_fetch",
        "spawn_agent": "task",
    },
}
PROGRAMS = {
    **dict.fromkeys(("cat", "head", "tail", "nl", "sed"), "view"),
    **dict.fromkeys(("grep", "rg"), "grep"),
    **dict.fromkeys(("find", "fd"), "glob"),
}
"""What an agent runs in its shell in place of a tool that it lacks."""
NOT_ALWAYS_OFFERED = {"claude-code": {"grep", "glob"}}
ON_EVERY_AGENT = frozenset({"skill", "bash", "view", "create", "edit", "grep", "glob"})
ARGUMENTS = {
    **dict.fromkeys(("file_path", "filePath", "target_file", "target_directory", "notebook_path"), "path"),
    **dict.fromkeys(("old_string", "oldString", "old_text"), "old_str"),
    **dict.fromkeys(("new_string", "newString", "new_text"), "new_str"),
    "content": "file_text",
    "cmd": "command",
    "subagent_type": "agent_type",
}


def copilot_names(backend: str) -> Mapping[str, str]:
    """A declared agent may use any other's names."""
    if backend == copilot.NAME:
        return {}
    return TOOLS.get(backend) or {own: name for tools in TOOLS.values() for own, name in tools.items()}


def done_in_the_shell(backend: str) -> frozenset[str]:
    """Copilot's tools for reading and searching that this agent has no tool for."""
    if backend not in TOOLS:
        return frozenset()
    offered = set(TOOLS[backend].values()) - NOT_ALWAYS_OFFERED.get(backend, set())
    return frozenset(PROGRAMS.values()) - offered


def tools_shown_by(backend: str) -> frozenset[str]:
    """Copilot's tools that a run of this agent can be seen to use."""
    return ON_EVERY_AGENT.union(TOOLS[backend].values() if backend in TOOLS else COPILOT_TOOLS)
