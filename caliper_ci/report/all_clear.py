"""The headline of a run that missed no threshold. It gets a tick only if the change was really tested."""

from typing import NamedTuple

from caliper_ci.model import Baseline
from caliper_ci.report.numbers import percent, plural
from caliper_ci.report.power import TOO_FLAKY, budget_that_would_do, chance_to_catch, is_weak
from caliper_ci.report.rates import has_the_same_tasks
from caliper_ci.results.result import Result, Status, SuiteResult, TaskResult
from caliper_ci.text.shorten import listed

MAX_NAMES = 3
PASSED = "✅"
NOTHING_TO_FIX = "There is nothing to fix."
NEED_THE_FILES = "Add a task that needs them, or review this change by eye."
FIT_THE_PROMPTS = "Add a task whose prompt should load the skill, or make its description fit the prompts."


class Headline(NamedTuple):
    symbol: str
    sentence: str
    next_step: str = ""


def all_clear(result: Result) -> Headline:
    suites = [suite for suite in result.suites if suite.tasks]
    if any(suite.judge_unproven for suite in suites):
        sentence = "Not tested: the judge has not shown that it can fail a wrong answer"
        return Headline("⚪", sentence, "Choose a stronger `judge-model`.")
    compared = [suite for suite in suites if suite.baseline.is_run]
    if not compared:
        return _head_alone(suites)
    if len(compared) == 1 and compared[0].baseline is Baseline.WITHOUT_SKILL and compared[0].base:
        return _new_skill(compared[0])
    if result.unread_files and not result.read_files and not any(suite.base_model for suite in compared):
        return Headline("⚪", "Not tested: no attempt read the changed files", NEED_THE_FILES)
    tasks = [task for suite in compared for task in suite.tasks]
    tallies = [arm for task in tasks for arm in (task.base, task.head) if arm]
    if not any(arm.passed or arm.incomplete or (arm.checks and arm.checks.passed) for arm in tallies):
        next_step = "A check that fails on the base too cannot show a regression. Fix the tasks or the skill."
        return Headline("⚪", "Not tested: every check fails on both arms", next_step)
    if {suite.skill for suite in compared} <= set(result.never_loaded):
        sentence = f"Not tested: no attempt loaded {listed(result.never_loaded, MAX_NAMES)}"
        return Headline("⚪", sentence, FIT_THE_PROMPTS)
    if weak := too_little_to_tell(result):
        return weak
    sentences = [_what_was_compared(compared)]
    if chance := chance_to_catch(result.suites):
        sentences.append(f"This run would have caught {chance}.")
    return Headline(PASSED, _no_regression(result, tasks), " ".join([*sentences, NOTHING_TO_FIX]))


def too_little_to_tell(result: Result) -> Headline | None:
    suites = [suite for suite in result.suites if not suite.accepted]
    weak = [suite for suite in suites if is_weak(suite)]
    if not weak:
        return None
    chance = f"No regression was confirmed, but this run would have caught {chance_to_catch(suites)}."
    if budget := budget_that_would_do([suite.needed_budget for suite in weak]):
        next_step = "Raise the budget in the base's config or in the workflow, or review this change by eye."
        return Headline("⚪", f"Measured too little to tell: it would take {budget}", f"{chance} {next_step}")
    return Headline("⚪", "Measured too little to tell, whatever the budget", f"{chance} {TOO_FLAKY}")


def new_models(result: Result) -> str:
    """The models that the change moves to, or nothing."""
    return ", ".join(dict.fromkeys(suite.model for suite in result.suites if suite.base_model))


def _head_alone(suites: list[SuiteResult]) -> Headline:
    why = "No baseline" if any(s.baseline is Baseline.BROKEN for s in suites) else "Nothing to compare"
    worst_first = sorted(suites, key=lambda suite: suite.head.success or 0)
    scores = [f"{percent(suite.head.success)} on {suite.skill}" for suite in worst_first]
    failing = sum(task.head.passed < task.head.usable for suite in suites for task in suite.tasks)
    next_step = NOTHING_TO_FIX
    if failing:
        next_step = (
            f"Look at the {plural(failing, 'task')} that did not always pass. No threshold was missed."
        )
    return Headline("⚪", f"{why}: the head scores {listed(scores, MAX_NAMES)}", next_step)


def _new_skill(suite: SuiteResult) -> Headline:
    assert suite.base
    sentence = f"The new skill {suite.skill} scores {percent(suite.head.success)}"
    if suite.delta is None:
        sentence += ", with too few attempts without it to compare"
    else:
        sentence += f", against {percent(suite.base.success)} without it"
        if not has_the_same_tasks(suite):
            sentence += f" on {suite.base.tasks} of its {suite.head.tasks} tasks"
    if (suite.delta or 0) > 0:
        ran = f"Ran {plural(sum(task.size for task in suite.tasks), 'task')} with the skill and without it."
        return Headline(PASSED, sentence, f"{ran} {NOTHING_TO_FIX}")
    return Headline("⚪", sentence, "To see whether it helps, run `caliper-ci lift` on its folder.")


def _what_was_compared(suites: list[SuiteResult]) -> str:
    names = list(dict.fromkeys(suite.skill for suite in suites))
    skills = listed(names) if len(names) <= MAX_NAMES else plural(len(names), "skill")
    if old_models := dict.fromkeys(suite.base_model for suite in suites if suite.base_model):
        return f"Ran the evals of {skills} on the new model and on {', '.join(old_models)}."
    return f"Ran the evals of {skills} on this change and on the base."


def _fails_with_no_base(task: TaskResult) -> bool:
    return task.base is None and task.status is Status.UNCONFIRMED


def _no_regression(result: Result, compared: list[TaskResult]) -> str:
    measured = sum(task.size for task in compared if task.status is not Status.UNMEASURED)
    total = sum(suite.total_tasks for suite in result.suites if suite.baseline.is_run)
    scope = plural(total, "task") if measured == total else f"the {measured} of {total} tasks measured"
    if models := new_models(result):
        scope += f" on {models}"
    if improved := result.count_unaccepted(Status.IMPROVED):
        scope += f", and {improved} improved"
    if any((task.delta or 0) < 0 or _fails_with_no_base(task) for task in compared):
        return f"No confirmed regression in {scope}"
    return f"No regression in {scope}"
