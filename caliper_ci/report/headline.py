"""The verdict as a sentence, with the next step. The worst result sets it."""

from dataclasses import replace

from caliper_ci.report import removed_tasks
from caliper_ci.report.all_clear import (
    FIT_THE_PROMPTS,
    MAX_NAMES,
    NEED_THE_FILES,
    NOTHING_TO_FIX,
    PASSED,
    Headline,
    all_clear,
    new_models,
    too_little_to_tell,
)
from caliper_ci.report.changed_skills import does_not_load, lacks_evals, what_was_checked
from caliper_ci.report.left_out import any_left_out
from caliper_ci.report.lift import lift_headline
from caliper_ci.report.numbers import plural
from caliper_ci.report.remarks import NO_EVALS, alerts, how_to_start
from caliper_ci.report.rows import figure, task_rows
from caliper_ci.results.result import Cause, Forecast, Result, Status, ThresholdState, Verdict, Waiting
from caliper_ci.text.shorten import listed

FIX = "Fix the skill, or edit the task if the new behaviour is intended."
FIX_FOR_THE_MODEL = "Stay on the old model, or adapt the skill to the new one in this pull request."
NOT_GATED = "The check passes, because `regressions: fail` is not set."
CHECK_THE_CONFIG = "Make sure that the edit to the config is intended."


def headline(result: Result) -> Headline:
    found = _without_caveats(result)
    if found.symbol != PASSED:
        return found
    measured = found.next_step.removesuffix(NOTHING_TO_FIX)
    if caveat := _caveat(result):
        return Headline(
            caveat.symbol, f"{found.sentence}, but {caveat.sentence}", measured + caveat.next_step
        )
    has_notes = any(alerts(result)) or any(skill.warnings for skill in result.changed_skills)
    if has_notes and not (result.lift or result.versus):
        return found._replace(next_step=f"{measured}Read the notes before you merge.")
    return found


def has_passed(result: Result) -> bool:
    """Whether the change was tested and found no worse, also where a caveat keeps the tick from it."""
    return _without_caveats(result).symbol == PASSED


def _without_caveats(result: Result) -> Headline:
    found = _by_changed_skills(result) or _by_removed_tasks(result) or _by_drafts(result)
    return found or _by_verdict(_gating_part(result))


def has_news(result: Result) -> bool:
    """Whether there is anything to say beyond "no skill changed"."""
    skills = result.untested + result.deleted + result.inert
    evals = (*result.removed_suites, *result.skipped, *result.unused, *result.other_tools)
    findings = any(skill.warnings for skill in result.changed_skills)
    return (
        result.verdict is not Verdict.NOTHING_TO_RUN
        or bool(skills or evals or findings or result.cautions or _loosened_keys(result))
        or any_left_out(result.notes)
    )


def _gating_part(result: Result) -> Result:
    """The result without drafted and removed tasks, which cannot fail the check."""
    suites = tuple(suite for suite in result.suites if not suite.only_informs)
    if not suites and result.verdict is Verdict.PASSED:
        return replace(result, suites=(), verdict=Verdict.NOTHING_TO_RUN)
    return replace(result, suites=suites)


def _caveat(result: Result) -> Headline | None:
    """What keeps a run that passed from a tick, as the end of a sentence."""
    suites = [suite for suite in result.suites if not (suite.accepted or suite.only_informs)]
    if _loosened_keys(result):
        return Headline("⚠️", "this change loosens the check", CHECK_THE_CONFIG)
    if partly_graded := sum(bool(task.lost_checks) for suite in suites for task in suite.tasks):
        sentence = f"{plural(partly_graded, 'task')} could be graded only in part"
        return Headline("⚪", sentence, "Rewrite the checks that could not be graded, or check them by eye.")
    if unloaded := _gating_part(result).never_loaded:
        return Headline("⚪", f"no attempt loaded {listed(unloaded, MAX_NAMES)}", FIT_THE_PROMPTS)
    if new_models(result) and result.unread_files and not result.read_files:
        return Headline("⚪", "no attempt read the changed files", NEED_THE_FILES)
    if not_run := removed_tasks.count_not_run(result):
        sentence = f"{plural(not_run, 'removed task')} could not be run"
        return Headline("⚪", sentence, "Make sure that the skill may lose what was tested there.")
    return None


def _loosened_keys(result: Result) -> list[str]:
    return list(dict.fromkeys(f"`{change.key}`" for change in result.config_changes if change.loosens))


def _by_changed_skills(result: Result) -> Headline | None:
    """The headline for a skill that does not load, or has to have evals. None where another matters more."""
    skills, own = result.changed_skills, _gating_part(result)
    broken, untested = does_not_load(skills), lacks_evals(skills)
    if result.verdict in (Verdict.BAD_INPUT, Verdict.CANCELLED) or not (broken or untested):
        return None
    if _regression(own) or _missed_bar(own):
        return None
    if any("regressions" in skill.missed for skill in skills if skill.fails):
        found = Headline("❌", broken, "Fix the line below.")
    elif untested:
        found = Headline("❌", untested, "Add some, or have `caliper-ci draft DIR` write a start.")
    elif result.verdict is Verdict.WORSE:
        found = Headline("⚠️", broken, f"Fix the line below. {NOT_GATED}")
    else:
        return None
    if result.verdict is Verdict.NOT_MEASURED:
        return found._replace(sentence=f"{found.sentence}, and part of the run could not be measured")
    return found


def _by_removed_tasks(result: Result) -> Headline | None:
    """They lead unless the check is red, or the tasks that stay have a regression of their own."""
    names = removed_tasks.now_failing(result)
    is_passing = result.verdict in (Verdict.PASSED, Verdict.WORSE, Verdict.ACCEPTED)
    if not names or not is_passing or _regression(_gating_part(result)):
        return None
    sentence = (
        f"This change removes {plural(len(names), 'task')} that it would fail: {listed(names, MAX_NAMES)}"
    )
    next_step = "Unless the skill is meant to lose that, fix it and keep the task."
    return Headline("⚠️", sentence, f"{next_step} The check passes, because `protect_tasks` is not set.")


def _by_drafts(result: Result) -> Headline | None:
    """Nobody has read drafted evals, so they earn no tick. They lead only if the others have no news."""
    own = _gating_part(result)
    drafts = replace(result, suites=tuple(suite for suite in result.suites if suite.drafted))
    if not drafts.suites:
        return None
    if result.verdict is Verdict.WORSE and not _regression(own):
        sentence = f"On drafted evals, {_regression(drafts).replace('This', 'this', 1)}"
        return Headline("⚠️", sentence, "Read why below. A model wrote them, so they never fail the check.")
    if result.verdict is not Verdict.PASSED or own.suites:
        return None
    found = all_clear(drafts)
    sentence = f"On drafted evals: {found.sentence[0].lower()}{found.sentence[1:]}"
    return Headline("⚪", sentence, what_was_checked(result.changed_skills))


def _by_verdict(result: Result) -> Headline:
    if result.lift and result.verdict not in (Verdict.BAD_INPUT, Verdict.CANCELLED):
        return Headline(*lift_headline(result.lift))
    if result.versus and (difference := _a_against_b(result)):
        return difference
    bad_news = _regression(result) or _missed_bar(result)
    match result.verdict:
        case Verdict.BAD_INPUT:
            sentence = f"Could not run: {plural(len(result.problems), 'problem')} to fix"
            return Headline("❌", sentence, "`caliper-ci validate` checks your files on your own machine.")
        case Verdict.CANCELLED:
            sentence = f"Cancelled after {plural(result.attempts, 'attempt')}: no verdict"
            return Headline("⚪", sentence, "Run it again.")
        case Verdict.NOT_MEASURED if bad_news:
            return Headline("❌", f"{bad_news}, and part of the run could not be measured", _remedy(result))
        case Verdict.NOT_MEASURED:
            return Headline("⚠️", "Could not measure this change", "This is no verdict on the skill.")
        case Verdict.FAILED:
            return Headline("❌", bad_news, _remedy(result))
        case Verdict.WORSE:
            return Headline("⚠️", bad_news, f"{_remedy(result)} {NOT_GATED}")
        case Verdict.HELD:
            waiting = result.waiting or Waiting(why="", plan=Forecast())
            skills = sorted({run.skill for run in waiting.plan.suites})
            return Headline("⏸️", f"Not run yet: the evals of {listed(skills, MAX_NAMES)}", waiting.why)
        case Verdict.ACCEPTED:
            names = sorted({acceptance.by for acceptance in result.acceptances()})
            accepted = f"Accepted by {listed(names, MAX_NAMES)}"
            if weak := too_little_to_tell(result):
                return weak._replace(sentence=f"{accepted}. {weak.sentence}")
            return Headline(PASSED, accepted, NOTHING_TO_FIX)
        case Verdict.NOTHING_TO_RUN:
            return _nothing_ran(result)
        case Verdict.PASSED:
            return all_clear(result)


def _nothing_ran(result: Result) -> Headline:
    if keys := _loosened_keys(result):
        return Headline("⚠️", f"This change loosens the check: {listed(keys, MAX_NAMES)}", CHECK_THE_CONFIG)
    if result.untested:
        sentence = NO_EVALS + listed(result.untested, MAX_NAMES)
        sentences = [what_was_checked(result.changed_skills), how_to_start(result, result.untested)]
        return Headline("⚪", sentence, " ".join(filter(None, sentences)))
    if result.cautions and any(change.key == "model" for change in result.config_changes):
        return Headline("⚪", "Not tested: the new model")
    return Headline("⚪", "Nothing to measure" if has_news(result) else "No skill changed")


def _a_against_b(result: Result) -> Headline | None:
    """The headline of a `versus` run, or None where the usual one says more."""
    symbols = {Verdict.PASSED: PASSED, Verdict.WORSE: "⚠️", Verdict.FAILED: "❌"}
    if result.problems or result.verdict not in symbols:
        return None
    moves = []
    if any(suite.regressed for suite in result.suites):
        moves.append(f"worse {_extent(result, Status.REGRESSED)}")
    if any(suite.improved for suite in result.suites):
        moves.append(f"better {_extent(result, Status.IMPROVED)}")
    if moves:
        return Headline(symbols[result.verdict], f"Against A, B is {' and '.join(moves)}")
    if result.verdict is Verdict.PASSED and all_clear(result).symbol == PASSED:
        return Headline("⚪", "No confirmed difference between A and B")
    return None


def _extent(result: Result, status: Status) -> str:
    count = result.count_unaccepted(status)
    return f"on {plural(count, 'task')}" if count else "overall"


def _regression(result: Result) -> str:
    worse = [suite for suite in result.suites if suite.regressed and not suite.accepted]
    subject = f"The move to {new_models(result)}" if _is_the_models_doing(result) else "This change"
    if regressed := result.count_unaccepted(Status.REGRESSED):
        return f"{subject} makes {plural(regressed, 'task')} worse"
    if worse:
        return f"{subject} makes {listed([suite.skill for suite in worse], MAX_NAMES)} worse overall"
    return ""


def _is_the_models_doing(result: Result) -> bool:
    worse = [suite for suite in result.suites if suite.regressed and not suite.accepted]
    if not (worse and all(suite.base_model for suite in worse)):
        return False
    diagnoses = (row.task.diagnosis for row in task_rows(result) if row.is_worse)
    return all(diagnosis.cause is Cause.MODEL for diagnosis in diagnoses if diagnosis)


def _missed_bar(result: Result) -> str:
    missed = [(s, bar) for s in result.suites for bar in s.thresholds if bar.state is ThresholdState.MISSED]
    if not missed:
        return ""
    if len(missed) > 1:
        return f"This change misses {len(missed)} thresholds"
    suite, bar = missed[0]
    if isinstance(bar.bar, float) and isinstance(bar.measured, float):
        return f"{suite.skill} misses `{bar.name}`: {figure(bar.measured)} against {figure(bar.bar)}"
    return f"{suite.skill} misses `{bar.name}`: {bar.bar} passed {bar.measured}"


def _remedy(result: Result) -> str:
    if _is_the_models_doing(result):
        return FIX_FOR_THE_MODEL
    diagnoses = [row.task.diagnosis for row in task_rows(result) if row.needs_explaining]
    if _regression(result) or any(each and not each.base_fails_alike for each in diagnoses):
        return FIX
    if diagnoses:
        return "The base fails alike, so this change is not the cause. Fix the skill or the task."
    return "Rework the change, or first merge another threshold into the base's config."
