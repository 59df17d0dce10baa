"""Decides which of a skill's files an agent gets. The answer key, secrets and clutter are left out."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.eval_only import eval_only
from caliper_ci.config import CONFIG_FILES
from caliper_ci.model import MAX_FILE_BYTES
from caliper_ci.repo.tree import is_secret
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import EVALS_FOLDER, NEVER_SEARCHED
from caliper_ci.text.decoding import to_text

REPOSITORY_FILES = frozenset({".github", ".gitignore", ".gitattributes", ".gitmodules", *CONFIG_FILES})
RELATIVE_PATH = re.compile(r"(?<![\w./])\.\./[\w./@+-]{0,255}\w")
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
    suites = [reading.suite for reading in catalog.readings_about(folder) if reading.suite]
    withheld = {path for suite in suites for path in (*suite.answer_key, *eval_only(catalog, folder, suite))}
    withheld.update(catalog.answer_key)
    withheld.discard(posixpath.join(folder, SKILL_FILE))
    evals = posixpath.join(folder, EVALS_FOLDER) + "/"

    def allowed(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        for relative in paths:
            path = posixpath.normpath(posixpath.join(folder, relative))
            real = catalog.tree.find_file(path)
            if real is None or any(p in withheld or p.startswith(evals) for p in (path, real)):
                continue
            if catalog.config.ignores(path) or catalog.skills.is_from_a_past_run(real):
                continue
            if is_shareable(catalog, path):
                yield relative, real

    files = dict(allowed(_own_paths(catalog, folder)))
    return files | dict(allowed(_shared_paths(catalog, folder, files)))


def _own_paths(catalog: Catalog, folder: str) -> Iterator[str]:
    for relative, _ in catalog.tree.walk(folder):
        if folder or relative.partition("/")[0] not in REPOSITORY_FILES:
            yield relative


def _shared_paths(catalog: Catalog, folder: str, own: dict[str, str]) -> Iterator[str]:
    """The files up to two levels above the skill that its Markdown points to, so that those links work."""
    for target in linked_paths(catalog, own):
        in_a_skill = catalog.skills.enclosing(posixpath.normpath(posixpath.join(folder, target)))
        if not in_a_skill and not target.startswith("../../../"):
            yield target


def linked_paths(catalog: Catalog, files: dict[str, str]) -> Iterator[str]:
    """What a skill's Markdown points to outside its folder, as paths from that folder."""
    for relative, real in files.items():
        if not relative.endswith(".md") or catalog.tree.size(real) > MAX_FILE_BYTES:
            continue
        for link in dict.fromkeys(RELATIVE_PATH.findall(to_text(catalog.tree.read(real)))):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(relative), link))
            if target.startswith("../") and not NOT_SHARED_CONTENT.search(target):
                yield target
