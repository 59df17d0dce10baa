"""Names the files of an eval folder that look like parts of cases, and that nothing reads."""

import posixpath
import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from caliper_ci.errors import Problem
from caliper_ci.repo.tree import Tree, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.specs.plugin_eval.discovery import CASE_FILE, GRADERS_FOLDER, PROMPT_FILE, has_own_keys


class Kind(NamedTuple):
    path: re.Pattern[str]
    """From the case's folder."""
    fix: str
    may_grade: bool


AS_A_GRADER = f"A grader is a NAME.md directly in {GRADERS_FOLDER}/."
KINDS = (
    Kind(re.compile(r"case\.ya?ml", re.IGNORECASE), f"Rename it to {CASE_FILE}.", may_grade=True),
    Kind(re.compile(r"prompt\.md", re.IGNORECASE), f"Rename it to {PROMPT_FILE}.", may_grade=False),
    Kind(re.compile(r"graders?[./].*|(criteria|rubric|assertions)\.\w+", re.I), AS_A_GRADER, may_grade=True),
    Kind(re.compile(r".*/graders/[^/]+\.md"), "A case cannot lie inside another.", may_grade=False),
    Kind(
        re.compile(r"(scaffold|setup|fixture)\.sh"), "Name it in `context.scaffold_script`.", may_grade=False
    ),
)
PLACEHOLDERS = frozenset({"readme.md", ".gitkeep", ".keep"})
NOT_READ = "This is not read, here or by `claude plugin eval`."


def strays_in_case(tree: Tree, folder: str, used: Set[str]) -> Iterator[tuple[Problem, bool]]:
    """Yields each, with whether it may be a grader."""
    for path in tree.under(folder):
        is_used = path in used or tree.resolve(path) in used
        if is_used or posixpath.basename(path).lower() in PLACEHOLDERS:
            continue
        if kind := next((kind for kind in KINDS if kind.path.fullmatch(relative_to(path, folder))), None):
            yield Problem(NOT_READ, kind.fix, path, 1), kind.may_grade


def linked_cases(evals: str, case_folders: Set[str], context: Context) -> Iterator[Problem]:
    for path in context.tree.under(evals):
        entry = context.tree.entry(path)
        real = context.tree.resolve(path) if entry and entry.is_link else None
        if real and real not in case_folders and has_own_keys(real, context):
            yield Problem("A link to a case's folder is not followed.", "Move the case here.", path)
