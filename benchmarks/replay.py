"""Plans each of a repository's recent commits as a pull request, and checks the plan against `git diff`.

    python -m benchmarks.replay REPO [--commits 200]

The check shares no code with the planner. It exits 1 on a crash, a missed skill or a needless run.
"""

import argparse
import re
import subprocess
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml

from caliper_ci.changes.impact import Impact
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits

FAULTS = ("crashed", "missed a skill", "ran needlessly")
INERT_KEY = re.compile(r"^(metadata|license|version):.*\n(?:[ \t].*\n)*", re.MULTILINE)
SAMPLE = re.compile(r"/(evals|assets|fixtures)/")
NOT_FOR_THE_AGENT = re.compile(r"(^|/)(evals/|LICENSE(\.\w+)?$|evals\.json$)|\.eval\.ya?ml$")


def git(repo: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=repo, capture_output=True, check=False)
    return done.stdout.decode(errors="replace")


def substance(repo: Path, commit: str, path: str) -> object:
    """A Markdown file without trailing white space, version, licence and the front matter's quoting."""
    text = "\n".join(line.rstrip() for line in git(repo, "show", f"{commit}:{path}").splitlines()).rstrip()
    if not (path.endswith("SKILL.md") and text.startswith("---\n")):
        return text
    header, _, body = text.removeprefix("---\n").partition("\n---")
    header = INERT_KEY.sub("", header + "\n")
    try:
        return yaml.safe_load(header), body
    except yaml.YAMLError:
        return header, body


def changed_skills(repo: Path, base: str, head: str) -> tuple[set[str], bool]:
    """The folders of skills that changed in substance, and whether the commit changed only versions."""
    files = git(repo, "ls-tree", "-r", "-z", "--name-only", head).split("\0")
    folders = [path.removesuffix("SKILL.md") for path in files if path.split("/")[-1] == "SKILL.md"]
    changed, bumped, evals_changed = set(), False, False
    for path in git(repo, "diff", "--name-only", "--no-renames", "-z", base, head).split("\0")[:-1]:
        owners = {folder for folder in folders if path.startswith(folder) and not SAMPLE.search(folder)}
        if NOT_FOR_THE_AGENT.search(path):
            evals_changed = True
        elif owners and path.endswith(".md") and substance(repo, base, path) == substance(repo, head, path):
            bumped = True
        else:
            changed |= owners
    return {folder.rstrip("/") for folder in changed}, bumped and not changed and not evals_changed


def is_accounted_for(repo: Path, head: str, folder: str, plan: Impact) -> bool:
    if folder in plan.moved.values() or any(c.folder == folder for s in plan.suites for c in s.changes):
        return True
    text = git(repo, "show", f"{head}:{folder}/SKILL.md".replace(":/", ":"))
    name = re.search(r"^name:(.*)", text, re.MULTILINE)
    return (name[1].strip(" \r'\"") if name else folder.rpartition("/")[2]) in plan.untested


def findings(repo: Path, base: str, head: str) -> Iterator[tuple[str, str]]:
    """What is true of one commit, each with its details."""
    try:
        plan = prepare(Request(TwoCommits(repo, base, head))).impact
    except Exception:
        yield "crashed", traceback.format_exc()
        return
    skills, only_versions = changed_skills(repo, base, head)
    if skills:
        yield "changed a skill", ""
    if plan.suites:
        yield "planned a suite", ""
    if plan.errors:
        yield "would exit 1", "; ".join(map(str, plan.errors))
    if missed := sorted(folder for folder in skills if not is_accounted_for(repo, head, folder, plan)):
        yield "missed a skill", ", ".join(missed)
    if only_versions:
        yield "changed only versions or white space", ""
        # A shared file outside every skill's folder is a reason that this check does not follow.
        if any(not path.startswith("../") for s in plan.suites for c in s.changes for path in c.files):
            yield "ran needlessly", ", ".join(planned.suite.path for planned in plan.suites)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--commits", type=int, default=200)
    arguments = parser.parse_args()
    counts = Counter(dict.fromkeys(("replayed", *FAULTS, "would exit 1"), 0))
    history = git(arguments.repo, "rev-list", "--parents", "--min-parents=1", f"-{arguments.commits}", "HEAD")
    for head, base, *_ in map(str.split, history.splitlines()):
        counts["replayed"] += 1
        for finding, details in findings(arguments.repo, base, head):
            counts[finding] += 1
            if details:
                print(f"{head[:10]} {finding}: {details}")
    for finding, count in counts.items():
        print(f"{count:5} {finding}")
    return int(not counts["replayed"] or any(counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
