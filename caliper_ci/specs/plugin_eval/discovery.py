"""Finds the folders that are cases, and the eval folder that each belongs to."""

import posixpath
import re
from collections.abc import Callable, Iterable

from caliper_ci.documents.document import as_mapping, as_text
from caliper_ci.repo.tree import is_under, parents, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.specs.mocks import MOCKS_FOLDER
from caliper_ci.specs.plugin_manifest import MANIFEST
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import EVALS_FOLDER, NEVER_SEARCHED
from caliper_ci.text.decoding import to_text

PROMPT_FILE = "prompt.md"
CASE_FILE = "case.yaml"
GRADERS_FOLDER = "graders"
NOT_SEARCHED = frozenset({"results", MOCKS_FOLDER, ".claude", *NEVER_SEARCHED})
NAMED_FOR_EVALS = re.compile(r"(?<![a-z])evals?(?![a-z])")
OWN_KEY = re.compile(r"""(^|[\r{,])[ \t]*["']?(graders|execution)["']?[ \t]*:""", re.MULTILINE)
FILE_OF_A_CASE = re.compile(r"(.+?)/(prompt\.md|case\.ya?ml|graders/[^/]+\.md)", re.IGNORECASE)


def find_case_folders(
    paths: Iterable[str], context: Context, is_free: Callable[[str], bool]
) -> dict[str, list[str]]:
    """The folders of the cases among these files, by their eval folder.

    Beside real cases, a folder with only some part of one counts too, so that it is named as a case that
    cannot run. `is_free` says that such a file is no fixture, and nothing that another format reads.
    """
    files: dict[str, list[str]] = {}
    for match in filter(None, map(FILE_OF_A_CASE.fullmatch, paths)):
        files.setdefault(match[1], []).append(match[0])
    certain = {folder for folder in files if has_own_keys(folder, context)}
    in_use = {eval_folder_of(folder, context) for folder in certain} - {None}
    found: dict[str, list[str]] = {}
    for folder in sorted(files) if in_use else ():
        evals = eval_folder_of(folder, context)
        if evals is None or evals not in in_use or not certain.isdisjoint(parents(folder)):
            continue
        if folder in certain or (folder != evals and all(map(is_free, files[folder]))):
            found.setdefault(evals, []).append(folder)
    return found


def eval_folder_of(folder: str, context: Context) -> str | None:
    """The outermost eval folder that is `folder` or lies around it, if cases are looked for there."""
    if context.config.ignores(folder) or not NEVER_SEARCHED.isdisjoint(folder.split("/")):
        return None
    around = [place for place in (folder, *parents(folder)) if place and is_under(place, context.root)]
    # A skill or a plugin may itself be called `evals`.
    around = [place for place in around if place != context.root and not _is_a_package(place, context)]
    declared = _declared_folders(folder, context)
    places = [place for place in around if posixpath.basename(place) == EVALS_FOLDER or place in declared]
    if not places:  # a workflow can name another, with `--eval-dir`
        places = [place for place in around if NAMED_FOR_EVALS.search(posixpath.basename(place))]
    if not places or not NOT_SEARCHED.isdisjoint(relative_to(folder, places[-1]).split("/")):
        return None
    is_a_sample = not context.is_external and context.skills.is_mock(posixpath.dirname(places[-1]))
    return None if is_a_sample else places[-1]


def _is_a_package(folder: str, context: Context) -> bool:
    return any(context.tree.entry(posixpath.join(folder, name)) for name in (SKILL_FILE, MANIFEST))


def is_part_of_a_case(path: str, context: Context) -> bool:
    """Whether a file lies in a case of this format, so that it is no eval file of another."""
    graded = (folder for folder in parents(path) if has_own_keys(folder, context))
    return any(eval_folder_of(folder, context) is not None for folder in graded)


def has_own_keys(folder: str, context: Context) -> bool:
    """Whether a folder is plainly of this format. Other tools call their files case.yaml too."""
    tree = context.tree
    case_file = tree.find_file(folder, CASE_FILE) or tree.find_file(folder, "case.yml")
    if not (case_file or tree.find_file(folder, PROMPT_FILE) or tree.find_file(folder, "PROMPT.md")):
        return False
    if tree.is_folder(tree.resolve(folder, GRADERS_FOLDER) or f"{folder}/{GRADERS_FOLDER}"):
        return True
    return case_file is not None and OWN_KEY.search(to_text(tree.peek(case_file))) is not None


def _declared_folders(folder: str, context: Context) -> set[str | None]:
    """The eval folders that the manifests around `folder` name."""
    if context.is_external:
        return set()
    found = set()
    for plugin in context.skills.plugins.around(folder):
        if written := as_text(as_mapping(plugin.manifest.get("experimental")).get("evals")):
            found.add(context.tree.resolve(plugin.root, written) or None)
    return found
