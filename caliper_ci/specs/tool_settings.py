"""Applies a skill's `mcp`, `mocks` and `allow_tools` settings, and notes what a box will still lack."""

import re
from collections.abc import Iterator
from dataclasses import replace

from caliper_ci.config import CONFIG_FILE, PerSkill
from caliper_ci.documents.document import Document
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite, Task
from caliper_ci.plugin_types import Mock
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.caliper_fixtures import files_at, read_server
from caliper_ci.specs.mocks import read_mocks
from caliper_ci.specs.plugin_eval.subjects import skills_of
from caliper_ci.specs.plugin_references import plugins_of, texts_of
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.text.decoding import to_text
from caliper_ci.text.shorten import listed

MCP_TOOL = re.compile(r"\bmcp__([A-Za-z0-9][\w-]{0,127}?)__([A-Za-z0-9][\w-]{0,127}|\*)", re.ASCII)
QUALIFIED_TOOL = re.compile(r"(?<![\w:/])([A-Z][\w-]{1,63}):([a-z]+(?:_[a-z]+){1,8})\b", re.ASCII)
"""As in `GitHub:create_issue`. It counts only on a page that speaks of MCP."""


def with_tools(suite: Suite, context: Context) -> Suite:
    if not suite.skills:
        return suite
    settings = context.config.for_skill(suite.skills[0])
    try:
        if settings.mcp:
            suite = _with_servers(suite, settings, context)
        if settings.mocks:
            suite = _with_mocks(suite, settings.mocks, context)
    except BadInput as error:
        # No flaw: a change that moves these files runs under the base's config, which has the old paths.
        return _skipped(suite, replace(Unrunnable.because_of(error.problems[0]), is_flaw=False))
    except Unrunnable as error:
        return _skipped(suite, error)
    if settings.allow_tools is not None:
        suite = replace(suite, tasks=tuple(_granted(task, settings.allow_tools) for task in suite.tasks))
    return replace(suite, notes=(*suite.notes, *_lacking_tools(suite, context), *_cut_limits(suite, context)))


def _skipped(suite: Suite, why: Unrunnable) -> Suite:
    skipped = (why.as_skip_of(task, suite) for task in suite.tasks)
    return replace(suite, tasks=(), skipped=(*suite.skipped, *skipped))


def _with_servers(suite: Suite, settings: PerSkill, context: Context) -> Suite:
    """A server that the suite itself declares comes first."""
    config = Document(f"{context.root}/{CONFIG_FILE}".lstrip("/"), None, lambda keys: 0)
    taken = {server.name for server in suite.mcp_servers}
    wanted = {name: spec for name, spec in (settings.mcp or {}).items() if name not in taken}
    servers = [read_server(name, spec, config, context.tree) for name, spec in wanted.items()]
    fixtures = suite.fixtures.union(*(server.files for server in servers))
    return replace(suite, mcp_servers=(*suite.mcp_servers, *servers), fixtures=fixtures)


def _with_mocks(suite: Suite, written: str, context: Context) -> Suite:
    folder = context.tree.resolve(context.root, written) or ""
    mocks = read_mocks(context.tree, folder, plugins_of(suite, context.skills)).usable()
    if not mocks:
        fix = "Give a folder, from the repository's root, that holds SERVER/TOOL.md."
        raise BadInput(Problem(f"`mocks` names '{written}', which has no mocks.", fix, CONFIG_FILE))
    tasks = tuple(replace(task, mocks=_merged(mocks, task.mocks)) for task in suite.tasks)
    return replace(suite, tasks=tasks, answer_key=suite.answer_key.union(files_at(context.tree, folder)))


def _merged(shared: tuple[Mock, ...], own: tuple[Mock, ...]) -> tuple[Mock, ...]:
    return tuple({mock.full_name: mock for mock in (*shared, *own)}.values())


def _granted(task: Task, tools: list[str]) -> Task:
    if task.rules is None:
        return task
    return replace(task, rules=replace(task.rules, tools=(*(task.rules.tools or ()), *tools)))


def _lacking_tools(suite: Suite, context: Context) -> Iterator[str]:
    graded = [task for task in suite.tasks if not task.is_probe]
    if not graded:
        return
    plugins = plugins_of(suite, context.skills)
    mocks = {mock.full_name: mock.server for task in graded for mock in task.mocks}
    real = {server.name for server in suite.mcp_servers}
    real.update(plugin.tool_prefix(server) for plugin in plugins for server in plugin.servers)
    real.difference_update(mocks.values())
    served = " ".join([*real, *mocks.values()]).lower()
    lacking = []
    for page in _instructions(suite, context):
        for match in MCP_TOOL.finditer(page):
            is_any_mocked = match[2] == "*" and match[1] in mocks.values()
            if match[1] not in real and match[0] not in mocks and not is_any_mocked:
                lacking.append(match[0])
        if "MCP" in page:
            lacking += [match[0] for match in QUALIFIED_TOOL.finditer(page) if match[1].lower() not in served]
    if lacking:
        yield (
            f"attempts lack MCP tools that the instructions name, so what needs them is not tested: "
            f"{listed(list(dict.fromkeys(lacking)))}. Declare `mcp` or `mocks` in {CONFIG_FILE}."
        )


def _instructions(suite: Suite, context: Context) -> Iterator[str]:
    """The pages of the suite's skill or, for a plugin's suite, of all its skills, commands and agents."""
    for folder in skills_of(suite):
        yield from (text for path, text in texts_of(context.skills, folder).items() if path.endswith(".md"))
    if is_plugin(suite.skills[0]):
        plugin, tree = context.skills.plugins[suite.skills[0]], context.skills.tree
        pages = (
            tree.find_file(plugin.root, path) for path in (*plugin.commands.values(), *plugin.agents.values())
        )
        yield from (to_text(tree.peek(page)) for page in pages if page)


def _cut_limits(suite: Suite, context: Context) -> Iterator[str]:
    limit = context.config.timeout
    cut = [task.name for task in suite.tasks if (task.time_limit or 0) > limit]
    if cut and "timeout" not in context.config.model_fields_set:
        yield f"attempts end after {limit:g} s, though these allow more: {listed(cut)}. Raise `timeout`."
