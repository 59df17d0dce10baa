"""Turns a plan into its gate: how each suite is measured, which draws are planned, and on what budget."""

import math
import random

from caliper_ci.changes.fingerprint import digest, skills_key, suite_key
from caliper_ci.gate.budget import Budget
from caliper_ci.gate.choosing import LOOKS
from caliper_ci.gate.draws import plan_slots
from caliper_ci.gate.evidence import Pot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import Rules, SuiteGate
from caliper_ci.gate.trends import Measure, inverse_tokens, seconds, tokens
from caliper_ci.model import Baseline, Task
from caliper_ci.report import notes
from caliper_ci.stages import Plan, PlannedSuite


def open_gate(plan: Plan) -> Gate:
    """A gate that has seen no attempt. The same skills give the same order, whatever else is pushed."""
    here = sum(planned.baseline.is_run for planned in plan.suites)
    in_all = max((plan.shard.compared_in_all if plan.shard else here) + len(plan.settled.results), 1)
    # A regression that only warns has a pot of its own, so that it cannot help to fail another skill.
    blocking, warning, gains = (Pot(share=here / in_all) for _ in range(3))
    firsts = _first_of_each_skill(plan)
    suites = []
    for index, planned in enumerate(plan.suites):
        bars = planned.thresholds
        rules = Rules(
            compared=planned.baseline.is_run,
            in_pairs=runs_in_pairs(plan, planned),
            has_floor=bars.has_floor and plan.origin.lift is None,
            only_slots=plan.calibrates,
            comes_first=index in firsts or bars.has_floor or bool(_required(planned)),
            confirm_gains=plan.config.confirm_gains,
            proves_lift=plan.origin.lift is not None,
            fail_fast=plan.config.fail_fast,
            controls=tuple(planned.controls),
            cost_limits=_cost_limits(plan, planned),
            suites=in_all,
        )
        rounds = [_rounds(plan, planned, task) for task in planned.suite.tasks]
        order = random.Random(skills_key(planned.head))
        slots = plan_slots(rounds, order, _required(planned), _edited(planned))
        if not rules.compared:
            suites.append(SuiteGate(planned.suite.tasks, slots, rules))
        elif bars.regressions == "fail" or bars.max_drop is not None:
            suites.append(SuiteGate(planned.suite.tasks, slots, rules, blocking, gains))
        else:
            suites.append(SuiteGate(planned.suite.tasks, slots, rules, warning, gains))
    return Gate(suites, random.Random(digest(list(map(suite_key, plan.suites)))))


def budget_for(plan: Plan) -> Budget:
    if plan.budget_left:
        return plan.budget_left
    config, share = plan.config, plan.shard.budget_share if plan.shard else 1.0
    attempts = math.floor(round(config.max_attempts * share, 6))
    return Budget(attempts, config.max_cost * share, config.max_minutes * 60)


def runs_in_pairs(plan: Plan, planned: PlannedSuite) -> bool:
    return plan.origin.lift is not None or bool(_settings_for_pairs(plan, planned))


def _settings_for_pairs(plan: Plan, planned: PlannedSuite) -> list[str]:
    """The settings that ask for `k` attempts on each arm."""
    config = plan.config
    asks = {"k": config.sets_k, "confirm_gains": config.confirm_gains, "blind": config.blind}
    return [key for key, is_set in asks.items() if is_set] + planned.thresholds.between_arms


def usual_attempts(plan: Plan, planned: PlannedSuite) -> int:
    """What a suite takes if nothing looks worse and the budget allows."""
    if planned.baseline.is_run and not runs_in_pairs(plan, planned):
        return sum(max(LOOKS, _rounds(plan, planned, task) + 1) for task in planned.suite.tasks)
    probe_arms = 1 + planned.baseline.is_run
    return plan.config.k * sum(probe_arms if task.is_probe else planned.arms for task in planned.suite.tasks)


def price_of_pairs(plan: Plan) -> list[str]:
    """A note on what the settings that ask for `k` attempts on each arm add to the bill, if they add any."""
    paired = [each for each in plan.suites if each.baseline.is_run and _settings_for_pairs(plan, each)]
    attempts = sum(usual_attempts(plan, planned) for planned in paired)
    head_first = sum(LOOKS * len(planned.suite.tasks) for planned in paired)
    if attempts <= head_first or plan.origin.lift or plan.origin.versus:
        return []
    settings = dict.fromkeys(key for planned in paired for key in _settings_for_pairs(plan, planned))
    return [notes.pairs_cost_more(list(settings), plan.config.k, attempts, head_first)]


def _rounds(plan: Plan, planned: PlannedSuite, task: Task) -> int:
    """A task's slots. A floor and `must_pass` are judged on slots alone, so they bring `k` of them."""
    bars = planned.thresholds
    has_a_bar = _is_under_a_floor(planned, task) or task.is_called(bars.must_pass)
    if has_a_bar or not planned.baseline.is_run or runs_in_pairs(plan, planned):
        return plan.config.k
    return 1


def _is_under_a_floor(planned: PlannedSuite, task: Task) -> bool:
    bars = planned.thresholds
    if task.derived:
        return False
    if bars.min_activation is not None and task.trigger:
        return True
    if task.is_probe:
        return bars.min_success is not None and not planned.has_graded_task
    return bars.min_success is not None or bars.min_checks is not None


def _required(planned: PlannedSuite) -> set[int]:
    names = planned.thresholds.must_pass
    return {index for index, task in enumerate(planned.suite.tasks) if task.is_called(names)}


def _edited(planned: PlannedSuite) -> set[int]:
    """The tasks that the change adds or edits. All those of a new skill are new."""
    is_new = planned.baseline is Baseline.WITHOUT_SKILL
    return {
        index for index, task in enumerate(planned.suite.tasks) if is_new or task.name in planned.task_edits
    }


def _first_of_each_skill(plan: Plan) -> set[int]:
    """For each changed skill and engine, one suite of its own: a graded one, if it has any."""
    firsts: dict[tuple[str, object], int] = {}
    graded_first = sorted(enumerate(plan.suites), key=lambda entry: not entry[1].has_graded_task)
    for index, planned in graded_first:
        if planned.has_to_run:
            firsts.setdefault((planned.folder, planned.engine), index)
    return set(firsts.values())


def _cost_limits(plan: Plan, planned: PlannedSuite) -> dict[Measure, float]:
    """The growth in each measure that the gate should try to confirm. For `lift`, that is any saving."""
    if plan.origin.lift:
        return {inverse_tokens: 0}
    bars = planned.thresholds
    limits: dict[Measure, float | None] = {tokens: bars.max_token_increase, seconds: bars.max_wall_increase}
    return {measure: limit for measure, limit in limits.items() if limit is not None}
