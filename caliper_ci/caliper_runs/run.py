"""One spec on its own, as `caliper run` runs it: k attempts of each task, and no gate."""

import tempfile
from functools import partial

from caliper_ci.agents.caveats import caveats
from caliper_ci.caliper_runs.keeper import Keeper, not_kept
from caliper_ci.caliper_runs.kept_attempts import KeptAttempts
from caliper_ci.caliper_runs.recorder import FinishedRun, Places, Recorder
from caliper_ci.caliper_runs.regradable import could_be_regraded
from caliper_ci.caliper_runs.saved_runs import Spool
from caliper_ci.caliper_runs.scheduling import schedule
from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.measure.measure import open_session_for, refuse_what_cannot_run
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import Attempt
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.pools import StepAside

REGRADE_HINT = (
    "hint: Only checks changed since the last run. --regrade would grade its attempts, with no agent."
)


def run_spec(spec: Spec, places: Places, world: OutsideWorld, *, keeps: bool = True) -> FinishedRun:
    """Runs the spec and saves its results. If it `keeps` its attempts, they can be regraded."""
    plan, store = spec.plan, KeptAttempts(places.folder, spec.path)
    refuse_what_cannot_run(plan, world.environ)
    if could_be_regraded(spec, store):
        world.progress.say(REGRADE_HINT)
    with (
        tempfile.TemporaryFile() as spool_file,
        open_session_for(plan, [places.folder, store.folder], world) as session,
        world.cancellation.deferred(),
    ):
        for note in (*session.notes, *caveats(spec.planned.engine)):
            world.progress.say(f"note: {note}")
        recorder = Recorder(spec, session, Spool(spool_file), world)
        keeper = Keeper(spec, store)

        def attempt(index: int, number: int, step_aside: StepAside) -> Attempt:
            throttled = recorder.records[index].get(number)  # if so, the scheduler is running it again
            retries = throttled.retries + 1 if throttled else 0
            on_kept = partial(keeper.add_work, index, number) if keeps else None
            made, transcript = run_attempt(session, spec.assignment(spec.tasks[index]), step_aside, on_kept)
            if keeps:
                keeper.add_attempt(index, number, made, transcript, retries)
            return recorder.add(index, number, made, transcript, retries)

        wanted = [(index, round + 1) for round in range(plan.config.k) for index in range(len(spec.tasks))]
        cause = schedule(wanted, attempt, recorder, fail_fast=plan.config.fail_fast)
        if keeps:
            keeper.save(session.sandbox.isolation)
        if keeper.error:
            world.progress.say(f"note: {not_kept(store, keeper.error)}")
        return recorder.finish(cause, places)
