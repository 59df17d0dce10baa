"""A suite's rubric, and the counts of its blind comparison."""

from collections import Counter

from caliper_ci.changes.fingerprint import digest
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.gate.suite_gate import Attempts, SuiteGate
from caliper_ci.grading.blind import DEFAULT_RUBRIC, INSTRUCTIONS, checks_decide
from caliper_ci.model import BASE, HEAD
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import BlindComparison


def rubric_for(prepared: Prepared, planned: PlannedSuite) -> str:
    """It comes from the config, so a pull request cannot choose its own."""
    return prepared.config.for_skill(planned.configured_as).rubric or DEFAULT_RUBRIC


def rubric_key(prepared: Prepared, planned: PlannedSuite) -> str:
    """Empty if nothing is compared."""
    return digest(INSTRUCTIONS, rubric_for(prepared, planned))[:12] if prepared.config.blind else ""


def blind_comparison(prepared: Prepared, planned: PlannedSuite, gate: SuiteGate) -> BlindComparison | None:
    pairs = [pair for log in gate.logs if log.task.checks for pair in log.screening]
    if not (prepared.config.blind and gate.compared and pairs):
        return None
    counts = Counter(map(_decided, pairs))
    kinds = BlindComparison.model_fields.keys() - {"rubric"}
    return BlindComparison(rubric=rubric_key(prepared, planned), **{kind: counts[kind] for kind in kinds})


def _decided(pair: Attempts) -> str:
    if checks_decide(pair[BASE], pair[HEAD]):
        return "by_checks"
    # What a cached attempt carries is about the pair that it first ran in.
    return next((a.preference for a in pair.values() if a.preference and not a.cached), "unjudged")
