"""The sentences around the table: remarks, scores, a plan's price, and the line of what was compared."""

import shlex
from collections.abc import Iterator, Sequence

from caliper_ci.errors import ExitCode
from caliper_ci.gate.budget import USUAL_DOLLARS_AN_ATTEMPT
from caliper_ci.model import Baseline, TaskEdit
from caliper_ci.report.changed_skills import load_remarks
from caliper_ci.report.escape import one_line
from caliper_ci.report.lift import lift_remarks
from caliper_ci.report.numbers import dollars, duration, percent, plural
from caliper_ci.report.power import chance_to_catch, is_weak, remedy_for
from caliper_ci.report.rows import label
from caliper_ci.results.result import EarlierVerdict, Forecast, Result, Status, SuiteResult
from caliper_ci.text.shorten import listed

MAX_NAMES = 10
REHEARSAL = "The model was scripted: this is a rehearsal."


def _names(names: Sequence[str]) -> str:
    return listed(names, MAX_NAMES)


def skills_not_run(result: Result | Forecast) -> Iterator[str]:
    drafted = {suite.skill for suite in result.suites if isinstance(suite, SuiteResult) and suite.drafted}
    if untested := [name for name in result.untested if name not in drafted]:
        how = _how_to_start(result, untested)
        yield f"Untested, for lack of evals that can run: {_names(untested)}.{how}"
    if result.other_tools:
        files = [f"{path} ({tool})" for path, tool in result.other_tools.items()]
        yield f"Not run, being written for another tool: {listed(files, 3)}."
    if result.deleted:
        yield f"Deleted: {_names(result.deleted)}."
    if result.removed_suites:
        yield f"Eval files removed: {_names(result.removed_suites)}."
    if result.inert:
        yield f"Not run, as only metadata, license or trailing white space changed: {_names(result.inert)}."


def _how_to_start(result: Result | Forecast, untested: Sequence[str]) -> str:
    if all(name.endswith(" (plugin)") for name in untested):
        return ""
    changed = result.changed_skills if isinstance(result, Result) else ()
    folder = next((skill.folder or "." for skill in changed if skill.name in untested), "SKILL_DIR")
    return f" To have a model write some, run `caliper-ci draft {shlex.quote(folder)}`."


def remarks(result: Result, earlier: Sequence[EarlierVerdict] = ()) -> Iterator[str]:
    """What a reviewer should know that no task's row says."""
    yield from lift_remarks(result)
    if result.versus:
        yield f"The base is A ({result.versus.a}), and the head is B ({result.versus.b})."
    yield from _acceptances(result)
    yield from skills_not_run(result)
    yield from load_remarks(result.changed_skills)
    yield from _sampling(result)
    if result.unread_files:
        yield f"Changed, but read by no attempt, so not tested: {_names(result.unread_files)}."
    for suite in result.suites:
        yield from (f"{label(result, suite)}: {remark}" for remark in _suite_remarks(result, suite))
    if result.faults and any(task.head.usable for suite in result.suites for task in suite.tasks):
        causes = ", ".join(f"{count} {kind}" for kind, count in result.faults.items())
        yield f"Failures outside the agent voided some attempts ({causes}). They were not scored."
    yield from result.notes
    if earlier:
        newest_first = [_earlier(verdict) for verdict in reversed(earlier)]
        yield f"Earlier red verdicts on this pull request: {_names(newest_first)}."


def _acceptances(result: Result) -> Iterator[str]:
    for acceptance, skills in result.acceptances().items():
        yield f"{acceptance.by} accepted {_names(skills)}, until it changes: “{acceptance.reason}”"


def _earlier(verdict: EarlierVerdict) -> str:
    if verdict.regressed:
        return f"{verdict.head[:7]} ({verdict.regressed} regressed)"
    words = {ExitCode.BAD_INPUT: "bad input", ExitCode.NOT_MEASURED: "could not measure"}
    return f"{verdict.head[:7]} ({words.get(verdict.exit_code, 'missed a threshold')})"


def _sampling(result: Result) -> Iterator[str]:
    measured = sum(task.size for suite in result.suites for task in suite.tasks)
    total = sum(suite.total_tasks for suite in result.suites)
    if 0 < measured < total:
        sentence = f"To fit the budget, this run measured {measured} of {total} tasks."
        wanted = {suite.skill for suite in result.suites if not suite.accepted}
        if left_out := wanted - {suite.skill for suite in result.suites if suite.tasks}:
            sentence += f" Left out: {listed(sorted(left_out), 200)}."
        yield sentence


def _suite_remarks(result: Result, suite: SuiteResult) -> Iterator[str]:
    if suite.regressed and suite.base and all(task.status is not Status.REGRESSED for task in suite.tasks):
        rates = f"success {percent(suite.base.success)} → {percent(suite.head.success)}"
        yield f"the suite got worse ({rates}), with no single task to blame."
    if suite.baseline is Baseline.BROKEN:
        yield "no baseline, because the base's SKILL.md is broken. The head ran alone."
    if suite.baseline is Baseline.WITHOUT_SKILL and not result.lift:
        yield "a new skill. The base ran without it, so the change shown is its lift."
    if suite.removed_tasks:
        count = plural(len(suite.removed_tasks), "task")
        yield f"this change removes {count}: {_names(suite.removed_tasks)}."
    if edited := [task.name for task in suite.tasks if task.edit is TaskEdit.EDITED]:
        yield f"this change edits {_names(edited)}. Every attempt ran the edited version."
    if partly_graded := [f"{t.name} ({listed(t.lost_checks, 3)})" for t in suite.tasks if t.lost_checks]:
        yield f"not counted as passed, since some checks could not be graded: {listed(partly_graded, 3)}."
    if always_failing := list(_fail_on_both_arms(suite)):
        yield f"failing on both arms, so unable to show a regression: {listed(always_failing, 3)}."
    if blind := suite.blind:
        counts = {
            "for the head": blind.head,
            "for the base": blind.base,
            "tied": blind.tie,
            "changed with the order": blind.split,
            "decided by checks": blind.by_checks,
            "not judged": blind.unjudged,
        }
        pairs = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
        yield f"pairs in the blind comparison, by rubric {blind.rubric}: {pairs}."
    yield from suite.notes


def _fail_on_both_arms(suite: SuiteResult) -> Iterator[str]:
    for task in suite.tasks:
        if task.base is None or task.status is Status.UNMEASURED:
            continue
        if not (task.checks or task.lost_checks) and task.base.passed == task.head.passed == 0:
            yield task.name
        for check in task.checks:
            if check.base and check.base.passed == check.head.passed == 0:
                yield f"{task.name}: “{one_line(check.name, 60)}”"


def scores(result: Result) -> Iterator[str]:
    """A line for each suite whose format has figures of its own, such as precision and recall."""
    for suite in result.suites:
        arms = [arm for arm in (suite.base, suite.head) if arm]
        rates = {}
        if suite.format == "trigger":
            rates = {"precision": [arm.precision for arm in arms], "recall": [arm.recall for arm in arms]}
        elif suite.checks_first:
            rates = {"checks passed": [arm.checks for arm in arms]}
        figures = [
            f"{name} {' → '.join(map(percent, by_arm))}"
            for name, by_arm in rates.items()
            if any(rate is not None for rate in by_arm)
        ]
        if figures:
            yield f"{label(result, suite)}: {', '.join(figures)}"


def price_of(forecast: Forecast) -> str:
    if forecast.minutes is None:
        guess = USUAL_DOLLARS_AN_ATTEMPT
        price = f"{dollars(forecast.attempts * guess)} at a guessed {dollars(guess)} each"
    elif forecast.cost is None:
        price = f"about {duration(forecast.minutes * 60)}, going by earlier runs"
    else:
        price = f"about {dollars(forecast.cost)} and {duration(forecast.minutes * 60)}, going by earlier runs"
    most = f"{plural(forecast.max_attempts, 'attempt')} or {dollars(forecast.max_cost)}"
    sentences = [
        f"{plural(forecast.attempts, 'attempt')} if nothing looks worse: {price}.",
        f"The run stops at {most}.",
    ]
    if weak := [run for run in forecast.suites if is_weak(run)]:
        sentences.append(f"That is too little to tell: it would catch {chance_to_catch(forecast.suites)}.")
        sentences.append(remedy_for([run.needed_budget for run in weak]))
    elif chance := chance_to_catch(forecast.suites):
        sentences.append(f"It would catch {chance}.")
    return " ".join(sentences)


def footer(result: Result) -> str:
    setup, parts = result.setup, []
    if setup.base:
        head = setup.head[:7] if setup.head else "working tree"
        parts.append(f"{setup.base[:7]} → {head}")
    elif setup.head:
        parts.append(setup.head[:7])
    if any(suite.tasks for suite in result.suites):
        agent = f"agent {setup.model}"
        if setup.served_models and not setup.scripted:
            agent += f" ({', '.join(setup.served_models)})"
        if setup.cli_version:
            agent += f", CLI {setup.cli_version}"
        parts += [agent, f"judge {setup.judge_model}", f"isolation: {setup.isolation}"]
        parts.append(plural(result.attempts, "attempt"))
        estimate = " (partly estimated)" if result.cost_is_estimate else ""
        if result.cost and not setup.scripted:
            parts.append(dollars(result.cost) + estimate)
        elif result.tokens and not setup.scripted:
            parts.append(plural(result.tokens, "token") + estimate)
        parts.append(duration(result.seconds))
    if result.saved_attempts:
        saving = f"the cache saved {plural(result.saved_attempts, 'attempt')}"
        if result.saved_cost and not setup.scripted:
            saving += f" ({dollars(result.saved_cost)})"
        parts.append(saving)
    return " · ".join([*parts, f"caliper-ci {result.version}"])
