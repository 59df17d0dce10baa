"""Makes probes from a suite's own prompts. A probe is a task that checks only which skills load."""

from dataclasses import replace

from caliper_ci.model import Suite, Task, Trigger

PROBES_PER_SUITE = 3
PROBE_PREFIX = "Loads for: "


def with_probes(suite: Suite) -> Suite:
    """Adds a few probes, since a task that names its skill cannot notice a description that broke."""
    named = [task for task in suite.tasks if task.names is not None]
    step = max(1, len(named) // PROBES_PER_SUITE)
    probes = [_probe(suite, task) for task in named[::step][:PROBES_PER_SUITE]]
    return replace(suite, tasks=(*suite.tasks, *(probe for probe in probes if probe not in suite.tasks)))


def as_probes(suite: Suite) -> Suite:
    """Turns every task into a probe. That is enough where a change can only affect which skill loads."""
    return replace(suite, tasks=tuple(_probe(suite, task) for task in suite.tasks))


def _probe(suite: Suite, task: Task) -> Task:
    return task if task.is_probe else probe_for(task, suite.skills[0])


def probe_for(task: Task, skill: str) -> Task:
    """A probe of ours for whether the task's prompt loads the skill, or what its trigger asks for."""
    return replace(
        task,
        name=PROBE_PREFIX + task.name,
        id="",
        checks=(),
        lost_checks=(),
        names=None,
        trigger=task.trigger or Trigger(required=frozenset({skill}), forbidden=frozenset()),
        derived=True,
        made_from=task,
    )
