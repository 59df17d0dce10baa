"""Finds the skill that an eval file belongs to, for formats that do not give the skill's path."""

import posixpath
import re

from caliper_ci.config import matches
from caliper_ci.repo.tree import is_under, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.specs.skills import is_hidden

EVAL_FOLDER_WORDS = ("eval", "test")
EVAL_SUFFIX = re.compile(r"([-_](evals?|triggers?|triggering|queries|tests?|cases)){1,3}$")


def bind(path: str, declared_name: str | None, context: Context) -> str | None:
    """The folder of the file's skill. Where the file lies counts for more than the name that it declares."""
    skills = context.skills
    if (configured := _configured(path, context)) is not None:
        return configured
    enclosing = context.enclosing_skill(path)
    if enclosing not in (None, context.root):
        return enclosing
    names = names_in(relative_to(path, context.root))
    for name in names:
        if name in skills.by_folder_name and (found := skills.named(name, path)) is not None:
            return found
    if enclosing is not None:
        return enclosing
    for name in filter(None, (declared_name, *names)):
        if (found := skills.named(name, path)) is not None:
            return found
    if context.is_external:
        return None
    return _only_skill_nearby(path, context)


def names_in(path: str) -> list[str]:
    """The skill names that a path suggests, nearest first, as in `NAME.evals.json` or `NAME/evals.json`."""
    *folders, name = path.lower().split("/")
    parts = (name.partition(".")[0], *reversed(folders))
    names = dict.fromkeys(spelling for part in parts for spelling in (part, EVAL_SUFFIX.sub("", part)))
    return [name for name in names if name not in ("evals", "skills")]


def _configured(path: str, context: Context) -> str | None:
    """The first skill whose `evals` setting covers the file."""
    if not context.config.binds(path):
        return None
    folders = sorted(context.skills.folders)
    for pattern, settings in context.config.skills.items():
        for folder in folders:
            places = [place.replace("{skill}", posixpath.basename(folder)) for place in settings.evals]
            if any(matches(place, path) for place in places) and matches(pattern, folder):
                return folder
    return None


def _only_skill_nearby(path: str, context: Context) -> str | None:
    """The skill of a repository or plugin that has just one, for an `evals/evals.json` at its top."""
    folder = posixpath.dirname(path)
    while any(word in posixpath.basename(folder) for word in EVAL_FOLDER_WORDS) and folder != context.root:
        folder = posixpath.dirname(folder)
    nearby = [skill for skill in context.skills.folders if is_under(skill, folder)]
    nearby = [skill for skill in nearby if not is_hidden(relative_to(skill, folder))] or nearby
    return nearby[0] if len(nearby) == 1 else None
