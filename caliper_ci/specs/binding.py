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
    folder = placed_with(path, context)
    if folder is None:
        folder = _inferred(path, declared_name, context)
    if (
        folder is None
        or context.config.binds(path)
        or context.enclosing_skill(path) not in (None, context.root)
    ):
        return folder
    return context.edited_copies.get(folder, folder)


def placed_with(path: str, context: Context) -> str | None:
    """The skill that the file's place gives it to, other than by lying in a repository that is one skill."""
    skills = context.skills
    if (configured := _configured(path, context)) is not None:
        return configured
    enclosing = context.enclosing_skill(path)
    if enclosing not in (None, context.root):
        return enclosing
    for name in names_in(relative_to(path, context.root)):
        if name in skills.by_folder_name and (found := skills.named(name, path)) is not None:
            return found
    return None


def _inferred(path: str, declared_name: str | None, context: Context) -> str | None:
    if (enclosing := context.enclosing_skill(path)) is not None:
        return enclosing
    for name in filter(None, (declared_name, *names_in(relative_to(path, context.root)))):
        if (found := context.skills.named(name, path)) is not None:
            return found
    if context.is_external:
        return None
    return _only_skill_in(top_around(posixpath.dirname(path), context), context)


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


def top_around(folder: str, context: Context) -> str:
    """The repository or plugin that has this folder of evals at its top."""
    while any(word in posixpath.basename(folder) for word in EVAL_FOLDER_WORDS) and folder != context.root:
        folder = posixpath.dirname(folder)
    return folder


def _only_skill_in(folder: str, context: Context) -> str | None:
    nearby = [skill for skill in context.skills.folders if is_under(skill, folder)]
    nearby = [skill for skill in nearby if not is_hidden(relative_to(skill, folder))] or nearby
    return nearby[0] if len(nearby) == 1 else None
