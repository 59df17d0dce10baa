"""Reads a Markdown page whose front matter, if it has any, must be valid YAML."""

from caliper_ci.documents.document import Document, decode
from caliper_ci.documents.yaml_file import parse_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.tree import Tree
from caliper_ci.specs.skill_md import FRONT_MATTER


def read_page(tree: Tree, path: str) -> tuple[Document | None, str]:
    """Returns the front matter, with the file's own line numbers, and the body. Raises BadInput."""
    text = decode(path, tree.peek(tree.find_file(path) or path))
    match = FRONT_MATTER.match(text)
    if match is None:
        if text.lstrip().startswith("---\n"):
            raise BadInput(Problem("The front matter is never closed.", "End it with a line `---`.", path, 1))
        return None, text
    blank_lines = "\n" * text.count("\n", 0, match.start(1))
    document = parse_yaml(path, blank_lines + match[1])
    if document.data is None:
        document = Document(path, {}, document.line_of)
    return document, text[match.end() :]
