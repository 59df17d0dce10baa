"""With no config, a new description is tried against the skills whose prompts it resembles."""

import json

import pytest

from caliper_ci.model import Baseline
from tests.support.plugins import case, inside, plugin, tool_used
from tests.support.repos import CONFIG, GATED, SKILL, evals, skill, spec, task
from tests.support.results import plan_diff

TIDES = "Give me the harbour tide table for tomorrow."
THIEF = {SKILL: skill(description=f"Use for: {TIDES}")}


def with_evals(name, *prompts, description="Does its job."):
    cases = [{"prompt": prompt, "expectations": ['Says "hello".']} for prompt in prompts]
    return inside(
        f"skills/{name}",
        {"SKILL.md": skill(name, description=description), "evals/evals.json": evals(*cases)},
    )


SKILLS = {
    SKILL: skill(),
    **with_evals(
        "tide", TIDES, "When is high water?", description="Prints harbour tide tables for ships in port."
    ),
    **with_evals("bake", "Give me the bread recipe for tomorrow, scaled to four loaves with rye flour."),
}


def probes(repo, base, head):
    suites = plan_diff(repo.change(base, head)).suites
    return {each.skill: [task.prompt for task in each.suite.tasks if task.derived] for each in suites}


def test_only_the_prompts_that_it_resembles_run_beside_each_version(repo):
    [planned] = plan_diff(repo.change(SKILLS, THIEF)).suites

    assert (planned.reason, planned.baseline) == ("neighbour changed: greet", Baseline.BASE)
    assert [(task.prompt, task.is_probe) for task in planned.suite.tasks] == [(TIDES, True)]
    assert [arm[1].description[:7] for arm in (planned.base, planned.head)] == ["Greet a", "Use for"]


@pytest.mark.parametrize(
    "victim",
    [
        {"skills/tide/SKILL.md": skill("tide"), "skills/tide/t.eval.yaml": spec(task(prompt=TIDES))},
        {
            "skills/tide/SKILL.md": skill("tide"),
            "skills/tide/evals/triggers.json": json.dumps([{"query": TIDES, "should_trigger": True}]),
        },
        inside("other", plugin() | with_evals("tide", TIDES)),
        inside(
            "other",
            plugin() | {"skills/tide/SKILL.md": skill("tide", description="Tides.")} | case("a", TIDES),
        ),
        inside(
            "other",
            plugin()
            | {"skills/tide/SKILL.md": skill("tide")}
            | case("a", TIDES, [tool_used("Skill", input_match='"(?:demo:)?tide"')]),
        ),
    ],
)
def test_any_formats_prompts_are_defended_across_plugins_and_from_a_new_skill(repo, victim):
    [planned] = plan_diff(repo.change(victim, THIEF)).suites

    [probe] = planned.suite.tasks
    assert (probe.prompt, [folder[-4:] for folder in probe.trigger.required]) == (TIDES, ["tide"])
    assert [each.folder for each in planned.head if each not in planned.base] == ["skills/greet"]


def test_a_script_without_spaces_is_compared_too(repo):
    victim = with_evals("tide", "请给我明天港口的潮汐表")

    assert probes(repo, victim, {SKILL: skill(description="查询港口的潮汐表")}) == {
        "tide": ["请给我明天港口的潮汐表"]
    }


def test_at_most_three_prompts_of_three_skills_run(repo):
    many = {}
    for name in "abcde":
        many |= with_evals(name, *(f"{TIDES} {number}" for number in range(5)))

    assert [len(prompts) for prompts in probes(repo, many, THIEF).values()] == [3, 3, 3]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ({}, {SKILL: skill(description="Welcome any guest at the door.")}),
        (THIEF, {SKILL: THIEF[SKILL] + "A new body."}),
        ({CONFIG: "neighbours: none"}, THIEF),
        ({}, {SKILL: skill(description=TIDES, **{"disable-model-invocation": True})}),
        ({}, {".agents/skills/tide/SKILL.md": skill("tide", description=TIDES)}),
    ],
)
def test_nothing_runs_where_no_prompt_can_be_taken(repo, base, head):
    assert probes(repo, SKILLS | base, head) == {}


def test_a_suite_that_runs_anyway_meets_the_rival_once(repo):
    edited = {"skills/tide/SKILL.md": skill("tide", description="Prints tides.")}

    [planned] = plan_diff(repo.change(SKILLS, THIEF | edited)).suites

    assert [each.name for each in planned.head] == ["tide", "greet"]
    assert [task.prompt for task in planned.suite.tasks if task.derived].count(TIDES) == 1


@pytest.mark.usefixtures("model")
def test_the_theft_is_a_regression_that_names_the_thief(repo, diff):
    repo.change(SKILLS | {CONFIG: GATED}, THIEF)

    ran = diff()

    [diagnosis] = [task["diagnosis"] for task in ran.tasks.values()]
    assert (ran.code, diagnosis["cause"], diagnosis["skills"]) == (3, "neighbour", ["greet"])
