"""Which skill an eval file is about, for formats that do not say. Its place counts before its word."""

import posixpath
import re

from caliper_ci.config import matches
from caliper_ci.documents.document import Document
from caliper_ci.errors import Problem
from caliper_ci.repo.tree import is_under, parents, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.specs.skills import is_hidden

EVAL_FOLDER_WORDS = ("eval", "test")
EVAL_SUFFIX = re.compile(r"([-_](evals?|triggers?|triggering|queries|tests?|cases)){1,3}$")


def bind(path: str, declared_name: str | None, context: Context) -> str | None:
    skills = context.skills
    enclosing = None if context.is_external else skills.enclosing(path)
    if (configured := _configured(path, context)) is not None:
        return configured
    if enclosing not in (None, context.root):
        return enclosing
    names = names_in(relative_to(path, context.root))
    by_place = next((skills.named(name, path) for name in names if name in skills.by_folder_name), None)
    if by_place is not None or enclosing is not None:
        return enclosing if by_place is None else by_place
    for name in filter(None, (declared_name, *names)):
        if (found := skills.named(name, path)) is not None:
            return found
    return None if context.is_external else _only_skill_nearby(path, context)


def names_in(path: str) -> list[str]:
    """What a path may call its skill, nearest first: `evals/NAME/evals.json` or `NAME.evals.json`."""
    *folders, name = path.lower().split("/")
    parts = (name.partition(".")[0], *reversed(folders))
    names = dict.fromkeys(spelling for part in parts for spelling in (part, EVAL_SUFFIX.sub("", part)))
    return [name for name in names if name not in ("evals", "skills")]


def _configured(path: str, context: Context) -> str | None:
    for pattern, settings in context.config.skills.items():
        for folder in sorted(context.skills.folders) if settings.evals else ():
            places = [place.replace("{skill}", posixpath.basename(folder)) for place in settings.evals]
            if matches(pattern, folder) and any(matches(place, path) for place in places):
                return folder
    return None


def _only_skill_nearby(path: str, context: Context) -> str | None:
    """For `evals/evals.json` at the top of a repository or plugin that has just one skill."""
    folder = posixpath.dirname(path)
    while any(word in posixpath.basename(folder) for word in EVAL_FOLDER_WORDS) and folder != context.root:
        folder = next(parents(folder))
    nearby = [skill for skill in context.skills.folders if is_under(skill, folder)]
    nearby = [skill for skill in nearby if not is_hidden(relative_to(skill, folder))] or nearby
    return nearby[0] if len(nearby) == 1 else None


def no_skill_found(document: Document) -> Problem:
    fix = "Move it to the skill's evals/ folder, or list it under that skill's `evals` in .caliper-ci.yml."
    return document.problem([], "No skill was found for this file.", fix)
