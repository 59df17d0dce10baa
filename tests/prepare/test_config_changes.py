"""What a change does to the config is reported, and a new model is compared with the old one."""

import pytest

from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.report.headline import has_news, headline
from caliper_ci.verdict.build_result import Findings, build_result
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task
from tests.support.results import plan_diff

FILES = {SKILL: skill(), SPEC: spec(), "wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec()}
OLD, NEW = "claude-code:old-1", "claude-code:new-2@high"


def result_of(prepared, before, after, **flags):
    return build_result(prepared(FILES | {CONFIG: before}, {CONFIG: after}, **flags), Findings())


@pytest.mark.parametrize(
    ("before", "after", "key", "how"),
    [
        (GATED, None, "regressions", "fail → not set"),
        (GATED, "", "regressions", "fail → not set"),
        (GATED, "thresholds: {regressions: warn}", "regressions", "fail → warn"),
        (
            GATED,
            f"{GATED}skills: {{wave: {{thresholds: {{regressions: null}}}}}}",
            "regressions",
            "fail → not set",
        ),
        ("thresholds: {min_success: 0.9}", "thresholds: {min_success: 50%}", "min_success", "90% → 50%"),
        ("thresholds: {max_drop: 0.1}", "thresholds: {max_drop: 0.5}", "max_drop", "10% → 50%"),
        ("thresholds: {must_pass: [a, b]}", "thresholds: {must_pass: [a]}", "must_pass", "edited"),
        ("thresholds: {protect_tasks: true}", "k: 3", "protect_tasks", "true → false"),
        ("untested: fail", "untested: list", "untested", "fail → list"),
        (GATED, f"{GATED}skills: {{'./[w]ave': {{untested: list, skip: '*'}}}}", "skip", "adds *"),
        ("skills: {./wave: {thresholds: {regressions: fail}}}", None, "regressions", "fail → not set"),
        (f"{GATED}k: 5", f"{GATED}k: 1", "k", "5 → 1"),
        ("sandbox: docker", "sandbox: local", "sandbox", "docker → local"),
        ("model: [claude, codex]", "model: claude", "model", "claude, codex → claude"),
        (GATED, f"{GATED}ignore: wave", "ignore", "adds wave"),
        (GATED, f"{GATED}skip: '*'", "skip", "adds *"),
        (GATED, f"{GATED}max_attempts: 1", "max_attempts", "200 → 1"),
        (GATED, f"{GATED}network: open", "network", "public → open"),
        ("evals_repo: https://u:canary@x.example/e", "k: 3", "evals_repo", "removed"),
    ],
)
def test_a_change_that_only_loosens_the_config_gets_a_comment(prepared, before, after, key, how):
    result = result_of(prepared, before, after)

    assert [(change.key, change.how) for change in result.config_changes] == [(key, how)]
    assert has_news(result)
    assert headline(result)[:2] == ("⚠️", f"This change loosens the check: `{key}`")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("thresholds: {regressions: warn}", GATED),
        (GATED, f"# Ask before you edit.\n{GATED}workers: 8\nmax_cost: 20"),
        (f"{GATED}skills: {{wave: {{thresholds: {{regressions: fail}}}}}}", GATED),
    ],
)
def test_other_edits_to_the_config_bother_nobody(prepared, before, after):
    assert not has_news(result_of(prepared, before, after))


def test_a_slip_in_the_bases_config_does_not_hand_the_rest_of_it_to_a_change(prepared):
    base = FILES | {CONFIG: "thresholds: {regressions: fail, max_token_increase: 25}"}

    plan = prepared(base, {CONFIG: "ignore: skills", SKILL: skill(shell="true")})

    assert ([each.thresholds.regressions for each in plan.suites], plan.impact.errors) == (["fail"], ())


def test_a_slip_that_a_change_leaves_in_place_stops_its_run(prepared):
    plan = prepared(FILES | {CONFIG: "thresholds:\n  regressions:\n"}, {SKILL: skill(shell="true")})

    assert "'regressions' is empty" in plan.impact.errors[0].cause


def test_a_key_that_the_workflow_overrides_is_no_change(prepared):
    assert not has_news(result_of(prepared, f"{GATED}model: {OLD}", None, regressions="fail", model=[OLD]))


def test_a_branch_is_not_blamed_for_what_the_base_did_since(repo):
    repo.change(FILES | {CONFIG: f"model: {OLD}"}, {CONFIG: f"model: {OLD}\nworkers: 8"})
    repo.git("switch", "main")
    repo.commit({CONFIG: f"{GATED}model: {NEW}"})

    plan = plan_diff(repo)

    assert (plan.suites, [change.key for change in plan.origin.config_changes]) == ((), ["workers"])


def engines(plan):
    return [(each.skill, str(each.engine_of("base")), str(each.engine_of("head"))) for each in plan.suites]


def test_a_new_model_runs_every_suite_against_the_old_under_the_bases_rules(prepared):
    greedy = f"model: {NEW}\njudge_model: claude-code:easy-1\nmax_cost: 900"

    plan = prepared(FILES | {CONFIG: f"{GATED}model: {OLD}\nmax_cost: 5"}, {CONFIG: greedy})

    assert engines(plan) == [("greet", OLD, NEW), ("wave", OLD, NEW)]
    assert all(each.base == each.head and each.thresholds.regressions == "fail" for each in plan.suites)
    assert (plan.config.max_cost, str(plan.judge)) == (5, "claude-code")


def test_with_a_skill_edited_too_each_arm_is_all_of_its_side(prepared):
    plan = prepared(FILES | {CONFIG: f"model: {OLD}"}, {CONFIG: f"model: {NEW}", SKILL: skill(shell="true")})

    assert engines(plan) == [("greet", OLD, NEW), ("wave", OLD, NEW)]
    assert [each.base == each.head for each in plan.suites] == [False, True]


def test_a_model_that_stays_runs_only_what_the_change_affects(prepared):
    head = {CONFIG: f"model: [codex, {NEW}]", SPEC: spec(task(), task("Bows", "Bow."))}

    plan = prepared(FILES | {CONFIG: f"model: [{OLD}, codex]"}, head)

    assert engines(plan) == [("greet", "codex", "codex"), ("greet", OLD, NEW), ("wave", OLD, NEW)]
    assert [len(each.suite.tasks) for each in plan.suites] == [1, 2, 1]


@pytest.mark.parametrize(
    ("model", "may_write", "words"),
    [
        (NEW, False, "no write access"),
        ("codex", True, "same agent"),
        (f"[{OLD}, {NEW}]", True, "replaces no"),
    ],
)
def test_a_model_that_is_not_taken_from_the_head_is_said_to_be_untested(repo, model, may_write, words):
    repo.change(FILES | {CONFIG: f"model: {OLD}"}, {CONFIG: f"model: {model}"})

    plan = plan_diff(repo, author_may_write=lambda: may_write)

    result = build_result(plan, Findings())
    assert (plan.suites, list(map(str, plan.engines))) == ((), [OLD])
    assert has_news(result)
    assert headline(result).sentence == "Not tested: the new model"
    assert words in result.cautions[0]


def test_an_acceptance_of_one_model_does_not_cover_the_next(repo):
    repo.change(FILES | {CONFIG: f"model: {OLD}"}, {CONFIG: f"model: {NEW}"})
    first = plan_diff(repo)

    repo.commit({CONFIG: "model: claude-code:other-3"})

    assert suite_key(first.suites[0]) != suite_key(plan_diff(repo).suites[0])
