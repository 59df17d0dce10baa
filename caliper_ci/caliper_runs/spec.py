"""What `run` adds to the plan of one eval file: a name to save it under, ablation and customizations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caliper_ci.agents.customizations import user_customizations
from caliper_ci.agents.registry import agent_for
from caliper_ci.caliper_runs.saved_runs import spec_name
from caliper_ci.changes.load_skills import size_notes
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import File, Skill, Suite
from caliper_ci.prepare.git_skills import with_git_skills
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request
from caliper_ci.report.notes import suite_notes
from caliper_ci.report.withheld import withheld_notes
from caliper_ci.specs import caliper
from caliper_ci.stages import Plan, PlannedSuite


@dataclass(frozen=True)
class Spec:
    name: str
    plan: Plan
    """It has one suite. The ablated skills are still in that suite's head."""
    ablated: tuple[str, ...]
    """Skills by name, and servers as `mcp:NAME`."""
    customizations: tuple[File, ...] | None
    """The user's own files, if they were asked for."""
    notes: tuple[str, ...]

    @property
    def planned(self) -> PlannedSuite:
        return self.plan.suites[0]

    @property
    def installed(self) -> tuple[Skill, ...]:
        ablated = [skill for skill in self.planned.head if skill.name in self.ablated]
        gone = {skill.folder for skill in ablated}
        gone.update(member.folder for skill in ablated if skill.plugin for member in skill.plugin.members)
        return tuple(skill for skill in self.planned.head if skill.folder not in gone)

    @property
    def has_every_skill(self) -> bool:
        """Whether no skill is ablated. If one is, a task's `activates` cannot be checked."""
        return len(self.installed) == len(self.planned.head)


def load_spec(request: Request, path: Path, ablate: Sequence[str], users_home: Path | None) -> Spec:
    """With `users_home`, attempts also get the user's own skills and rules from there."""
    plan = with_git_skills(prepare(request), request.remote, Path.cwd())
    [planned] = plan.suites
    suite, skills = planned.suite, planned.head
    ablated = _ablated(ablate, skills, suite)
    servers = tuple(server for server in suite.mcp_servers if f"mcp:{server.name}" not in ablated)
    suite = replace(suite, mcp_servers=servers)
    planned = replace(planned, suite=suite, declared_urls=suite.server_urls)

    notes = [*suite_notes(suite, has_customizations=users_home is not None), *size_notes(skills), *plan.notes]
    customizations = None
    if users_home:
        names = [skill.name for skill in skills]
        customizations, withheld = user_customizations(agent_for(planned.engine), users_home, names)
        notes += withheld_notes(withheld)
    notes += map(str, suite.unused)
    partly_graded = (task for task in suite.tasks if task.lost_checks)
    notes += [
        f"{task.name} is graded without these: {', '.join(task.lost_checks)}." for task in partly_graded
    ]
    notes += [problem.cause for problem in plan.impact.skipped]
    plan = replace(plan, suites=(planned,))
    return Spec(_name(path, suite, skills), plan, ablated, customizations, tuple(notes))


def _name(path: Path, suite: Suite, skills: Sequence[Skill]) -> str:
    name = spec_name(path.name)
    if suite.format != caliper.NAME and skills:
        return f"{skills[0].name}-{name}"  # every skill's file is called evals.json
    if name in ("", ".", ".."):
        raise BadInput(Problem("Its results would have no name.", "Call it NAME.eval.yaml.", str(path)))
    return name


def _ablated(given: Sequence[str], skills: Sequence[Skill], suite: Suite) -> tuple[str, ...]:
    known = [
        *dict.fromkeys(f"skill:{skill.name}" for skill in skills),
        *(f"mcp:{s.name}" for s in suite.mcp_servers),
    ]
    found = set()
    for name in given:
        meant = [each for each in known if name in (each, each.partition(":")[2])]
        if len(meant) != 1:
            what = "both a skill and an MCP server" if meant else "no skill or MCP server"
            fix = f"Use one of: {', '.join(meant or known) or '(none declared)'}."
            raise BadInput(Problem(f"`--ablate {name}` names {what} of this spec.", fix))
        found.add(meant[0].removeprefix("skill:"))
    return tuple(sorted(found))
