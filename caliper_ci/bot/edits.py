"""A pull request's new title or description, which starts a run because a new base is the same event.

That run's job takes the place of the last one as the required check, and would count as passed if it were
skipped. So it waits for the last one and ends as that did. It measures nothing, and posts nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from caliper_ci.bot import publish
from caliper_ci.bot.bot import Bot, Target
from caliper_ci.bot.step import Checkout, Step
from caliper_ci.bot.thread import Thread
from caliper_ci.errors import CannotMeasure, ExitCode, Problem
from caliper_ci.github.pulls import PullRequest
from caliper_ci.github.runs import Run, conclusion_of_same_job, earlier_runs
from caliper_ci.jobs.job import Job
from caliper_ci.results.result import Result, Verdict
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.exit_code import Hold

POLL_SECONDS = 30
MAX_QUEUED_SECONDS = 15 * 60
"""The run that is waited for may itself be waiting for the runner that this job holds."""
RED_CONCLUSIONS = ("failure", "cancelled", "timed_out", "startup_failure")
ONLY_AN_EDIT = "A new title or description measures nothing."
RUN_AGAIN = "To measure, choose Re-run all jobs on this run."


def is_text_edit(step: Step, event: dict[str, Any]) -> bool:
    """Whoever re-runs such a run is asking for a measurement."""
    is_first_attempt = step.environ.get("GITHUB_RUN_ATTEMPT", "1") == "1"
    has_new_base = "base" in (event.get("changes") or {})
    return event.get("action") == "edited" and not has_new_base and is_first_attempt


def repeat_verdict(
    bot: Bot, pull: PullRequest, make_job: Callable[[Checkout], Job], *, lacks_a_key: bool
) -> Result:
    # Of a sharded run, only the last job gives a verdict.
    conclusion = None if bot.step.is_partial else _wait_for_last_job(bot)
    thread, out = bot.thread(pull.number, pull.base_branch), publish.open_out_folder(bot.step)
    state = thread.state
    # With no key the job ends as its plan does, whatever a maintainer's command has found since.
    has_verdict = state.is_about(pull) and state.verdict is not Verdict.HELD and not lacks_a_key

    if has_verdict and state.result:
        note = f"{ONLY_AN_EDIT} This is the verdict in the comment."
        result = replace(_with_nothing_spent(state.result), notes=(note, *state.result.notes))
    elif has_verdict:  # its result was too large for the comment to keep
        hold = Hold(f"{ONLY_AN_EDIT} The verdict in the comment stands.")
        result = replace(_plan(bot, thread, make_job, hold, out), exit_code=state.exit_code)
    elif conclusion == "success":
        result = _plan(bot, thread, make_job, Hold(f"{ONLY_AN_EDIT} This job's last pass stands."), out)
    else:
        why = f"{ONLY_AN_EDIT} This commit has no verdict against this base. {RUN_AGAIN}"
        result = _plan(bot, thread, make_job, Hold(why, blocks=True), out)

    if result.exit_code is ExitCode.OK and conclusion in RED_CONCLUSIONS:
        raise CannotMeasure(Problem(f"{ONLY_AN_EDIT} This job's last run did not pass.", RUN_AGAIN))
    return bot.report(Target(), result, out)


def _wait_for_last_job(bot: Bot) -> str | None:
    """How this job ended the last time that it ran on this commit, if that can be known."""
    step, queued_seconds = bot.step, 0
    runs: list[Run] = []
    with bot.tolerating("A run that is under way could not be waited for."):
        runs = earlier_runs(step.api, step.run_id)
    while unfinished := [run for run in runs if run.status != "completed"]:
        if all(run.status != "in_progress" for run in unfinished):
            queued_seconds += POLL_SECONDS
        if queued_seconds > MAX_QUEUED_SECONDS:
            cause = f"{ONLY_AN_EDIT} The run that will measure this commit has not started."
            raise CannotMeasure(Problem(cause, RUN_AGAIN))
        bot.emit(f"Only the title or description changed. Waiting for run {unfinished[0].id} to end.")
        step.api.sleep(POLL_SECONDS)
        runs = earlier_runs(step.api, step.run_id)
    if not runs:
        return None
    last = max(runs, key=lambda run: (run.started, run.id))
    return conclusion_of_same_job(step.api, last, step.run_id, step.environ.get("RUNNER_NAME", ""))


def _plan(
    bot: Bot, thread: Thread, make_job: Callable[[Checkout], Job], hold: Hold, out: OutFolder
) -> Result:
    """Whatever needs no attempt is worked out again, such as that no skill changed."""
    job = bot.job_for(Target(thread=thread), make_job)
    return bot.run(replace(job, hold=job.hold or hold), out)


def _with_nothing_spent(result: Result) -> Result:
    return replace(result, attempts=0, cost=None, tokens=None, seconds=0, saved_attempts=0, saved_cost=None)
