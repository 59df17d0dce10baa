"""`draft --calibrate`: keeps the parts of a draft that tell an agent with the skill from one without."""

from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.gate.budget import USUAL_DOLLARS_AN_ATTEMPT
from caliper_ci.grading.judge import Trial
from caliper_ci.jobs.save_reports import save_reports
from caliper_ci.measure.drafting.question import QUERIES, TASKS
from caliper_ci.measure.gates import budget_for
from caliper_ci.measure.measure import CacheUse, measure
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import BASE, HEAD
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request
from caliper_ci.report.escape import one_line
from caliper_ci.report.footer import footer
from caliper_ci.report.numbers import dollars, plural
from caliper_ci.report.problems import JUDGE_DOUBTS
from caliper_ci.specs.drafts import EVALS_FILE, Draft, DraftedTask
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.counts import check_passes
from caliper_ci.verdict.lift_figures import SampledTask, sampled_tasks

QUOTED_CHARACTERS = 80


def cost_of_calibrating(config: Config, *, rehearse: bool) -> str:
    attempts = min(config.k * len(config.model) * 2 * (TASKS + QUERIES), config.max_attempts)
    start = f"Calibrating takes up to {plural(attempts, 'attempt')} after the draft"
    if rehearse:
        return f"{start}."
    price = USUAL_DOLLARS_AN_ATTEMPT
    guess = f"{dollars(attempts * price)} at a guessed {dollars(price)} each"
    return f"{start}: {guess}. It stops at {dollars(config.max_cost)}; `--k 1` takes the fewest."


def run_draft(
    request: Request, dollars_spent: float, out: OutFolder, world: OutsideWorld
) -> Sequence[SampledTask]:
    """Raises an ExpectedError if the run failed, since its counts would drop good checks."""
    plan = prepare(request)
    plan = replace(plan, budget_left=budget_for(plan).less(dollars=dollars_spent))
    measurement = measure(plan, CacheUse(), out, world)
    if measurement.stopped_by:
        raise measurement.stopped_by
    result = conclude(measurement)
    save_reports(out, result)
    if result.problems:
        raise CannotMeasure(*result.problems)
    if any(suite.judge_unproven for suite in result.suites):
        raise CannotMeasure(JUDGE_DOUBTS[Trial.UNDECIDED])
    world.progress.say(f"{footer(result)}. The transcripts are in {out.path}.")
    return sampled_tasks(measurement.suites)


def calibrated(draft: Draft, sampled: Sequence[SampledTask]) -> tuple[Draft, list[str]]:
    """Returns what stays, and a remark on each part that does not, or that is in doubt.

    With several agents, what tells on any of them stays. So does what got no attempt.
    """
    remarks: list[str] = []
    graded = [entry for entry in sampled if entry.spec.endswith(EVALS_FILE)]
    probes = [entry for entry in sampled if not entry.spec.endswith(EVALS_FILE)]
    tasks = [
        _with_telling_checks(task, [entry for entry in graded if entry.task.id == str(number)], remarks)
        for number, task in enumerate(draft.tasks, 1)
    ]
    should_load = []
    for query, should in draft.queries:
        passes = [a.passed for entry in probes if entry.task.prompt == query for a in entry.attempts(HEAD)]
        if not passes:
            remarks.append(f"Kept, but not measured: the request {_quoted(query)}")
        elif should and not any(passes):
            remarks.append(f"Dropped, as it never loaded the skill: the request {_quoted(query)}")
            continue
        elif not should and not any(passes):
            # No skill means no load, so all that a near miss can show is whether the description is too wide.
            fix = "Narrow the description, or remove it"
            remarks.append(f"Kept, but it loaded the skill: the near miss {_quoted(query)}. {fix}.")
        if should:
            should_load.append(query)
    kept = tuple(task for task in tasks if task.expectations)
    return replace(draft, tasks=kept, should_load=tuple(should_load)), remarks


def _with_telling_checks(task: DraftedTask, runs: Sequence[SampledTask], remarks: list[str]) -> DraftedTask:
    if not runs:
        remarks.append(f"Kept, but not measured: the task {_quoted(task.prompt)}")
        return task
    kept = []
    for index, expectation in enumerate(task.expectations):
        counts = [[check_passes(run.attempts(arm), index) for arm in (HEAD, BASE)] for run in runs]
        if any(with_it > without for with_it, without in counts):
            kept.append(expectation)
            continue
        with_it, without = map(sum, zip(*counts, strict=True))
        total = sum(len(run.rounds) for run in runs)
        passed = f"{with_it}/{total} with the skill and {without}/{total} without"
        remarks.append(f"Dropped, as it passed {passed}: the check {_quoted(expectation)}")
    if not kept:
        remarks.append(f"Dropped, as it has no check left: the task {_quoted(task.prompt)}")
    return replace(task, expectations=tuple(kept))


def _quoted(text: str) -> str:
    return f"“{one_line(text, QUOTED_CHARACTERS)}”"
