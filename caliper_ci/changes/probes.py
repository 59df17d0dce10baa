"""Tasks that test triggering, made from a suite's own prompts."""

from dataclasses import replace

from caliper_ci.model import Suite, Task
from caliper_ci.specs.stated_triggers import should_load

PROBES_PER_SUITE = 3
PROBE_PREFIX = "Loads for: "


def with_probes(suite: Suite) -> Suite:
    """Tasks that name their skill cannot notice a description that stopped working."""
    named = [task for task in suite.tasks if task.names is not None]
    step = max(1, len(named) // PROBES_PER_SUITE)
    probes = [_probe(suite, task) for task in named[::step][:PROBES_PER_SUITE]]
    return replace(suite, tasks=(*suite.tasks, *probes))


def as_probes(suite: Suite) -> Suite:
    """A neighbour's new description can only take prompts away, so nothing needs grading."""
    return replace(suite, tasks=tuple(_probe(suite, task) for task in suite.tasks))


def _probe(suite: Suite, task: Task) -> Task:
    if task.is_probe:
        return task
    return replace(
        task,
        name=PROBE_PREFIX + task.name,
        id="",
        checks=(),
        names=None,
        trigger=task.trigger or should_load(suite.skills[0], True),
        derived=True,
        made_from=task,
    )
