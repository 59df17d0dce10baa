"""The budget through the whole product: the real agent, the key proxy's meter, and the comment."""

import contextlib

import pytest

from tests.support.paid_model import PaidModel, each_attempt_costs, each_call_costs
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task

TASKS = spec(*(task(name, script="open('done')") for name in "ABCDEF"))


@pytest.fixture
def paying(repo, env, model):
    repo.change(
        {SKILL: skill(shell="touch done"), SPEC: TASKS, CONFIG: GATED}, {SKILL: skill(shell="touch done x")}
    )
    with contextlib.ExitStack() as stack:

        def start(usage_of):
            paid = stack.enter_context(PaidModel(usage_of))
            env.update(paid.environment(env))
            return paid

        yield start


def test_sixteen_workers_keep_to_two_dollars_and_say_that_it_is_too_little(paying, diff):
    paying(each_attempt_costs(0.45))

    run = diff("--workers", 16, "--max-cost", 2)

    assert (run.code, run.result["attempts"], round(run.result["cost"], 2)) == (0, 4, 1.8)
    assert "### ⚪ Measured too little to tell: it would take `max_cost: " in run.comment


def test_an_attempt_that_runs_past_the_budget_is_void_and_the_run_is_not_green(paying, diff):
    paying(each_call_costs(1.5))

    run = diff("--max-cost", 1)

    assert (run.code, run.result["faults"], run.result["cost"]) == (2, {"budget": 1}, 1.5)
    assert "The budget ran out before any attempt was graded. **Raise `max_cost`.**" in run.comment


def test_a_model_with_no_price_has_tokens_and_the_comment_names_the_limits_that_hold(paying, diff):
    paying(each_attempt_costs(5)).model = "qwen3:8b"

    run = diff("--max-cost", 1, "--max-attempts", 2)

    assert (run.result["attempts"], run.result["cost"], run.result["tokens"] >= 400_000) == (2, None, True)
    assert run.result["notes"][0].endswith("The limits that hold are max_attempts (2) and max_minutes (60).")
    assert " tokens, " in run.comment
