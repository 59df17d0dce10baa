import random

import pytest

from caliper_ci.verdict.lift_figures import estimate
from tests.support.repos import SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing


def test_each_arm_is_described_by_type_from_planned_draws_alone(lifted):
    tasks = [task("A [type:edge]"), task("B [type:edge]"), task("C")]
    outcomes = {
        ("A [type:edge]", "base"): [failing()],
        ("B [type:edge]", "base"): [failing(), passing(tokens=60_000)],
    }

    whole, edge, untagged = lifted({SKILL: skill(), SPEC: spec(*tasks)}, outcomes, k=2).lift.groups

    assert vars(whole.arms["base"]) == {
        "mean": 0.5,
        "median": 0.5,
        "variance": 0.25,
        "failure_rate": 0.5,
        "tokens": 35_000,
        "attempts": 6,
    }
    assert (edge.task_type, vars(edge.over["base"])) == ("edge", {"lift": 0.75, "low": 0.5, "high": 1})
    assert (untagged.over["base"].lift, untagged.over["base"].low) == (0, None)


def test_the_interval_is_seeded_and_near_the_normal_one_for_many_tasks():
    rng = random.Random(3)
    differences = [rng.gauss(0.2, 0.3) for _ in range(100)]

    found = estimate(differences)

    assert found == estimate(differences[::-1])
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * 0.3 / 10, rel=0.15)
    assert (found.high + found.low) / 2 == pytest.approx(found.lift, abs=0.005)
