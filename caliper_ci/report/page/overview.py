"""What the page opens on: the verdict, and all that a reader has to act on."""

from collections import Counter
from collections.abc import Sequence

from caliper_ci.report.changed_skills import failed_loads, other_warnings, skill_rows
from caliper_ci.report.footer import REHEARSAL, footer
from caliper_ci.report.headline import headline
from caliper_ci.report.lift import lift_tables
from caliper_ci.report.page.chart import overall_lifts
from caliper_ci.report.page.entries import Entry
from caliper_ci.report.rates import scores, which_attempts
from caliper_ci.report.remarks import alerts, background, price_of
from caliper_ci.report.rows import threshold_rows
from caliper_ci.report.trend import TREND_HEADER, trend_rows
from caliper_ci.results.result import Result, ThresholdState


def overview_of(result: Result, entries: Sequence[Entry]) -> dict[str, object]:
    """The values for the overview's template."""
    verdict, lifts = headline(result), lift_tables(result)
    thresholds = threshold_rows(result)
    unmet = [row for row in thresholds if row.needs_attention or row.threshold.state is ThresholdState.MISSED]
    return {
        "headline": verdict,
        "rehearsal": REHEARSAL if result.setup.scripted else "",
        "footer": footer(result),
        "problems": result.problems,
        "failed_loads": failed_loads(result.changed_skills),
        "waiting": result.waiting,
        "price": price_of(result.waiting.plan) if result.waiting else "",
        # A missed `regressions` goes last, since the headline says as much.
        "unmet_thresholds": sorted(unmet, key=lambda row: not row.needs_attention),
        "thresholds": thresholds,
        "bad_news": [entry for entry in entries if entry.is_bad_news],
        "overall_lifts": list(overall_lifts(result)),
        "lift_tables": lifts,
        "which_attempts": which_attempts(result, verdict.sentence),
        "trend_header": TREND_HEADER,
        "trends": trend_rows(result),
        "scores": list(scores(result)),
        "alerts": list(alerts(result, said=verdict.sentence)),
        "background": list(background(result)),
        "skills": skill_rows(result.changed_skills),
        "findings": [finding for skill in result.changed_skills for finding in skill.findings],
        "other_problems": {
            "warning": other_warnings(result),
            "skipped case": result.skipped,
            "unused eval part": result.unused,
        },
        "status_counts": Counter(entry.row.status for entry in entries),
    }
