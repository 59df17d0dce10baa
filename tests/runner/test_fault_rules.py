"""The rule for whose failure an attempt is, and what the gate makes of it."""

import itertools
from dataclasses import replace

import pytest

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.model import Api, Attempt, Check, CheckKind, Outcome, Role, Task, Transcript, Turn
from caliper_ci.proxy.calls import CallLog, Calls
from caliper_ci.proxy.replies import Failure, Trouble
from caliper_ci.proxy.upstream import find_upstream
from caliper_ci.runner.fault_rules import find_fault, kind_of_error
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec
from tests.support.results import failing, passing, scripted_result, voided
from tests.support.virtual_time import run_gate

UPSTREAM = find_upstream(Api.OPENAI, {"OPENAI_API_KEY": "dummy"})
LIMITED = Failure(Trouble.ERROR, "Slow down.", 429, retry_after=40)
CRASH = voided(FaultKind.CLI, "`claude` exited with 137")


def fault_of(transcript, calls, timed_out_after=None):
    return find_fault(transcript, calls, UPSTREAM, timed_out_after, cut_short=False)


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (429, "Rate limit reached. Try again in 2s, or upgrade at example.com/settings/billing", "throttled"),
        (429, "You exceeded your current quota, please check your plan and billing details.", "spending cap"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "context overflow"),
        (400, "This model's maximum context length is 4096 tokens.", "context overflow"),
        (400, "Output blocked by content filtering policy", "safety filter"),
        (429, "You've hit your session limit · resets 3pm (UTC)", "plan limit"),
        (None, "You've hit your 5-hour limit", "plan limit"),
        (429, "You have hit your rate limit.", "throttled"),
        (429, "Server is temporarily limiting requests (not your usage limit)", "throttled"),
        (None, "Overloaded", "throttled"),
        (500, "Oops", "provider"),
    ],
)
def test_errors_are_told_apart(status, message, kind):
    assert kind_of_error(status, message) == kind


def test_text_with_no_tokens_is_no_answer_unless_a_model_is_known_to_have_spoken():
    said = Transcript(answer="The service is resting.", used_no_tokens=True)

    assert fault_of(said, Calls()).kind is FaultKind.PROVIDER
    assert fault_of(said, Calls(answered=1, answered_without_tokens=1)).kind is FaultKind.PROVIDER
    assert fault_of(said, Calls(answered=1)) is None
    assert fault_of(replace(said, turns=(Turn(Role.TOOL_USE),)), Calls()) is None


def test_a_failure_counts_only_if_the_cli_did_not_get_past_it():
    calls = Calls(answered=2, latest_failure=LIMITED, server_has_answered=True)

    assert fault_of(Transcript(), calls) is None
    assert fault_of(Transcript(subagent_failed=True), calls).kind is FaultKind.THROTTLED
    assert fault_of(Transcript(), replace(calls, ended_in_failure=True)).retry_after == 40


@pytest.mark.parametrize(
    ("calls", "is_a_fault"),
    [(Calls(silence=5), False), (Calls(silence=200), True), (Calls(waited=200), True)],
)
def test_a_timeout_is_the_skills_unless_the_provider_took_the_time(calls, is_a_fault):
    assert (fault_of(Transcript(), calls, timed_out_after=600) is not None) == is_a_fault


def test_time_spent_waiting_out_a_rate_limit_is_counted_apart(monkeypatch):
    now = 100
    monkeypatch.setattr("caliper_ci.proxy.calls.time.monotonic", lambda: now)
    log = CallLog()

    log.fail(log.start(b"{}"), LIMITED)
    now += 40
    call = log.start(b"{}")
    now += 5
    log.succeed(call, tokens=10)

    assert log.so_far().waited == 40


def test_one_call_is_tried_four_times_and_calls_side_by_side_keep_their_retries():
    log = CallLog()

    for body in (b"a", b"b", b"a", b"c", b"a", b"a"):
        assert log.lasting_failure(body) is None
        log.fail(log.start(body), LIMITED)

    assert (log.lasting_failure(b"a"), log.lasting_failure(b"b")) == (LIMITED, None)


def test_the_scheduler_waits_for_as_long_as_the_provider_asks():
    limited = Attempt(Outcome.INFRA_ERROR, fault=Fault(FaultKind.THROTTLED, "429", retry_after=45))
    attempts = itertools.chain([limited], itertools.repeat(passing()))
    task = Task("t", "p", (Check("c", CheckKind.JUDGED, ("c",)),))

    gate = run_gate([task], lambda index, arm: next(attempts), k=1, workers=1)

    assert [start for start, _, _ in gate.pool.starts][:2] == [0, 45]


@pytest.fixture
def run(repo, tmp_path):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: GATED}, {SKILL: skill(shell="echo hi")})
    return lambda outcomes: scripted_result(repo, outcomes, tmp_path / "cache")


def test_a_head_that_brings_the_cli_down_half_the_time_is_a_regression(run):
    result = run({("Greets", "head"): [CRASH, passing()]})

    [task] = result.suites[0].tasks
    assert (result.exit_code, task.status, task.diagnosis.cause) == (3, "regressed", "unfinished")


def test_crashes_on_both_arms_are_not_measured_and_not_cached(run):
    assert run(lambda name, arm: CRASH).exit_code == 2
    assert run({}).saved_attempts == 0


def test_a_crash_on_the_base_alone_is_no_regression(run):
    assert run({("Greets", "base"): [CRASH, passing()]}).exit_code == 0


def test_a_crash_is_blamed_only_beside_a_base_that_ran_with_it(run, repo):
    run({})
    repo.commit({SKILL: skill(shell="echo again")})

    assert run(lambda name, arm: CRASH).exit_code == 2


def test_a_judges_fault_costs_no_further_run_of_the_agent(run):
    ungraded = replace(voided(FaultKind.JUDGE), outcome=Outcome.JUDGE_ERROR)

    result = run({("Greets", "head"): [ungraded]})

    assert (result.exit_code, result.attempts) == (2, 2)


def test_stored_attempts_in_which_no_model_answered_are_run_again(run):
    run(lambda name, arm: failing(usage=None, cost=0.0))

    assert run({}).saved_attempts == 0
