"""Takes out of a suite what its agent cannot do, or what its arms cannot be compared on, and says what."""

import re
from collections.abc import Iterator
from dataclasses import replace

from caliper_ci.agents.base import Feature
from caliper_ci.agents.copilot_tools import tools_shown_by
from caliper_ci.agents.declared import Declared
from caliper_ci.agents.registry import agent_for
from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.model import Baseline, Engine, Skip, Task
from caliper_ci.plugin_types import RegexGrader, Source, ToolOrderGrader, ToolUsedGrader
from caliper_ci.specs import caliper
from caliper_ci.specs.base import Unrunnable
from caliper_ci.text.shorten import listed
from caliper_ci.vally_types import CallGrader, LimitGrader, Quantity


def fit_to_agent(affected: AffectedSuite, engine: Engine) -> tuple[AffectedSuite, list[Skip]]:
    """Returns the suite without the tasks that need what the agent lacks, and those tasks."""
    suite, features = affected.suite, agent_for(engine).FEATURES
    tasks = []
    skipped = []
    for task in suite.tasks:
        lacking = [words for feature, words in _needs(task, affected) if feature not in features]
        lacking += _graders_out_of_reach(task, engine)
        if lacking:
            why = Unrunnable(f"{engine.backend} cannot be given {lacking[0]}", is_flaw=False)
            skipped.append(why.as_skip_of(task, suite))
        else:
            tasks.append(task)
    notes = list(suite.notes)
    if Feature.PLUGINS not in features:
        for skill in affected.head:
            if skill.plugin:
                left_out = listed([*skill.plugin.beyond_skills, "other files"])
                notes.append(
                    f"{engine.backend} has no plugins, so it got the skills of {skill.name} "
                    f"without these: {left_out}."
                )
        if any(task.rules for task in tasks):
            notes.append(f"{engine.backend} ran without the cases' tool lists and turn limits.")
    suite = replace(suite, tasks=tuple(tasks), skipped=(*suite.skipped, *skipped), notes=tuple(notes))
    return replace(affected, suite=suite), skipped


def _needs(task: Task, affected: AffectedSuite) -> Iterator[tuple[Feature, str]]:
    if task.follow_ups:
        yield Feature.FOLLOW_UPS, "follow-up turns"
    if task.history and affected.suite.format != caliper.NAME:  # which, like Caliper, refuses the run
        yield Feature.HISTORY, "earlier turns"
    if task.mocks:
        yield Feature.STDIO_MCP, "MCP mocks"
    called = re.match(r"/(\S+?):(\S+)", task.prompt)
    for skill in affected.head:
        if called and skill.plugin and called[1] == skill.name and called[2] in dict(skill.plugin.commands):
            yield Feature.PLUGINS, "a plugin's command"
    if task.rules and (task.rules.log or task.rules.system_prompt):
        yield Feature.PLUGINS, "a Claude Code conversation or system prompt"
    for grader in (check.grader for check in task.checks):
        reads_the_trace = isinstance(grader, RegexGrader) and grader.target.source is Source.TRACE
        if reads_the_trace or set(_tools_of(grader)) - {"Skill", *(mock.full_name for mock in task.mocks)}:
            yield Feature.PLUGINS, "graders of Claude Code's own tools or trace"


def _graders_out_of_reach(task: Task, engine: Engine) -> Iterator[str]:
    """Vally's graders that would fail, or pass, whatever this agent did."""
    agent, shown = agent_for(engine), tools_shown_by(engine.backend)
    for grader in (check.grader for check in task.checks):
        counts_calls = isinstance(grader, LimitGrader) and grader.quantity is Quantity.TOOL_CALLS
        is_about_calls = counts_calls or isinstance(grader, CallGrader)
        if is_about_calls and isinstance(agent, Declared) and not agent.shows_tool_calls:
            yield "graders of tool calls, since it shows none"
        elif isinstance(grader, CallGrader):
            needed = (match for match in (*grader.required, *grader.sequence) if match.built_in)
            missing = (min(match.built_in) for match in needed if shown.isdisjoint(match.built_in))
            yield from (f"Copilot's tool `{tool}`, which a grader requires" for tool in missing)


def _tools_of(grader: object) -> list[str]:
    if isinstance(grader, ToolOrderGrader):
        return [grader.before.tool, grader.after.tool, "the order of calls"]
    return [grader.call.tool] if isinstance(grader, ToolUsedGrader) else []


def fit_to_baseline(affected: AffectedSuite) -> AffectedSuite:
    """Against no plugin, a check that only the plugin can pass would show a gain whatever it did."""
    suite = affected.suite
    if affected.baseline is not Baseline.WITHOUT_SKILL:
        return affected
    tasks = []
    dropped: dict[str, None] = {}
    for task in suite.tasks:
        fair = tuple(check for check in task.checks if not check.needs_plugin)
        if fair:
            dropped |= dict.fromkeys(check.name for check in task.checks if check.needs_plugin)
        tasks.append(replace(task, checks=fair or task.checks))
    if not dropped:
        return affected
    note = f"against no plugin, graders that need it are not scored on either arm: {listed(list(dropped))}."
    return replace(affected, suite=replace(suite, tasks=tuple(tasks), notes=(*suite.notes, note)))
