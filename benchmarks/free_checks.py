"""Replays a repository's commits as pull requests, and lists what the free checks would have said.

    python -m benchmarks.free_checks REPO [--commits 200] [--load EVERY]

It prints a JSON line for each finding, with the text that it points to, for a reader to label, and then the
counts. With --load, every EVERY-th commit that changes a skill also gets the load check, which needs Claude
Code on PATH.
"""

import argparse
import json
import os
import sys
from collections import Counter
from pathlib import Path

from benchmarks.replay import git
from caliper_ci.changes.change_set import ChangeSet
from caliper_ci.changes.review.checks import findings_by_check
from caliper_ci.cli.progress import Lines
from caliper_ci.config import Config
from caliper_ci.errors import ExpectedError, Problem
from caliper_ci.measure.loading.check import check_loading
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import open_repo
from caliper_ci.results.changed_skills import LoadState
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.system.cancellation import Cancellation


def show(repo: Path, commit: str, check: str, problem: Problem) -> None:
    lines = git(repo, "show", f"{commit}:{problem.path}").split("\n")
    text = "".join(lines[(problem.line or 1) - 1 :][:1]).strip()[:300]
    print(json.dumps({"commit": commit[:10], "check": check, "finding": str(problem), "text": text}))


def check_files(repo: Path, base: str, head: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    with open_repo(repo) as opened:
        before, after = opened.tree(base), opened.tree(head)
        changes = ChangeSet(before, after, Config(), after.changed_since(before))
        for change in changes.changes.values():
            if is_plugin(change.folder):
                continue
            counts["changed skills"] += 1
            for check, findings in findings_by_check(change, changes.base, changes.head).items():
                counts[check] += len(findings)
                for finding in findings:
                    show(repo, head, check, finding)
    return counts


def check_loads(repo: Path, base: str, head: str) -> Counter[str]:
    plan = prepare(Request(TwoCommits(repo, base, head)))
    skills, counts = plan.impact.reviewed, Counter[str]()
    world = OutsideWorld(os.environ, Cancellation(), Lines())
    for skill, (load, *_) in zip(skills, check_loading(plan, skills, [], world), strict=True):
        counts[f"load: {load.state}"] += 1
        if load.state is not LoadState.LOADS:
            unreported = Problem(load.error, "", skill.change.after.path)
            show(repo, head, f"load: {load.state}", load.warning or unreported)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--commits", type=int, default=200)
    parser.add_argument("--load", type=int, metavar="EVERY")
    arguments = parser.parse_args()
    repo, counts = arguments.repo, Counter[str]()
    history = git(repo, "rev-list", "--first-parent", "--parents", "--min-parents=1", "HEAD").splitlines()
    for head, base, *_ in map(str.split, history[: arguments.commits]):
        counts["commits"] += 1
        try:
            found = check_files(repo, base, head)
            counts.update(found)
            counts["commits that change a skill"] += bool(found)
            if found and arguments.load and counts["commits that change a skill"] % arguments.load == 0:
                counts.update(check_loads(repo, base, head))
        except ExpectedError as error:
            counts["commits that could not be read"] += 1
            print(f"{head[:10]}: {error}", file=sys.stderr)
    print(json.dumps({"counts": dict(sorted(counts.items()))}))
    return int(not counts["commits"])


if __name__ == "__main__":
    sys.exit(main())
