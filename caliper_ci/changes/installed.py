"""Decides which of a skill's files an agent gets. The answer key, secrets and clutter are left out."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import CONFIG_FILES
from caliper_ci.model import MAX_FILE_BYTES, Suite
from caliper_ci.repo.tree import is_secret, is_under, relative_to
from caliper_ci.specs.caliper_fixtures import SCRIPT_SUFFIXES, SPEC_DIR, names_in_asserts
from caliper_ci.specs.plugin_references import OUT_OF_A_FOLDER
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import CONTENT_FOLDERS, EVALS_FOLDER, FIXTURE_FOLDERS, NEVER_SEARCHED
from caliper_ci.text.decoding import to_text

REPOSITORY_FILES = frozenset({".github", ".gitignore", ".gitattributes", ".gitmodules", *CONFIG_FILES})
# Two levels above an installed skill is the agent's own settings folder.
NOT_SHARED_CONTENT = re.compile(
    r"^\.\./\.\./(\.(?!\./)|(CLAUDE|AGENTS|settings|config|auth|hooks)\b"
    r"|(agents|commands|plugins|rules|skills)/)"
    r"|(^|/)(SKILL\.md|(README|LICENSE|CHANGELOG|CONTRIBUTING|VERSIONS?)(\.\w+)?)$(?<!\w/README\.md)"
)


def is_shareable(catalog: Catalog, path: str) -> bool:
    """Whether any attempt may hold this file, as part of a skill or as a fixture."""
    real = catalog.tree.find_file(path)
    return real is not None and all(
        NEVER_SEARCHED.isdisjoint(candidate.split("/"))
        and not is_secret(candidate)
        and catalog.reading(candidate) is None
        for candidate in {path, real}
    )


def installed_files(catalog: Catalog, folder: str) -> dict[str, str]:
    """Each file's real path, by its path from the skill's folder. A shared file's starts with `../`."""
    files = _files_of_any_size(catalog, folder)
    return {path: real for path, real in files.items() if catalog.tree.size(real) <= MAX_FILE_BYTES}


def too_large_files(catalog: Catalog, folder: str) -> tuple[str, ...]:
    files = _files_of_any_size(catalog, folder)
    return tuple(path for path, real in files.items() if catalog.tree.size(real) > MAX_FILE_BYTES)


@lru_cache(maxsize=4096)
def _files_of_any_size(catalog: Catalog, folder: str) -> dict[str, str]:
    own = _own_files(catalog, folder)
    if not folder:  # no folder tells a partial clone which files are this skill's
        catalog.tree.will_read(own.values())
    return own | dict(_allowed(catalog, folder, _shared_paths(catalog, folder, own)))


@lru_cache(maxsize=4096)
def _own_files(catalog: Catalog, folder: str) -> dict[str, str]:
    paths = (path for path, _ in catalog.tree.walk(folder))
    own = (path for path in paths if folder or path.partition("/")[0] not in REPOSITORY_FILES)
    return dict(_allowed(catalog, folder, own))


@lru_cache(maxsize=4096)
def _withheld(catalog: Catalog, folder: str) -> set[str]:
    withheld = set(catalog.answer_key)
    for suite in (reading.suite for reading in catalog.readings_about(folder) if reading.suite):
        withheld.update(suite.answer_key, _spelled_out_fixtures(catalog, folder, suite))
        withheld.update(_golden_files(catalog, folder, suite))
    withheld.discard(posixpath.join(folder, SKILL_FILE))
    return withheld


def _allowed(catalog: Catalog, folder: str, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    withheld = _withheld(catalog, folder)
    evals = posixpath.join(folder, EVALS_FOLDER) + "/"
    for relative in paths:
        path = posixpath.normpath(posixpath.join(folder, relative))
        real = catalog.tree.find_file(path)
        if real is None or any(p in withheld or p.startswith(evals) for p in (path, real)):
            continue
        if catalog.config.ignores(path) or catalog.skills.is_from_a_past_run(real):
            continue
        if is_shareable(catalog, path):
            yield relative, real


def _shared_paths(catalog: Catalog, folder: str, own: dict[str, str]) -> Iterator[str]:
    """The files up to two levels above the skill that its Markdown points to, so that those links work."""
    for target in linked_paths(catalog, own):
        path = posixpath.normpath(posixpath.join(folder, target))
        other = catalog.skills.enclosing(path)
        if target.startswith("../../../"):
            continue
        if not other:
            yield target
        elif not is_under(folder, other):
            yield from (posixpath.relpath(used, folder) for used in _used_of_another(catalog, other, path))


def _used_of_another(catalog: Catalog, skill: str, path: str) -> list[str]:
    """Another skill's files that a pointer to `path` needs. A script may load those beside it."""
    used = posixpath.dirname(path) if path.endswith(SCRIPT_SUFFIXES) else path
    if path == skill:  # only a "see also"
        return []
    own = (posixpath.join(skill, name) for name in _own_files(catalog, skill) if name != SKILL_FILE)
    return [file for file in own if is_under(file, used)]


def linked_paths(catalog: Catalog, files: dict[str, str]) -> Iterator[str]:
    """What a skill's Markdown points to outside its folder, as paths from that folder."""
    for relative, real in files.items():
        if not relative.endswith(".md") or catalog.tree.size(real) > MAX_FILE_BYTES:
            continue
        for link in dict.fromkeys(OUT_OF_A_FOLDER.findall(to_text(catalog.tree.read(real)))):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(relative), link))
            if target.startswith("../") and not NOT_SHARED_CONTENT.search(target):
                yield target


def _golden_files(catalog: Catalog, folder: str, suite: Suite) -> list[str]:
    """The files that an assert names, however it builds the path, and no page or script of the skill does."""
    names = names_in_asserts(suite) - CONTENT_FOLDERS
    if not names:
        return []
    own = [path for path in catalog.tree.under(folder) if not catalog.skills.is_from_a_past_run(path)]
    own = [path for path in own if not is_under(path, posixpath.join(folder, EVALS_FOLDER))]
    named = {path for path in own if not names.isdisjoint(relative_to(path, folder).split("/"))}
    named &= suite.fixtures
    if not named:
        return []
    pages = {path for path in own if path.endswith((".md", *SCRIPT_SUFFIXES))} - suite.answer_key
    pages -= {path for path in named if posixpath.basename(path) != SKILL_FILE}
    text = "\n".join(_texts(catalog, sorted(pages)))
    return [path for path in named if not _is_mentioned(relative_to(path, folder), text)]


def _is_mentioned(path: str, text: str) -> bool:
    """Whether the text has the file's name, its name as a module, or a folder around it as a whole."""
    *folders, name = path.split("/")
    stem = posixpath.splitext(name)[0] if name.endswith(SCRIPT_SUFFIXES) else name
    as_a_whole = (rf"\b{re.escape(folder)}(/(?![\w-])|[`\"'])" for folder in folders)
    return stem in text or any(re.search(pattern, text) for pattern in as_a_whole)


def _spelled_out_fixtures(catalog: Catalog, folder: str, suite: Suite) -> Iterator[str]:
    """The fixtures whose paths the suite spells out, and the skill never does."""
    code = "\n".join(task.code for task in suite.tasks)
    inputs = {item.source for task in suite.tasks for item in task.inputs}
    for path in suite.fixtures:
        top = relative_to(path, folder).partition("/")[0]
        if not is_under(path, folder) or catalog.skills.is_content(folder, path):
            continue
        spelled = re.search(rf"{SPEC_DIR}\W{{1,12}}{re.escape(top)}(?![\w.-])", code)
        on_path = any(place != folder and is_under(path, place) for place in suite.extra_path)
        is_spelled_out = path in inputs or spelled or on_path or top in FIXTURE_FOLDERS
        if is_spelled_out and not _skill_uses(catalog, folder, top):
            yield path


def _skill_uses(catalog: Catalog, folder: str, name: str) -> bool:
    """Whether one of the skill's scripts or references has this name as part of a path, or in quotes."""
    places = [posixpath.join(folder, inner) for inner in ("scripts", "references")]
    paths = [path for place in places for path in catalog.tree.under(place)]
    mention = re.compile(rf"[/\"'`]{re.escape(name)}([/\"'`\s]|$)", re.ASCII)
    return any(map(mention.search, _texts(catalog, paths)))


def _texts(catalog: Catalog, paths: Iterable[str]) -> Iterator[str]:
    return (to_text(catalog.tree.read(path)) for path in paths if catalog.tree.size(path) <= MAX_FILE_BYTES)
