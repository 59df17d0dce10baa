"""Adds to a result what drafted evals showed, in such a way that they cannot fail the check."""

from dataclasses import replace

from caliper_ci.errors import Cancelled
from caliper_ci.report.drafts import not_measured
from caliper_ci.results.result import Provenance, Result, Verdict
from caliper_ci.verdict.combine import combine, total_cost
from caliper_ci.verdict.exit_code import decide


def with_cost_of_drafting(result: Result, dollars: float | None, tokens: int, seconds: float) -> Result:
    return replace(
        result,
        cost=total_cost([result.cost, dollars]),
        tokens=(result.tokens or 0) + tokens or None,
        seconds=round(result.seconds + seconds, 1),
    )


def with_drafted_run(own: Result, run: Result) -> Result:
    """A run that could not be measured adds its cost and its reasons. Its tasks would read as a pass."""
    was_measured = not run.problems or any(suite.regressed for suite in run.suites)
    harmless = replace(
        run,
        suites=tuple(replace(suite, drafted=True, thresholds=()) for suite in run.suites if was_measured),
        problems=(),
        unsettled=(),
        untested=(),
        notes=(*run.notes, *map(not_measured, run.problems)),
    )
    both = replace(
        combine([own, harmless]),
        seconds=round(own.seconds + run.seconds, 1),
        setup=own.setup if own.suites else run.setup,
        provenance=_joined(own.provenance, run.provenance),
    )
    if run.verdict is Verdict.CANCELLED:
        verdict, exit_code = decide(stopped_by=Cancelled())
        return replace(both, verdict=verdict, exit_code=exit_code)
    return both


def _joined(own: Provenance | None, drafted: Provenance | None) -> Provenance | None:
    if not (own and drafted):
        return own or drafted
    suites = {**own.protocol, **{f"{path} (drafted)": key for path, key in drafted.protocol.items()}}
    arms = {**own.skills, **drafted.skills}
    skills = {arm: {**drafted.skills.get(arm, {}), **own.skills.get(arm, {})} for arm in arms}
    return Provenance(suites, skills, own.settings)
