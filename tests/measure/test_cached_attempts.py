import random
import time

import pytest

from caliper_ci.errors import Cancelled
from caliper_ci.faults import Fault, FaultKind
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_result, voided

TASKS = [task(name) for name in "ABC"]
EDITED = skill(shell="echo hi")


@pytest.fixture
def run(repo, tmp_path):
    repo.change({SKILL: skill(), SPEC: spec(*TASKS), CONFIG: GATED}, {SKILL: EDITED})
    return lambda outcomes, **options: scripted_result(repo, outcomes, tmp_path / "cache", **options)


def noisy(seed):
    rng = random.Random(seed)
    return lambda name, arm: passing() if rng.random() < (0.9 if arm == "base" else 0.5) else failing()


@pytest.mark.slow
@pytest.mark.parametrize(
    "budget", [{}, {"max_attempts": 7}, {"max_cost": 0.3}, {"k": 2}, {"min_lift": 0}, {"min_success": 0.5}]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_push_that_changes_nothing_relevant_repeats_nothing_and_keeps_the_verdict(run, repo, seed, budget):
    first = run(noisy(seed), **budget)
    repo.commit({"README.md": "x", SKILL: skill(shell="echo hi", metadata={"version": 2}) + " \n"})

    again = run({}, **budget)

    assert (again.attempts, again.saved_attempts) == (0, first.attempts)
    assert again.exit_code == first.exit_code
    assert [(t.status, t.base, t.head) for t in again.suites[0].tasks] == [
        (t.status, t.base, t.head) for t in first.suites[0].tasks
    ]


@pytest.mark.parametrize("finished", [4, 11])
def test_a_run_resumes_after_a_crash_even_in_the_middle_of_a_pair(run, finished):
    calls = []

    def crashes(name, arm):
        calls.append(name)
        if len(calls) == finished + 1:
            raise Cancelled
        return failing() if (name, arm) == ("A", "head") else passing()

    with pytest.raises(Cancelled):
        run(crashes)
    resumed = run(crashes)

    assert (resumed.exit_code, resumed.attempts) == (3, 15 - finished)


def test_a_new_head_reuses_the_base_and_an_edited_task_reuses_nothing(run, repo):
    run({})
    repo.commit({SKILL: skill(shell="echo again"), SPEC: spec(*TASKS[:2], task("C", "Other prompt"))})

    found = run({})

    assert [task.base.cached for task in found.suites[0].tasks] == [1, 1, 0]
    assert (found.attempts, found.saved_attempts, found.saved_cost) == (7, 2, 0.04)


def test_a_merged_head_is_the_next_baseline_until_it_expires(run, repo):
    run({})
    repo.git("branch", "--force", "main", "change")

    repo.commit({SKILL: skill(shell="echo soon")})
    assert run({}).saved_attempts == 3
    repo.commit({SKILL: skill(shell="echo late")})
    assert run({}, clock=lambda: time.time() + 8 * 24 * 3600).saved_attempts == 0


def test_another_model_shares_nothing(run):
    run({})

    assert run({}, model="claude-code:other").saved_attempts == 0


@pytest.mark.parametrize(("model", "replayed"), [("claude-code", 0), ("pi:compatible/counts-nothing", 9)])
def test_error_text_that_format_1_graded_is_not_replayed(run, model, replayed):
    run(lambda name, arm: passing(tokens=0, cost=0.003), model=model)  # the cost is the judge's

    assert run({}, model=model).saved_attempts == replayed


def test_an_outage_is_not_replayed(run):
    assert run({("A", "head"): [voided()]}).exit_code == 2
    assert run({}).exit_code == 0


@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda text: "[]", lambda text: text.replace("task_fail", "pass")]
)
def test_a_corrupt_entry_is_a_miss(run, tmp_path, damage):
    first = run(lambda name, arm: failing())
    for entry in (tmp_path / "cache").rglob("*.json"):
        entry.write_text(damage(entry.read_text()))

    assert run(lambda name, arm: failing()).attempts == first.attempts


def test_a_cache_that_the_change_committed_is_not_used(run, repo):
    repo.commit({".cache/journal/forged.json": "{}"})

    plan = plan_diff(repo, cache=repo.path / ".cache")

    assert (plan.cache, "cache was not used" in plan.notes[0]) == (None, True)


def test_a_rename_or_a_manifests_version_buys_no_new_attempts(run, repo):
    repo.commit({"skills/greet/package.json": '{"version": "1"}'})
    run({("A", "head"): [failing()]})
    repo.commit({"skills/greet/package.json": '{"version": "2"}', SPEC: spec(task("Z"), *TASKS[1:])})

    again = run({})

    assert (again.exit_code, again.attempts) == (3, 0)


def test_a_failed_cleanup_is_not_forgotten_by_a_replay(run):
    dirty = {("A", "head"): [passing(cleanup_fault=Fault(FaultKind.HOOK, "cleanup exited with 1"))]}

    assert [run(dirty).exit_code, run(dirty).exit_code] == [2, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"skills/greet/new.sh": "true", SPEC: spec(*TASKS, sandbox={"forbidden_files": ["new"]})},
        {
            SKILL: "---\nname: greet\nmetadata: {d: &d Other}\ndescription: *d\n---\n"
            + EDITED.split("---\n")[2]
        },
    ],
)
def test_any_real_change_to_a_skill_changes_the_key_that_acceptances_hang_on(run, repo, change):
    before = run({}).suites[0].key
    repo.commit(change)

    assert run({}).suites[0].key != before


def test_a_verdict_that_a_cached_base_steered_is_not_rolled_again_when_the_baseline_has_grown(run, repo):
    run({})
    repo.commit({SKILL: skill(shell="echo again")})
    first = run(noisy(1))

    again = run({}, clock=lambda: time.time() + 8 * 24 * 3600)

    assert first.saved_attempts > 0
    assert (again.attempts, again.suites[0].evidence) == (0, first.suites[0].evidence)


@pytest.mark.parametrize("setting", [{"k": 1}, {"k": 5}, {"max_attempts": 2}, {"max_token_increase": 1}])
def test_no_change_of_settings_takes_back_a_confirmed_regression(run, setting):
    run({("A", "head"): [failing()]})

    assert run({}, **setting).suites[0].regressed


def test_a_raised_budget_goes_on_from_where_the_last_run_ended(run):
    broken = {("A", "head"): [failing()]}
    first = run(broken, max_attempts=9)

    again = run(broken)

    assert (first.exit_code, again.exit_code, again.saved_attempts) == (2, 3, first.attempts)


def test_a_model_that_grew_wordier_since_the_baseline_is_not_blamed_on_the_change(run, repo):
    run({}, k=3)
    repo.commit({SKILL: skill(shell="echo again")})

    found = run(lambda name, arm: passing(tokens=90_000), max_token_increase=0.25)

    assert (found.exit_code, found.suites[0].token_increase, found.saved_attempts) == (0, 0, 0)


def test_a_cached_base_gives_no_figure_for_growth_in_tokens(run, repo):
    run({})
    repo.commit({SKILL: skill(shell="echo again")})

    [suite] = run(lambda name, arm: passing(tokens=90_000)).suites

    assert (suite.tasks[0].base.cached, suite.token_increase, suite.tasks[0].token_increase) == (
        1,
        None,
        None,
    )
