"""Where evals are looked for. Most files, such as a skill's own data, are never read."""

import re

from caliper_ci.documents.document import DATA_SUFFIXES, JSON_LINES_SUFFIXES, TABLE_SUFFIXES
from caliper_ci.specs import caliper
from caliper_ci.specs.base import Context
from caliper_ci.specs.skills import CONTENT_FOLDERS, EVALS_FOLDER, FIXTURE_FOLDERS, NEVER_SEARCHED
from caliper_ci.specs.vally.project import is_named_by_project

SEARCHED_PATH = re.compile(r"(?<![a-z])eval|trigger|test|(?<![a-z])cases|(?<![a-z])targets/")
TABLE_WORD = re.compile(r"(?<![a-z])(eval|trigger|tests/|test[-_ ]?(prompts|cases|queries))")
DATA_FOLDERS = frozenset({"data", "datasets", "examples", "resources", "samples", "templates"})
RUN_OUTPUT = re.compile(r"iteration-\d+|results?|outputs?|runs|baselines|with(out)?_skill|deferred-cases")


def may_be_eval_file(path: str, context: Context) -> bool:
    if not path.endswith(DATA_SUFFIXES) or not _is_real(path, context):
        return False
    if path.endswith(caliper.SUFFIXES) or context.config.binds(path):
        return True
    if is_named_by_project(path, context):
        return True
    if not is_searched(path, context):
        return False
    skill, within = context.enclosing_skill(path), _within(path, context)
    if path.endswith((*TABLE_SUFFIXES, *JSON_LINES_SUFFIXES)):
        # Rows of questions and answers are as often a skill's own data, which has to be installed with it.
        top = within.partition("/")[0]
        if top in DATA_FOLDERS or not TABLE_WORD.search(within):
            return False
        return skill is None or top == EVALS_FOLDER or within not in context.skills[skill].body.lower()
    return (skill is not None and "/" not in within) or bool(SEARCHED_PATH.search(within))


def is_searched(path: str, context: Context) -> bool:
    """Whether a file lies outside every skill's content, fixtures and the output of runs."""
    skill, within = context.enclosing_skill(path), _within(path, context)
    folders = within.split("/")[:-1]
    suspect = [name for name in folders if name in FIXTURE_FOLDERS or RUN_OUTPUT.fullmatch(name)]
    # A skill may itself be called `files` or `results`, and have its evals in a tree keyed by name.
    is_a_skills_name = len(suspect) == 1 and not skill and suspect[0] in context.skills.by_folder_name
    if (suspect and not is_a_skills_name) or ".github/workflows/" in within or not _is_real(path, context):
        return False
    return skill is None or CONTENT_FOLDERS.isdisjoint(folders[:1])


def hints_of(path: str, context: Context) -> str:
    """The path from the file's skill. A file that the config binds counts as lying among its evals."""
    within = _within(path, context)
    return f"{EVALS_FOLDER}/{within}" if context.config.binds(path) else within


def _within(path: str, context: Context) -> str:
    return path[len(context.enclosing_skill(path) or context.root) :].lstrip("/").lower()


def _is_real(path: str, context: Context) -> bool:
    """Whether it is neither a dependency's nor a sample skill's."""
    if not NEVER_SEARCHED.isdisjoint(path.split("/")):
        return False
    skill = context.enclosing_skill(path)
    return skill is None or not context.skills.is_mock(skill)
