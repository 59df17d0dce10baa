"""Which files of a skill an agent gets. The rest is answer key, secret or clutter."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.eval_only import eval_only
from caliper_ci.config import CONFIG_FILES
from caliper_ci.model import MAX_FILE_BYTES
from caliper_ci.repo.tree import is_secret
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import EVALS_FOLDER, NEVER_SEARCHED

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
    """Real paths by their path from the skill's folder, which starts with `../` for a shared file."""
    return {path: real for path, real in _its_files(catalog, folder).items() if _fits(catalog, real)}


def too_large_files(catalog: Catalog, folder: str) -> tuple[str, ...]:
    return tuple(path for path, real in _its_files(catalog, folder).items() if not _fits(catalog, real))


def _fits(catalog: Catalog, real: str) -> bool:
    entry = catalog.tree.entry(real)
    return entry is not None and entry.size <= MAX_FILE_BYTES


@lru_cache(maxsize=4096)
def _its_files(catalog: Catalog, folder: str) -> dict[str, str]:
    tree = catalog.tree
    suites = [reading.suite for reading in catalog.readings_about(folder) if reading.suite]
    withheld = {path for suite in suites for path in (*suite.answer_key, *eval_only(catalog, folder, suite))}
    withheld.update(catalog.answer_key)
    withheld.discard(posixpath.join(folder, SKILL_FILE))
    evals = posixpath.join(folder, EVALS_FOLDER) + "/"

    def allowed(paths: Iterator[str]) -> Iterator[tuple[str, str]]:
        for relative in paths:
            path = posixpath.normpath(posixpath.join(folder, relative))
            real = tree.find_file(path)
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
    """Files up to two levels above the skill that its Markdown points to, so that those links work."""
    for target in linked_paths(catalog, own):
        in_a_skill = catalog.skills.enclosing(posixpath.normpath(posixpath.join(folder, target)))
        if not in_a_skill and not target.startswith("../../../"):
            yield target


def linked_paths(catalog: Catalog, files: dict[str, str]) -> Iterator[str]:
    """What a skill's Markdown points to outside its folder, as paths from that folder."""
    pages = {relative: real for relative, real in files.items() if relative.endswith(".md")}
    catalog.tree.preload(pages.values())
    for relative, real in pages.items():
        for link in dict.fromkeys(RELATIVE_PATH.findall(catalog.tree.read(real).decode(errors="replace"))):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(relative), link))
            if target.startswith("../") and not NOT_SHARED_CONTENT.search(target):
                yield target
