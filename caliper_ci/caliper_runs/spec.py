"""What `run` adds to the plan of one eval file: a name to save it under, chosen tasks, ablation and more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caliper_ci.agents.customizations import user_customizations
from caliper_ci.agents.registry import agent_for
from caliper_ci.caliper_runs.results_file import task_id
from caliper_ci.caliper_runs.saved_runs import spec_name
from caliper_ci.caliper_runs.selection import notes_on, tasks_called
from caliper_ci.changes.fingerprint import digest
from caliper_ci.changes.load_skills import size_notes
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import HEAD, Arm, File, Skill, Suite, Task
from caliper_ci.prepare.git_skills import with_git_skills
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request
from caliper_ci.report.notes import suite_notes
from caliper_ci.report.withheld import withheld_notes
from caliper_ci.runner.assignment import Assignment
from caliper_ci.specs import caliper
from caliper_ci.stages import Plan, PlannedSuite


@dataclass(frozen=True)
class Spec:
    name: str
    path: Path
    plan: Plan
    """It has one suite, with only the chosen tasks. The ablated skills are still in that suite's head."""
    all_task_names: tuple[str, ...]
    """Those of a whole run, in order."""
    ablated: tuple[str, ...]
    """Skills by name, and servers as `mcp:NAME`."""
    customizations: tuple[File, ...] | None
    """The user's own files, if they were asked for."""
    notes: tuple[str, ...]

    @property
    def planned(self) -> PlannedSuite:
        return self.plan.suites[0]

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.planned.suite.tasks

    def assignment(self, task: Task) -> Assignment:
        planned = self.planned
        arm, own_files = Arm(HEAD, planned.engine, self.installed), self.customizations or ()
        # With a trigger, the attempt could stop at the first skill that loads. The figures need them all.
        task = replace(task, trigger=None)
        return Assignment(
            planned.suite, task, arm, planned.fixtures, planned.head, own_files, counts_reads_as_caliper=True
        )

    @property
    def judge_key(self) -> str:
        return digest(self.plan.judge)

    def task_id(self, index: int) -> str:
        """The id of one of the chosen tasks. It is the same as in a whole run."""
        return task_id(self.all_task_names.index(self.tasks[index].name))

    def with_only(self, tasks: Sequence[Task]) -> "Spec":
        planned = replace(self.planned, suite=replace(self.planned.suite, tasks=tuple(tasks)))
        return replace(self, plan=replace(self.plan, suites=(planned,)))

    @property
    def flags(self) -> tuple[str, ...]:
        """The words of the command, after its eval file and tasks, that shaped the attempts."""
        given = {**self.plan.flags, "rehearse": self.plan.rehearse}
        given["user_customizations"] = self.customizations is not None
        words = [word for name in self.ablated for word in ("--ablate", name)]
        for key, value in given.items():
            flag = f"--{key.replace('_', '-')}"
            if value is True:
                words.append(flag)
            elif value is not False:
                words += [flag, str(value)]
        return tuple(words)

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
    # The whole file is planned, since a task's saved id is its place among all.
    plan = with_git_skills(prepare(replace(request, tasks=())), request.remote, Path.cwd())
    [planned] = plan.suites
    suite, skills = planned.suite, planned.head
    chosen = tasks_called(request.tasks, suite)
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
    notes += notes_on(chosen, suite)
    if not request.tasks:
        notes += [problem.cause for problem in plan.impact.skipped]
    whole = Spec(
        name=_name(path, suite, skills),
        path=path.resolve(),
        plan=replace(plan, suites=(planned,)),
        all_task_names=tuple(task.name for task in suite.tasks),
        ablated=ablated,
        customizations=customizations,
        notes=tuple(notes),
    )
    return whole.with_only(chosen)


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
