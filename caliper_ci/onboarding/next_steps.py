"""Tells the user what `init` did, what the runs will cost, and what is left to do."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median_high

from caliper_ci.agents.registry import agent_for
from caliper_ci.config import Config
from caliper_ci.measure.prices import find_prices
from caliper_ci.onboarding.setup_files import CACHE_FOLDER, JOB_NAME, PLACEHOLDER_ACTION, InitFlags
from caliper_ci.report.escape import log
from caliper_ci.report.numbers import dollars, plural
from caliper_ci.report.remarks import ASSUMED_DOLLARS_AN_ATTEMPT
from caliper_ci.results.result import Forecast
from caliper_ci.stages import Plan

TRIAL_ATTEMPTS = "10"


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
    skills: int
    broken_suites: int
    commits: int
    past_runs: Sequence[Forecast]
    """The plan of each of the last `commits` commits that would have run evals."""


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
    elif not done.written:
        yield "The workflows are already as these flags would write them."


def _findings(done: InitSummary) -> Iterator[str]:
    config = done.config
    sizes = list({each.suite.path: len(each.suite.tasks) for each in done.plan.suites}.values())
    suites = f"{plural(len(sizes), 'suite')} with {plural(sum(sizes), 'task')}"
    yield f"Found {plural(done.skills, 'skill')}, and {suites}."
    if done.broken_suites:
        yield f"{plural(done.broken_suites, 'eval file')} cannot run: `caliper-ci validate` says why."
    if done.past_runs:
        runs = [run.attempts for run in done.past_runs]
        attempts = median_high(runs)
        commits = plural(done.commits, "commit")
        largest = plural(max(runs), "attempt")
        yield f"Of the last {commits}, {len(runs)} would have run evals, the largest with {largest}."
        yield f"A typical pull request screens with {plural(attempts, 'attempt')}."
    elif sizes:
        attempts = min(2 * config.k * len(config.model) * median_high(sizes), config.max_attempts)
        yield "No recent commit in this clone would have run evals."
        yield f"A change to one suite's skill typically screens with up to {plural(attempts, 'attempt')}."
    else:
        yield "Nothing will run, or cost anything, until a skill has evals."
        return
    if prices := [each.dollars for each in find_prices(done.plan) if each and each.dollars is not None]:
        cost, price = dollars(attempts * fmean(prices)), dollars(fmean(prices))
        yield f"That is {cost}, at the {price} that an attempt has cost you (from {CACHE_FOLDER})."
    else:
        cost, price = dollars(attempts * ASSUMED_DOLLARS_AN_ATTEMPT), dollars(ASSUMED_DOLLARS_AN_ATTEMPT)
        yield f"That is {cost} if an attempt costs {price}, which is a guess."
        yield "After the trial below, run init again for a figure at your own prices."
    budget = f"{plural(config.max_attempts, 'attempt')} or {dollars(config.max_cost)}"
    yield f"Suspects get more attempts. A run stops at {budget}."
    if cut := sum(_is_cut(run, config) for run in done.past_runs):
        yield f"To fit it, {plural(cut, 'commit')} would have had a lower k, or a sample of the tasks."


def _is_cut(run: Forecast, config: Config) -> bool:
    return run.k < config.k or any(suite.sampled_tasks < suite.tasks for suite in run.suites)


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
