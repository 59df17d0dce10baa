"""Which draw a suite wants next, and how much. No choice here can raise the rate of false alarms."""

from collections.abc import Callable
from typing import NamedTuple

from caliper_ci.gate.draws import Draw, Slot
from caliper_ci.gate.evidence import Evidence
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.model import BASE, HEAD

LOOKS = 3
"""The attempts that a task gets before it may rest. After them, its head never runs alone."""
WORTH_A_PAIR = 10.0
"""A story that fits this much better than "unchanged" brings the base in sooner."""
ODDS_WORTH_A_PAIR = 5.0
"""So do these odds. One failed check among several has less, and a second head is enough to clear it."""
CLEARED = 0.045
"""A task rests while its suspicion is under this. A lower value buys power with attempts."""
DISCOUNT_WHILE_RUNNING = 0.6
MOST_ATTEMPTS_A_TASK = 100
MOST_TASKS_TO_BLAME = 3
BASES_FOR_A_GAIN = 3
FAILURES_TO_GO_BEFORE_A_FLOOR = 2

# The urgency of a suspect is its suspicion. All else has its place on the same scale.
FIRST_OF_A_SKILL = float("inf")
REQUIRED = 1e300
FIRST_LOOK = 1.46  # the suspicion of a task that has not run
FIRST_PAIR = 2.0  # above that of one lost check among several, which costs more to follow up in pairs
COST = 0.5
GAIN_TO_CONFIRM = 0.4
LATER_ROUND = 0.3  # divided by the round's number
DELTA_IN_A_RED_RUN = 0.25
GAIN_TO_SHOW = 0.1
FURTHER_CULPRIT = 0.1

PAIR, HEAD_ALONE, BASE_ALONE = (BASE, HEAD), (HEAD,), (BASE,)


class Wish(NamedTuple):
    urgency: float
    task: int
    make_draw: Callable[[SuiteGate, int], Draw]


def most_urgent(suite: SuiteGate) -> Wish | None:
    rules = suite.rules
    wishes = [_wish_for_slot(suite, suite.slots[0])] if suite.slots else []
    if rules.follows_outcomes:
        wishes += _in_a_red_run(suite) if suite.losses.decided else _most_suspect(suite)
        if rules.in_pairs:
            wishes += _costs_to_confirm(suite) + _gains_to_confirm(suite)
        else:
            wishes += _gain_to_show(suite)
    return max(wishes, key=lambda wish: wish.urgency, default=None)


def suspicion(suite: SuiteGate, evidence: Evidence, task: int) -> float:
    """The task's odds for each attempt spent on it, so that one which stays ambiguous gives way to others."""
    log = suite.logs[task]
    return (evidence.tasks[task].stories.odds + evidence.slipped_odds_a_task) / (1 + log.heads + log.bases)


def is_suspect(suite: SuiteGate, evidence: Evidence, task: int) -> bool:
    """Whether the task has run, and is not cleared yet."""
    log = suite.logs[task]
    if not 0 < log.heads + log.bases < MOST_ATTEMPTS_A_TASK + 2 * log.slots:
        return False
    if suite.rules.in_pairs and not evidence.tasks[task].head_fails_more:
        return False
    return suspicion(suite, evidence, task) >= CLEARED


def _wish_for_slot(suite: SuiteGate, slot: Slot) -> Wish:
    if suite.rules.comes_first and not suite.launched:
        urgency = FIRST_OF_A_SKILL
    elif slot.is_required:
        urgency = REQUIRED
    elif slot.round > 0:
        urgency = LATER_ROUND / slot.round
    elif suite.losses.decided:
        urgency = FIRST_LOOK
    else:
        first_look = FIRST_PAIR if suite.rules.in_pairs else FIRST_LOOK
        urgency = first_look + suite.losses.slipped_odds_a_task
    return Wish(urgency, slot.task, fill_slot)


def _most_suspect(suite: SuiteGate) -> list[Wish]:
    losses, in_pairs = suite.losses, suite.rules.in_pairs
    # Otherwise a bad first round would spend what the later ones need, and be all that a floor is judged on.
    failures_needed = FAILURES_TO_GO_BEFORE_A_FLOOR if suite.rules.has_floor and suite.slots else 0
    best, highest = None, 0.0
    for task, log in suite.started.items():
        urgency = suspicion(suite, losses, task) * DISCOUNT_WHILE_RUNNING**log.running
        if urgency <= highest or log.given_up or not log.heads:
            continue
        if failures_needed and losses.tasks[task].unexplained_failures < failures_needed:
            continue
        lacks_looks = not in_pairs and (log.heads + log.bases < LOOKS or not log.bases)
        if lacks_looks or (urgency >= CLEARED and _needs_another_pair(suite, losses, task)):
            best, highest = task, urgency
    return [] if best is None else [Wish(highest, best, _look_again)]


def _needs_another_pair(suite: SuiteGate, evidence: Evidence, task: int) -> bool:
    """While pairs of the task are under way, another is started only if they cannot settle the matter."""
    if not is_suspect(suite, evidence, task):
        return False
    running = suite.logs[task].running
    return running == 0 or (looks_harmed(evidence, task) and running < evidence.losses_to_convict(task))


def looks_harmed(evidence: Evidence, task: int) -> bool:
    return max(evidence.tasks[task].stories.best_ratio, evidence.slipped_ratio) >= WORTH_A_PAIR


def _in_a_red_run(suite: SuiteGate) -> list[Wish]:
    """What is left is to find a task to blame, give each task a delta, and name others that plainly broke."""
    losses, wishes = suite.losses, []
    blamed = sum(task.purse.convinced for task in losses.tasks)
    for task, log in suite.started.items():
        own = losses.tasks[task]
        if log.given_up or not log.heads or own.purse.convinced:
            continue
        if own.stories.best_ratio >= WORTH_A_PAIR and _needs_another_pair(suite, losses, task):
            if not blamed:
                wishes.append(Wish(own.stories.odds, task, _fresh_pair))
            elif blamed < MOST_TASKS_TO_BLAME and own.unexplained_failures:
                # The one that is nearest goes first, so that a short budget names one and not none.
                nearness = 1 + 1 / (1 + losses.losses_to_convict(task))
                wishes.append(Wish(FURTHER_CULPRIT * nearness, task, _fresh_pair))
        if not log.bases and not suite.rules.in_pairs:
            make_draw = _fresh_pair if own.head_fails_more else base_alone
            wishes.append(Wish(DELTA_IN_A_RED_RUN, task, make_draw))
    return wishes


def _gain_to_show(suite: SuiteGate) -> list[Wish]:
    for task, log in suite.started.items():
        has_few_bases = 0 < log.bases < BASES_FOR_A_GAIN and not (log.running or log.given_up)
        if has_few_bases and suite.losses.tasks[task].stories.looks_improved:
            return [Wish(GAIN_TO_SHOW, task, base_alone)]
    return []


def _costs_to_confirm(suite: SuiteGate) -> list[Wish]:
    # Any saving counts for `lift`, so noise makes a suspect half of the time. Its rounds matter more.
    urgency = CLEARED if suite.rules.proves_lift else COST
    suspects = [trend.suspect for trend in suite.trends.values() if trend.can_be_confirmed]
    return [
        Wish(urgency, task, _fresh_pair)
        for task in suspects
        if task is not None and not (suite.logs[task].running or suite.logs[task].given_up)
    ]


def _gains_to_confirm(suite: SuiteGate) -> list[Wish]:
    gains = suite.gains
    if gains is None or (suite.rules.proves_lift and gains.decided):
        return []
    suspects = [
        task
        for task, log in suite.started.items()
        if not (log.given_up or (gains.decided and gains.tasks[task].purse.convinced))
        and _needs_another_pair(suite, gains, task)
    ]
    if not suspects:
        return []
    task = max(suspects, key=lambda task: suspicion(suite, gains, task))
    return [Wish(min(suspicion(suite, gains, task), GAIN_TO_CONFIRM), task, _fresh_pair)]


def fill_slot(suite: SuiteGate, task: int) -> Draw:
    slot, log, rules = suite.slots[0], suite.logs[task], suite.rules
    controls = rules.controls if log.task.checks else ()
    if not rules.compared:
        return Draw(task, (*controls, HEAD), slot)
    is_decided = suite.losses.decided
    must_be_fresh = log.needs_fresh_base or (not is_decided and looks_harmed(suite.losses, task))
    if log.stand_ins and not must_be_fresh:
        return Draw(task, (*controls, *PAIR), slot, log.stand_ins[-1])
    is_routine = log.heads > 0 and not slot.is_required
    wants_delta = not log.bases and (is_routine or slot.is_edited or is_decided)
    if rules.in_pairs or must_be_fresh or wants_delta:
        return Draw(task, (*controls, *PAIR), slot)
    return Draw(task, HEAD_ALONE, slot)


def _look_again(suite: SuiteGate, task: int) -> Draw:
    """A task that looks fine gets a second head, and only then a base, which is there for the delta alone."""
    log, losses = suite.logs[task], suite.losses
    has_had_its_looks = suite.rules.in_pairs or log.heads + log.bases >= LOOKS
    is_a_lead = losses.tasks[task].stories.odds >= ODDS_WORTH_A_PAIR or looks_harmed(losses, task)
    if has_had_its_looks or is_a_lead or log.needs_fresh_base:
        return Draw(task, PAIR)
    return Draw(task, HEAD_ALONE) if log.heads < LOOKS - 1 else base_alone(suite, task)


def _fresh_pair(suite: SuiteGate, task: int) -> Draw:
    return Draw(task, PAIR)


def base_alone(suite: SuiteGate, task: int) -> Draw:
    log = suite.logs[task]
    if log.needs_fresh_base:
        return Draw(task, PAIR)
    return Draw(task, BASE_ALONE, cached_base=log.stand_ins[-1] if log.stand_ins else None)
