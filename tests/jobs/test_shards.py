"""Shards give the verdicts of a single run."""

import random
import re
from dataclasses import replace

import pytest

from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.errors import CannotMeasure
from caliper_ci.jobs import shards
from caliper_ci.jobs.forecast import forecast
from caliper_ci.jobs.job import History, Job
from caliper_ci.jobs.save_reports import save_reports
from caliper_ci.jobs.skipped_suites import without_settled_suites
from caliper_ci.measure.gates import open_gate
from caliper_ci.report.comment import render_comment
from caliper_ci.results.result import Acceptance
from caliper_ci.store.out_folder import OutFolder
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_measurement, scripted_run


def deterministic(name, arm):
    folder = name.partition("-")[0]
    broken = arm == "head" and name.endswith("0-0")
    return failing(loaded=(folder,)) if broken else passing((folder,))


def costing(dollars):
    return lambda name, arm: replace(deterministic(name, arm), cost=dollars)


def changed_skills(repo, count, **flags):
    specs = {f"s{n}/s.eval.yaml": spec(*(task(f"s{n}-{t}") for t in range(1 + n % 4))) for n in range(count)}
    base, head = (
        {f"s{n}/SKILL.md": skill(f"s{n}", shell) for n in range(count)} for shell in ("true", "false")
    )
    repo.change(base | specs | {CONFIG: GATED}, head)
    return plan_diff(repo, flags)


def run_shard(plan, shard_id, folder):
    result = scripted_run(shards.select(plan, shard_id), deterministic)
    save_reports(OutFolder(folder / str(result.shard.number)), result)
    return result


def verdicts(result):
    return {(s.spec, t.name): (t.status, t.delta) for s in result.suites for t in s.tasks}


@pytest.mark.slow
def test_200_skills_over_8_shards(repo, tmp_path):
    plan = changed_skills(repo, 200, max_attempts=10_000, max_cost=1000)
    single = scripted_run(plan, deterministic)

    parts = [run_shard(plan, shard, tmp_path / "out") for shard in forecast(plan, 8).shards]
    merged = shards.merge([tmp_path / "out"])

    assert (merged.exit_code, verdicts(merged)) == (3, verdicts(single))
    assert "makes 20 tasks worse" in render_comment(merged)
    sizes = [sum(len(suite.tasks) for suite in part.suites) for part in parts]
    assert (len(parts), max(sizes) - min(sizes) <= 1) == (8, True)


def test_a_shard_of_another_plan_is_refused(repo, tmp_path, cli):
    plan = changed_skills(repo, 3)
    other = plan_diff(repo, {"k": 2})
    run_shard(plan, "1/2", tmp_path / "out")
    run_shard(other, "2/2", tmp_path / "out")

    assert cli("merge", tmp_path / "out").code == 2
    with pytest.raises(CannotMeasure, match="another plan"):
        shards.select(other, forecast(plan, 2).shards[0])


def test_each_model_is_gated_alone_and_gets_a_column(repo):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: GATED}, {SKILL: skill(shell="true")})
    plan = plan_diff(repo, {"model": ["opus", "haiku"]})

    result = scripted_run(plan, {("Greets", "head"): [failing()]})

    comment = render_comment(result)
    assert "| Task | claude-code:opus | claude-code:haiku |" in comment
    assert len(re.findall(r"regressed, \d/\d → 0/\d", comment)) == 2


def test_a_shard_of_a_small_budget_can_still_confirm(repo, tmp_path):
    plan = changed_skills(repo, 8)

    for shard in forecast(plan, 8).shards:
        run_shard(plan, shard, tmp_path / "out")

    assert shards.merge([tmp_path / "out"]).exit_code == scripted_run(plan, deterministic).exit_code == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", [{"README.md": "new"}, {"skills/other/SKILL.md": skill("other", description="Bake.")}]
)
def test_shards_with_nothing_to_run_merge_to_a_pass(repo, cli, tmp_path, change):
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: GATED}, change)
    whole = cli("diff", "--base", "main", cwd=repo.path)

    for number in (1, 2):
        out = tmp_path / "out" / str(number)
        assert cli("diff", "--base", "main", "--shard", f"{number}/2", "--out", out, cwd=repo.path).code == 0
    merged = cli("merge", tmp_path / "out")

    assert (merged.code, merged.stdout) == (0, whole.stdout)


def test_the_merged_comment_follows_the_bases_template(repo, cli, tmp_path):
    own = {CONFIG: "comment_template: comment.j2", "comment.j2": "Ours: {{ result.exit_code }}"}
    repo.change({"s0/SKILL.md": skill("s0"), "s0/s.eval.yaml": spec(task("s0-1"))} | own, {"s0/a.md": "new"})
    run_shard(plan_diff(repo), "1/2", tmp_path / "out")
    cli(
        "diff",
        "--base",
        "main",
        "--head",
        "change",
        "--shard",
        "2/2",
        "--out",
        tmp_path / "out/2",
        cwd=repo.path,
    )

    merged = cli("merge", tmp_path / "out", "--out", tmp_path / "merged", out=tmp_path / "merged")

    assert "Ours: 0" in merged.comment


def test_an_accepted_suite_is_listed_once_however_many_shards_ran(repo, tmp_path):
    plan = changed_skills(repo, 3)
    accepted = {suite_key(plan.suites[0]): Acceptance(by="maintainer", reason="Meant.")}
    plan = without_settled_suites(plan, Job(None, history=History(acceptances=accepted)), {})
    for shard in ("1/2", "2/2"):
        run_shard(plan, shard, tmp_path / "out")

    merged = shards.merge([tmp_path / "out"], plan)

    assert (merged.exit_code, [suite.skill for suite in merged.suites]) == (0, ["s0", "s1", "s2"])


@pytest.mark.parametrize(
    ("flags", "attempts"), [({"max_attempts": 30, "max_cost": 100}, 30), ({"max_cost": 15}, 30)]
)
@pytest.mark.parametrize("count", [2, 3, 8])
def test_shards_together_keep_to_the_budget(repo, flags, attempts, count):
    plan = changed_skills(repo, 8, **flags)

    parts = [scripted_run(shards.select(plan, each), costing(0.5)) for each in forecast(plan, count).shards]

    assert attempts - count < sum(part.attempts for part in parts) <= attempts


def test_shards_together_keep_the_five_percent(repo):
    plan = changed_skills(repo, 8, max_attempts=2000, max_cost=100)
    parts, rng = [shards.select(plan, each) for each in forecast(plan, 8).shards], random.Random(0)

    def coin(name, arm):
        loaded = (name.partition("-")[0],)
        return passing(loaded) if rng.random() < 0.7 else failing(loaded=loaded)

    def is_red():
        return any(
            gate.losses.flagged for part in parts for _, gate in scripted_measurement(part, coin).suites
        )

    assert sum(open_gate(part).suites[0].losses.pot.share for part in parts) == 1
    assert sum(is_red() for _ in range(150)) <= 0.05 * 150


def test_a_plan_gives_the_power_that_each_shards_part_of_the_budget_has(repo):
    plan = changed_skills(repo, 4)

    whole, split = (min(run.power for run in forecast(plan, count).suites) for count in (None, 4))

    assert split < 0.8 <= whole


@pytest.mark.parametrize("flags", [{}, {"k": 3}])
def test_many_shards_do_not_overspend_a_small_budget_to_learn_the_price(repo, flags):
    plan = changed_skills(repo, 8, max_cost=2, **flags)

    parts = [shards.select(plan, f"{number}/8") for number in range(1, 9)]

    assert sum(scripted_run(part, costing(0.9)).cost for part in parts if part.suites) <= 2
    assert "no more shards than 2" in forecast(plan, 8).notes[-1]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [{}, {"max_attempts": 15, "max_cost": 100}])
def test_a_small_shard_beside_a_large_one_gets_an_attempt_within_the_budget(repo, flags):
    changed_skills(repo, 10)
    repo.commit({"s1/s.eval.yaml": spec(*(task(f"s1-{number}") for number in range(1, 60)))})
    plan = plan_diff(repo, flags)

    parts = [scripted_run(shards.select(plan, each), costing(0.9)) for each in forecast(plan, 10).shards]

    assert (len(parts), min(part.attempts for part in parts)) == (10, 1)
    assert sum(part.cost for part in parts) <= 1.1 * plan.config.max_cost
