"""A suite's recent scores, and the step that a reader is pointed to."""

import pytest

from caliper_ci.faults import FaultKind
from caliper_ci.jobs.trend import RUNS_SHOWN, with_trends
from caliper_ci.report.trend import trend_rows
from caliper_ci.store.cache import Cache
from tests.support.repos import SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_run, voided

TASKS = [task(f"T{number}", f"Greet {number}.") for number in range(4)]


@pytest.fixture
def run_all(repo, tmp_path):
    repo.commit({SKILL: skill(), SPEC: spec(*TASKS)})

    def run(passes, attempt=None, **flags):
        """The first `passes` tasks pass."""
        plan = plan_diff(repo, {"k": 1, **flags}, base=None, head="main")
        result = scripted_run(
            plan, lambda name, _: passing() if int(name[1]) < passes else attempt or failing()
        )
        return with_trends(result, plan, Cache(tmp_path / "cache"))

    return run


def test_a_fall_that_the_suite_recovered_from_is_not_pointed_out(run_all):
    (row,) = trend_rows([run_all(passes) for passes in (4, 1, 4)][-1])

    assert (row.chart, row.fall) == ("█▃█", "")


def test_an_old_dip_does_not_stand_in_for_the_latest_fall(run_all):
    (row,) = trend_rows([run_all(passes) for passes in (4, 1, 4, 4, 2)][-1])

    assert row.fall.startswith("Fell from 100% to 50%")


def test_a_fall_with_nothing_changed_is_said_to_be_perhaps_noise(run_all):
    (row,) = trend_rows([run_all(passes) for passes in (4, 3, 1, 1)][-1])

    assert row.fall.startswith("Fell from 75% to 25%")
    assert "noise" in row.fall


def test_the_trend_goes_on_across_a_move_to_another_model(run_all):
    run_all(4, model=["claude-code:old-1"])

    (row,) = trend_rows(run_all(2, model=["claude-code:new-2"]))

    assert "Changed then: the model, to claude-code:new-2" in row.fall


def test_models_that_run_side_by_side_have_a_trend_each(run_all):
    results = [run_all(4, model=["claude-code", "codex"]) for _ in range(2)]

    assert [[run.model for run in suite.trend] for suite in results[-1].suites] == [
        ["claude-code"] * 2,
        ["codex"] * 2,
    ]


def test_an_outage_is_no_point_of_the_trend_and_only_recent_runs_are(run_all):
    for _ in range(RUNS_SHOWN + 1):
        run_all(4)

    (suite,) = run_all(3, voided(FaultKind.HOOK)).suites

    assert [run.score for run in suite.trend] == [1] * RUNS_SHOWN
