"""Files in a skill's folder that belong to its evals. An agent that had them could read its answers."""

import posixpath
import re
from collections.abc import Iterator

from caliper_ci.changes.catalog import Catalog
from caliper_ci.model import Suite
from caliper_ci.repo.tree import is_under, relative_to
from caliper_ci.specs.caliper_fixtures import SCRIPT_SUFFIXES, SPEC_DIR, names_in_asserts
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import CONTENT_FOLDERS, EVALS_FOLDER, FIXTURE_FOLDERS


def eval_only(catalog: Catalog, folder: str, suite: Suite) -> set[str]:
    return {*_spelled_out_fixtures(catalog, folder, suite), *_golden_files(catalog, folder, suite)}


def _golden_files(catalog: Catalog, folder: str, suite: Suite) -> Iterator[str]:
    """An assert names them, however it builds the path, and no other page or script of the skill does."""
    names = names_in_asserts(suite) - CONTENT_FOLDERS
    own = [path for path in catalog.tree.under(folder) if names and not _is_eval(catalog, folder, path)]
    named = {path for path in own if not names.isdisjoint(relative_to(path, folder).split("/"))}
    named &= suite.fixtures
    if not named:
        return
    pages = [
        path for path in own if path.endswith((".md", *SCRIPT_SUFFIXES)) and path not in suite.answer_key
    ]
    pages = [path for path in pages if path not in named or posixpath.basename(path) == SKILL_FILE]
    catalog.tree.preload(pages)
    told = b"\n".join(map(catalog.tree.read, pages)).decode(errors="replace")
    yield from (path for path in named if not _is_mentioned(relative_to(path, folder), told))


def _is_eval(catalog: Catalog, folder: str, path: str) -> bool:
    return is_under(path, posixpath.join(folder, EVALS_FOLDER)) or catalog.skills.is_from_a_past_run(path)


def _is_mentioned(path: str, text: str) -> bool:
    """By its name, as a module that a script imports, or by a folder around it as a whole."""
    *folders, name = path.split("/")
    stem = posixpath.splitext(name)[0] if name.endswith(SCRIPT_SUFFIXES) else name
    as_a_whole = (rf"\b{re.escape(folder)}(/(?![\w-])|[`\"'])" for folder in folders)
    return stem in text or any(re.search(pattern, text) for pattern in as_a_whole)


def _spelled_out_fixtures(catalog: Catalog, folder: str, suite: Suite) -> Iterator[str]:
    """The suite spells them out, and the skill never does."""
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
