"""A worker starts its next attempt while the last one is being checked."""

import threading

import pytest

from benchmarks import caliper_eval
from caliper_ci.config import Config
from caliper_ci.model import Arm, Check, CheckKind, Engine, Outcome, Suite, Task
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.session import open_session
from tests.support.results import failing, passing
from tests.support.virtual_time import run_gate

ASSERTED = Check("assert", CheckKind.SCRIPT, ("pass",))
JUDGED = Check("expect", CheckKind.JUDGED, ("JUDGE-PASSES",))
TASKS = [Task(str(number), "", (ASSERTED,)) for number in range(10)]


def most_agents_at_once(gate, seconds):
    starts = [start for start, _, _ in gate.pool.starts]
    return max(sum(now - seconds < start <= now for start in starts) for now in starts)


@pytest.mark.parametrize(("workers", "most_attempts"), [(1, 1), (2, 3), (4, 6)])
def test_slow_checks_add_few_attempts_and_no_agent(workers, most_attempts):
    gate = run_gate(TASKS, lambda task, arm: passing(seconds=10), workers=workers, checking=100)

    assert max(running for _, running, _ in gate.pool.starts) == most_attempts
    assert most_agents_at_once(gate, 10) == workers


def test_quick_checks_keep_no_agent_waiting():
    gate = run_gate(TASKS, lambda task, arm: passing(seconds=10), k=3, workers=4, checking=2)

    assert gate.spend.seconds <= 1.05 * gate.spend.attempts * 10 / 4


def test_a_suspects_pair_waits_for_a_whole_worker():
    def flip(task, arm):
        return failing(seconds=10) if (task, arm) == (0, "head") else passing(seconds=10)

    gate = run_gate(TASKS, flip, workers=4, checking=100)

    first_halves = [
        running for _, running, job in gate.pool.starts if job.draw.is_pair and job.arm == job.draw.arms[0]
    ]
    assert 0 < max(first_halves) <= 4


@pytest.mark.parametrize(("checks", "steps"), [((ASSERTED,), 1), ((ASSERTED, JUDGED), 0)])
def test_an_attempt_keeps_its_worker_for_the_judge(tmp_path, checks, steps):
    engine, task, calls = Engine("claude-code"), Task("t", "say hello", checks), []
    assignment = Assignment(Suite("s", "caliper", (task,), ()), task, Arm("head", engine, ()), (), ())
    environ, stopping = caliper_eval.environment(tmp_path), threading.Event()

    with open_session(
        Config(sandbox="local", allow_unisolated=True),
        [engine],
        engine,
        hidden=[],
        environ=environ,
        stopping=stopping,
        say=print,
    ) as session:
        attempt, _ = run_attempt(session, assignment, lambda: calls.append("aside"))

    assert (attempt.outcome, len(calls)) == (Outcome.PASS, steps)
