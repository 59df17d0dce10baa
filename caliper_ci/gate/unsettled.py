"""Bad news that a run ended on, before it was confirmed or cleared."""

from caliper_ci.gate.choosing import LOOKS, is_suspect, looks_harmed, most_urgent, suspicion
from caliper_ci.gate.evidence import CONVINCING, Evidence
from caliper_ci.gate.suite_gate import TRIES_PER_TASK, SuiteGate
from caliper_ci.model import BASE, HEAD

NEARLY_CONVINCED = CONVINCING / 2  # about four straight losses
STEADY_RATE = 0.7
FAILURES_BESIDE_A_FLAKY_BASE = 5


def open_suspects(suite: SuiteGate) -> list[int]:
    """Tasks that plainly look worse, though no regression is confirmed."""
    losses = suite.losses
    if not suite.rules.compared or losses.flagged:
        return []
    suspects = [task for task in suite.started if is_suspect(suite, losses, task)]
    too_many = LOOKS if _base_is_steady(losses) else FAILURES_BESIDE_A_FLAKY_BASE
    plain = [
        task
        for task in suspects
        if losses.tasks[task].unexplained_failures >= too_many or _was_lost_to_faults(suite, task)
    ]
    if plain or not suspects or not NEARLY_CONVINCED <= losses.pot.purse.value < CONVINCING:
        return plain
    if losses is not max(losses.pot.suites, key=lambda each: each.odds):
        return []
    return [max(suspects, key=lambda task: suspicion(suite, losses, task))]


def _was_lost_to_faults(suite: SuiteGate, task: int) -> bool:
    return suite.logs[task].tries_in_vain >= TRIES_PER_TASK and suite.losses.tasks[task].head_fails_more


def _base_is_steady(losses: Evidence) -> bool:
    """Among many checks that pass half of the time, some will fail three times running by chance."""
    counts = [record.base for task in losses.tasks for record in task.records]
    return sum(count.passes for count in counts) >= STEADY_RATE * sum(map(sum, counts))


def head_has_only_failed(suite: SuiteGate) -> bool:
    """Whether the run ended, with work left, on a head that never passed and a base that is no excuse."""
    if not suite.rules.compared or suite.rules.proves_lift or suite.losses.flagged:
        return False
    heads = [attempt for log in suite.started.values() for attempt in log.attempts(HEAD)]
    if not heads or any(head.is_flawless for head in heads) or most_urgent(suite) is None:
        return False
    if len(heads) == 1 and _another_head_has_passed(suite.losses):  # among many skills, one fails by chance
        return False
    bases = [attempt for log in suite.started.values() for attempt in log.attempts(BASE)]
    if any(head.checks_passed for head in heads):
        # Where tasks have many checks, few attempts pass them all on either arm.
        return len(heads) >= LOOKS and all(base.is_flawless for base in bases)
    return not bases or any(base.passed or base.checks_passed for base in bases)


def _another_head_has_passed(losses: Evidence) -> bool:
    others = (task for each in losses.pot.suites if each is not losses for task in each.tasks)
    return any(record.head.passes for task in others for record in task.records)


def has_strong_suspect(suite: SuiteGate, evidence: Evidence | None) -> bool:
    """Whether a task that looks worse, or by the evidence for gains better, is still to be settled."""
    if evidence is None or evidence.flagged:
        return False
    return any(is_suspect(suite, evidence, task) and looks_harmed(evidence, task) for task in suite.started)
