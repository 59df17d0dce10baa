"""Reads `.vally.yaml`, which says where a project's suites are, and holds what they share."""

import posixpath

from caliper_ci.documents.document import Document, as_list, as_mapping
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput
from caliper_ci.repo.tree import is_under, parents, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.text.globs import globbed, is_usable

PROJECT_FILE = ".vally.yaml"
SUFFIXES = (".yaml", ".yml")
USUAL_NAMES = ["eval.yaml", "eval.yml"]


def project_file_of(path: str, context: Context) -> str | None:
    """The nearest `.vally.yaml` above a file."""
    folders = (folder for folder in parents(path) if is_under(folder, context.root))
    places = (posixpath.join(folder, PROJECT_FILE) for folder in folders)
    return next((place for place in places if context.tree.entry(place)), None)


def load_settings(path: str, context: Context) -> Document:
    """Reads a file that many suites share, once. Raises BadInput."""
    if path not in context.shared_documents:
        real = context.tree.find_file(path)
        try:
            document = load_yaml(path, context.tree.peek(real) if real else b"")
            context.shared_documents[path] = document.as_written()
        except BadInput as error:
            context.shared_documents[path] = error
    found = context.shared_documents[path]
    if isinstance(found, BadInput):
        raise BadInput(*found.problems)
    return found


def is_named_by_project(path: str, context: Context) -> bool:
    """Whether `.vally.yaml` takes the file for a suite, by its `paths` or in one of its `suites`."""
    project_file = project_file_of(path, context) if path.endswith(SUFFIXES) else None
    if project_file is None:
        return False
    try:
        settings = as_mapping(load_settings(project_file, context).data)
    except BadInput:  # the suites that need it say so
        return False
    paths, within = as_mapping(settings.get("paths")), relative_to(path, posixpath.dirname(project_file))
    places = list(as_list(paths.get("evals")))
    for suite in as_mapping(settings.get("suites")).values():
        places += as_list(as_mapping(suite).get("evals"))
    if _any_matches(places, [within]):
        return True
    has_the_name = _any_matches(
        as_list(paths.get("evalFilenames")) or USUAL_NAMES, [posixpath.basename(path)]
    )
    return has_the_name and _any_matches(places, [folder or "." for folder in parents(within)])


def _any_matches(patterns: list[str], paths: list[str]) -> bool:
    globs = (posixpath.normpath(pattern) for pattern in patterns if isinstance(pattern, str))
    return any(globbed(pattern, paths) for pattern in globs if is_usable(pattern))
