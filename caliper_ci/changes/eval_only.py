"""Finds the files in a skill's folder that belong to its evals, and could give an agent the answers."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from caliper_ci.changes.catalog import Catalog
from caliper_ci.model import MAX_FILE_BYTES, Suite
from caliper_ci.repo.tree import is_under, relative_to
from caliper_ci.specs.caliper_fixtures import SCRIPT_SUFFIXES, SPEC_DIR, names_in_asserts
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import CONTENT_FOLDERS, EVALS_FOLDER, FIXTURE_FOLDERS
from caliper_ci.text.decoding import to_text


def eval_only(catalog: Catalog, folder: str, suite: Suite) -> set[str]:
    return {*_spelled_out_fixtures(catalog, folder, suite), *_golden_files(catalog, folder, suite)}


def _golden_files(catalog: Catalog, folder: str, suite: Suite) -> list[str]:
    """The files that an assert names, however it builds the path, and no page or script of the skill does."""
    names = names_in_asserts(suite) - CONTENT_FOLDERS
    if not names:
        return []
    own = [path for path in catalog.tree.under(folder) if not _is_eval(catalog, folder, path)]
    named = {path for path in own if not names.isdisjoint(relative_to(path, folder).split("/"))}
    named &= suite.fixtures
    if not named:
        return []
    pages = {path for path in own if path.endswith((".md", *SCRIPT_SUFFIXES))} - suite.answer_key
    pages -= {path for path in named if posixpath.basename(path) != SKILL_FILE}
    text = "\n".join(_texts(catalog, sorted(pages)))
    return [path for path in named if not _is_mentioned(relative_to(path, folder), text)]


def _is_eval(catalog: Catalog, folder: str, path: str) -> bool:
    return is_under(path, posixpath.join(folder, EVALS_FOLDER)) or catalog.skills.is_from_a_past_run(path)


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
