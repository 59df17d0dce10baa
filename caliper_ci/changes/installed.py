"""Which files of a skill an agent gets. The rest is answer key, secret or clutter."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import CONFIG_FILES
from caliper_ci.model import Suite
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import EVALS_FOLDER, FIXTURE_FOLDERS, NEVER_SEARCHED
from caliper_ci.tree import is_secret, is_under, relative_to

MAX_FILE_BYTES = 5 * 1024 * 1024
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


@lru_cache(maxsize=4096)
def installed_files(catalog: Catalog, folder: str) -> dict[str, str]:
    """Real paths by their path from the skill's folder, which starts with `../` for a shared file."""
    tree = catalog.tree
    suites = [reading.suite for reading in catalog.readings_about(folder) if reading.suite]
    withheld = {path for suite in suites for path in (*suite.answer_key, *_eval_only(catalog, folder, suite))}
    withheld.discard(posixpath.join(folder, SKILL_FILE))
    evals = posixpath.join(folder, EVALS_FOLDER) + "/"

    def allowed(paths: Iterator[str]) -> Iterator[tuple[str, str]]:
        for relative in paths:
            path = posixpath.normpath(posixpath.join(folder, relative))
            real = tree.find_file(path)
            if real is None or any(p in withheld or p.startswith(evals) for p in (path, real)):
                continue
            small = (entry := tree.entry(real)) and entry.size <= MAX_FILE_BYTES
            if small and not catalog.config.ignores(path) and is_shareable(catalog, path):
                yield relative, real

    files = dict(allowed(_own_paths(catalog, folder)))
    return files | dict(allowed(_shared_paths(catalog, folder, files)))


def _own_paths(catalog: Catalog, folder: str) -> Iterator[str]:
    tree = catalog.tree
    for path in tree.under(folder):
        relative = relative_to(path, folder)
        if not folder and relative.partition("/")[0] in REPOSITORY_FILES:
            continue
        yield relative
        target = tree.resolve(path) if (entry := tree.entry(path)) and entry.is_link else None
        if target is not None and not is_under(folder, target) and not is_under(path, target):
            yield from (f"{relative}/{relative_to(inner, target)}" for inner in tree.under(target))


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


def _eval_only(catalog: Catalog, folder: str, suite: Suite) -> Iterator[str]:
    """Fixtures that share the skill's folder: the suite spells them out, and the skill never does."""
    code = "\n".join(task.code for task in suite.tasks)
    inputs = {item.source for task in suite.tasks for item in task.inputs}
    for path in suite.fixtures:
        top = relative_to(path, folder).partition("/")[0]
        if not is_under(path, folder) or catalog.skills.is_content(folder, path):
            continue
        spelled = re.search(rf"{SPEC_DIR}\W{{1,12}}{re.escape(top)}(?![\w.-])", code)
        on_path = any(place != folder and is_under(path, place) for place in suite.extra_path)
        if (path in inputs or spelled or on_path or top in FIXTURE_FOLDERS) and not _scripts_use(
            catalog, folder, top
        ):
            yield path


def _scripts_use(catalog: Catalog, folder: str, name: str) -> bool:
    paths = [
        path
        for inner in ("scripts", "references")
        for path in catalog.tree.under(posixpath.join(folder, inner))
    ]
    catalog.tree.preload(paths)
    mention = re.compile(rb"[/\"'`]%b[/\"'`\s]" % re.escape(name.encode()))
    return any(mention.search(catalog.tree.read(path) + b"\n") for path in paths)
