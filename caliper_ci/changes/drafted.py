"""Plans a change's comparison on drafted evals, which neither side has."""

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.change_set import ChangeSet
from caliper_ci.changes.impact import Impact
from caliper_ci.changes.suite_planner import SuitePlanner
from caliper_ci.config import Config
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import ListedTree


def impact_on_drafts(base: GitTree, head: GitTree, config: Config, drafts: ListedTree) -> Impact:
    change = ChangeSet(base, head, config, head.changed_since(base))
    planner, evals = SuitePlanner(change), Catalog(drafts, config, change.head.skills)
    readings = evals.all_readings()
    suites = [reading.suite for reading in readings if reading.suite]
    return Impact(
        suites=tuple(
            planner.plan(evals, suite, None, evals_changed=False) for suite in suites if suite.tasks
        ),
        skipped=tuple(skip.problem for suite in suites for skip in suite.skipped),
        warnings=tuple(error for reading in readings for error in reading.errors),
    )
