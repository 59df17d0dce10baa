"""Tells the user what `init` did, what the runs will cost, and what is left to do."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median_high

from caliper_ci.agents.registry import agent_for
from caliper_ci.config import CONFIG_FILE, Config
from caliper_ci.gate.choosing import LOOKS
from caliper_ci.gate.power import WEAK
from caliper_ci.jobs.forecast import dollars_an_attempt
from caliper_ci.measure.prices import find_prices
from caliper_ci.onboarding.bill import FittingBudget, LastMonth
from caliper_ci.onboarding.setup_files import CACHE_FOLDER, JOB_NAME, PLACEHOLDER_ACTION, InitFlags
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import dollars, plural
from caliper_ci.report.power import in_ten, remedy_for
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.stages import Plan

TRIAL_ATTEMPTS = "10"
UPGRADE = "To fix it, see 'A new base, or a new title' in caliper-ci's docs/bot.md."


@dataclass(frozen=True)
class InitSummary:
    """What `init` wrote, and what it found in the repository."""

    root: Path
    flags: InitFlags
    config: Config
    plan: Plan
    """The plan that would run every suite."""
    written: Sequence[str]
    kept_config: bool
    in_the_way: Sequence[str]
    """The user's own workflows that ours would clash with. If there are any, `init` writes none."""
    deaf_to_a_new_base: Sequence[str]
    """Those of them that run on pull requests, but not on `edited`."""
    skills: int
    broken_suites: int
    budget: FittingBudget | None
    """None if no skill has evals."""
    history: LastMonth


def render_next_steps(done: InitSummary) -> str:
    steps = (f"{number}. {step}" for number, step in enumerate(_steps(done), 1))
    paragraphs = (_files(done), _findings(done), ["Next:", *steps])
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _files(done: InitSummary) -> Iterator[str]:
    yield from (f"Wrote {path}" for path in done.written)
    if done.kept_config and done.config.thresholds.regressions == "fail":
        yield "Kept your config."
    elif done.kept_config:
        yield "Kept your config. Add `thresholds: {regressions: fail}` to block merges."
    if done.in_the_way:
        yield f"Wrote no workflow, and kept yours: {log(', '.join(done.in_the_way))}."
        yield "To use these flags' workflows instead, remove yours and run init again."
        for path in done.deaf_to_a_new_base:
            yield f"{log(path)} keeps the old verdict when a pull request gets a new base. {UPGRADE}"
    elif not done.written:
        yield "The workflows are already as these flags would write them."


def _findings(done: InitSummary) -> Iterator[str]:
    config = done.config
    sizes = list({each.suite.path: len(each.suite.tasks) for each in done.plan.suites}.values())
    suites = f"{plural(len(sizes), 'suite')} with {plural(sum(sizes), 'task')}"
    yield f"Found {plural(done.skills, 'skill')}, and {suites}."
    if done.broken_suites:
        yield f"{plural(done.broken_suites, 'eval file')} cannot run: `caliper-ci validate` says why."
    yield from _untested(done)
    if not done.budget:
        return
    yield from _bill(done, sizes)
    yield from _budget(done.budget, config)
    if not done.kept_config and config.max_cost > (usual := Config().max_cost):
        yield f"The default of {dollars(usual)} would be too little to tell, so {CONFIG_FILE} sets more."


def _untested(done: InitSummary) -> Iterator[str]:
    folders = [folder for folder in done.plan.impact.untested_folders if not is_plugin(folder)]
    if not folders:
        return
    one = len(folders) == 1
    free = "A change to one is still checked for free: whether it loads, and its files."
    yield f"{plural(len(folders), 'skill')} {'is' if one else 'are'} untested, for lack of evals. {free}"
    place = folders[0] or "." if done.root == Path.cwd() else str(done.root / folders[0])
    yield f"To have a model write first evals: {log(shlex.join(['caliper-ci', 'draft', place]))}"
    if done.config.untested == "list":
        yield f"To compare every change to them on drafted evals, set `untested: draft` in {CONFIG_FILE}."


def _bill(done: InitSummary, sizes: Sequence[int]) -> Iterator[str]:
    config, history, known_prices = done.config, done.history, find_prices(done.plan)
    price = fmean(dollars_an_attempt(known_prices))

    def cost_of(attempts: int) -> float:
        return min(attempts * price, config.max_cost)

    if history.runs:
        attempts, total = median_high(history.runs), dollars(sum(map(cost_of, history.runs)))
        commits = f"{plural(history.commits, 'commit')} ({plural(history.days, 'day')})"
        yield f"Of the last {commits}, {len(history.runs)} would have run evals, for about {total} in all."
        largest = max(history.runs)
        yield f"A typical pull request takes {plural(attempts, 'attempt')}, and the largest {largest}."
    else:
        a_task = 2 * config.k if config.sets_k else LOOKS
        attempts = min(a_task * len(config.model) * median_high(sizes), config.max_attempts)
        yield "No commit of the last month in this clone would have run evals."
        yield f"A change to one suite's skill typically takes {plural(attempts, 'attempt')}."
    cost = f"A typical one costs {dollars(cost_of(attempts))}"
    if not any(known_prices):
        yield f"{cost} if an attempt costs {dollars(price)}, which is a guess."
        yield "After the trial below, run init again for a figure at your own prices."
    elif price:
        yield f"{cost}, at the {dollars(price)} that an attempt has cost you (from {CACHE_FOLDER})."
    else:
        yield f"Your model has no known price (from {CACHE_FOLDER}), so only attempts and time are limited."


def _budget(fit: FittingBudget, config: Config) -> Iterator[str]:
    limits = f"{plural(config.max_attempts, 'attempt')} or {dollars(config.max_cost)}"
    yield f"A task that looks worse gets more attempts. A run stops at {limits}."
    chance = f"a broken task of {log(fit.skill)}, the skill with the most to run, {in_ten(fit.power)}"
    if fit.power >= WEAK:
        yield f"That budget would catch {chance}."
    else:
        yield f"That budget is too little to tell: it would catch {chance}. {remedy_for([fit.needed])}"


def _steps(done: InitSummary) -> Iterator[str]:
    plan = done.plan
    if plan.suites:
        smallest = min((planned.suite for planned in plan.suites), key=lambda suite: len(suite.tasks))
        command = log(shlex.join(_trial_command(done.root, smallest.path)))
        executables = dict.fromkeys(agent_for(engine).EXECUTABLE for engine in (*plan.engines, plan.judge))
        programs = " and ".join(f"`{log(program)}`" for program in executables)
        keys = f" and {', '.join(plan.key_variables)} set" if plan.key_variables else ""
        yield f"Try one suite, with {programs} on PATH{keys}:\n   {command}"
    if done.flags.action == PLACEHOLDER_ACTION and not done.in_the_way:
        yield f"In the workflows, replace OWNER in {PLACEHOLDER_ACTION} with the action's owner on GitHub."
    yield from (f"Add the secret: gh secret set {key}" for key in plan.key_variables)
    yield "Commit the files, and merge them into the default branch."
    if not done.in_the_way:
        check = "the status `caliper-ci`, and not the job," if done.flags.bot else f"the check `{JOB_NAME}`"
        yield f"Require {check} in that branch's rules."


def _trial_command(root: Path, spec: str) -> list[str]:
    command = ["caliper-ci", "diff", "--all", "--spec", spec, "--k", "1", "--max-attempts", TRIAL_ATTEMPTS]
    if root == Path.cwd():
        return [*command, "--cache", CACHE_FOLDER]
    return [*command, "--cache", str(root / CACHE_FOLDER), "--repo", str(root)]
