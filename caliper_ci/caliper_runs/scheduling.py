"""Works through a fixed list of attempts on the scheduler, which backs off and stops as in any run."""

import random
from collections.abc import Callable, Sequence

from caliper_ci.caliper_runs.recorder import Recorder
from caliper_ci.faults import Fault
from caliper_ci.gate.draws import Slot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import TRIES_PER_SLOT, Rules, SuiteGate
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.model import Attempt
from caliper_ci.runner.pools import Job, StepAside, ThreadPool

MakeAttempt = Callable[[int, int, StepAside], Attempt]
"""It is given a task's index, and the attempt's number from 1."""


def schedule(
    wanted: Sequence[tuple[int, int]], make: MakeAttempt, recorder: Recorder, *, fail_fast: int = 0
) -> Fault | Exception | None:
    """Calls `make` on each pair in `wanted`. Returns what stopped the run, if anything did."""

    def run(job: Job, step_aside: StepAside) -> Attempt:
        assert job.draw.slot
        return make(job.draw.task, job.draw.slot.round + 1, step_aside)

    # Each slot is on its last try: Caliper records an unusable attempt, and does not repeat it.
    slots = [Slot(index, number - 1, tries=TRIES_PER_SLOT - 1) for index, number in wanted]
    suite = SuiteGate(recorder.spec.tasks, slots, Rules(compared=False, fail_fast=fail_fast))
    recorder.world.progress.expect(len(slots))
    scheduler = Scheduler(
        Gate([suite], random.Random(0)),
        ThreadPool(run),
        workers=recorder.spec.plan.config.workers,
        stopping=recorder.session.stopping,
        on_attempt=lambda job, attempt: recorder.show(job.draw.task, attempt),
    )
    return scheduler.run().stopped_by
