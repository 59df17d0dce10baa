"""The results behind the golden comments. The real planner and gate make them from scripted attempts."""

import random
from dataclasses import replace

from caliper_ci.faults import FaultKind
from caliper_ci.model import CheckResult, Outcome
from caliper_ci.results.changed_skills import Load, LoadState
from caliper_ci.results.result import Links
from caliper_ci.verdict.build_result import Findings, build_result
from caliper_ci.verdict.changed_skills import changed_skill
from tests.support.repos import CONFIG, EVALS, GATED, SKILL, SPEC, evals, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_run, voided

LINKS = Links(
    run="https://github.example/team/skills/actions/runs/7",
    manual="https://github.example/OWNER/caliper-ci/blob/v1/docs",
)
TASKS = [
    task("Greets"),
    task("Uses the name", "Greet Dr Example."),
    task("Stays polite", "Greet a rude visitor."),
]
BASE = {SKILL: skill(), SPEC: spec(*TASKS), CONFIG: GATED}
EDIT = {SKILL: skill(shell="echo hi")}
CHECKS = ["It says hello", "It uses the visitor's name", "It offers a seat", "It is under 50 words"]
THIRTEEN = evals(
    *({"id": n, "prompt": f"Greet visitor {n} at the desk.", "expectations": CHECKS} for n in range(1, 14))
)
MANY = [f"skill-{number:02}" for number in range(46)]


def graded(*passes, reasons=None):
    """An attempt at one of the thirteen tasks."""
    reasons = reasons or ["" if passed else "It did not." for passed in passes]
    checks = tuple(map(CheckResult, CHECKS, passes, reasons))
    outcome = Outcome.PASS if all(passes) else Outcome.TASK_FAIL
    return replace(passing(checks=checks, excerpt="Hello there."), outcome=outcome)


def noisy():
    chance = random.Random(5)
    return lambda name, arm: graded(*(chance.random() < 0.9 for _ in CHECKS))


def forgets_the_name():
    """Task 3 always failed its third check, and now fails its second too."""

    def outcome(name, arm):
        if name != "3":
            return graded(True, True, True, True)
        reasons = ["", "The answer says only “Hello there”, with no name.", "No seat is offered.", ""]
        return graded(True, arm == "base", False, True, reasons=reasons)

    return outcome


def sweep(broken=()):
    files, edits = {CONFIG: f"{GATED}max_attempts: 600\nmax_cost: 50\n"}, {}
    for name in MANY:
        tasks = [task(f"Task {letter} of {name}") for letter in "ABC"]
        files |= {f"skills/{name}/SKILL.md": skill(name), f"skills/{name}/{name}.eval.yaml": spec(*tasks)}
        edits[f"skills/{name}/SKILL.md"] = skill(name, shell="echo hi")

    def outcome(name, arm):
        loaded = (f"skills/{name.split()[-1]}",)
        return failing(loaded=loaded) if name in broken and arm == "head" else passing(loaded=loaded)

    return files, edits, outcome


SCENES = {
    "green": lambda: ({SKILL: skill(), EVALS: THIRTEEN, CONFIG: GATED}, EDIT, noisy()),
    "red": lambda: (
        {SKILL: skill(shell="echo hello $name"), EVALS: THIRTEEN, CONFIG: GATED},
        {SKILL: skill(shell="echo hello there")},
        forgets_the_name(),
    ),
    "no_evals": lambda: ({SKILL: skill()}, EDIT, {}),
    "too_little_to_tell": lambda: (
        {SKILL: skill(), EVALS: THIRTEEN, CONFIG: "max_attempts: 6"},
        EDIT,
        noisy(),
    ),
    "outage": lambda: (BASE, EDIT, {("Greets", "head"): [voided()]}),
    "rejected_key": lambda: (
        BASE,
        EDIT,
        lambda *_: voided(FaultKind.KEY, "API Error: 401 invalid x-api-key"),
    ),
    "green_sweep": sweep,
    "red_sweep": lambda: sweep(broken=["Task B of skill-31"]),
    "floor": lambda: (
        BASE | {CONFIG: "thresholds: {min_success: 0.9}"},
        EDIT,
        {("Greets", "head"): [failing()], ("Greets", "base"): [failing()]},
    ),
    "new_skill": lambda: (
        {CONFIG: GATED},
        BASE | {"other/SKILL.md": skill("other")},
        {("Greets", "base"): [failing(loaded=())]},
    ),
    "removed_task": lambda: (BASE, EDIT | {SPEC: spec(*TASKS[1:])}, {("Greets", "head"): [failing()]}),
    "new_model": lambda: (
        BASE | {CONFIG: f"{GATED}model: claude-sonnet-4-5"},
        {CONFIG: f"{GATED}model: claude-haiku-4-5"},
        {("Greets", "head"): [failing()]},
    ),
    "looser_config": lambda: (BASE, {CONFIG: "workers: 8\nthresholds: {regressions: warn}"}, {}),
}


def result_of(repo, base, head, outcomes, **flags):
    """As on GitHub, with every changed skill loading."""
    plan = plan_diff(repo.change(base, head), flags)
    loads = (Load(agent="claude-code", state=LoadState.LOADS),)
    skills = tuple(changed_skill(each, loads, plan, {}) for each in plan.impact.reviewed)
    plan = replace(plan, changed_skills=skills)
    result = scripted_run(plan, outcomes) if plan.suites else build_result(plan, Findings())
    return replace(result, links=LINKS)


def in_sight(comment):
    """The lines above the last fold, without the marker."""
    visible = comment.partition("<details><summary>Details")[0]
    return [line for line in visible.splitlines()[1:] if line]
