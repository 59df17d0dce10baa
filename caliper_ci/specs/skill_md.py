"""Reads SKILL.md as leniently as the agents do."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from caliper_ci.documents.document import as_mapping, decode
from caliper_ci.documents.yaml_file import parse_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Skill
from caliper_ci.repo.tree import Tree
from caliper_ci.text.decoding import encoding_of, to_text

SKILL_FILE = "SKILL.md"
FRONT_MATTER = re.compile(r"\A\s*?---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
TOP_LEVEL_KEY = re.compile(r"^([\w-]+):(.*(?:\n[ \t-].*|\n(?=\n))*)", re.MULTILINE)
USABLE_NAME = re.compile(r"(?!\.\.|[/\[{])(?=.{0,63}\w)[^\\\n\0]{1,128}")
PATHS_KEY = re.compile(rb"""^(["']?)paths\1([ \t]*:)""", re.MULTILINE)
HOW_TO_START = "Start the file with `---`, `name: …`, `description: …` and `---`, each on its own line."


@dataclass(frozen=True)
class SkillMd:
    folder: str
    name: str
    front_matter: Mapping[str, Any]
    body: str
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    is_plain_page: bool = False
    """Whether the file has no front matter at all."""
    header: str = ""
    """The text before the body."""

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, SKILL_FILE)

    @property
    def page(self) -> str:
        """The body, after a blank line for each of the header's, so that its lines are the file's."""
        return "\n" * self.header.count("\n") + self.body

    def line_of(self, key: str) -> int:
        """The line of a key in the front matter, or else the first."""
        return _line_of(key, self.header)

    @property
    def install_name(self) -> str:
        """The name in a form that suits a folder, since many skills have names such as `My Skill`."""
        return re.sub(r"[^\w.-]+", "-", self.name).strip("-")[:64]

    @property
    def loads_only_when_named(self) -> bool:
        return str(self.front_matter.get("disable-model-invocation")).lower() == "true"

    @property
    def user_invocable(self) -> bool:
        return str(self.front_matter.get("user-invocable")).lower() != "false"

    @property
    def offered_description(self) -> str:
        if self.loads_only_when_named:
            return ""
        parts = (self.front_matter.get(key) for key in ("description", "when_to_use"))
        return " ".join(str(part) for part in parts if part)


def without_paths(content: bytes) -> bytes:
    """Renames a SKILL.md's `paths` key to one that no agent reads. Every line stays where it was."""
    return PATHS_KEY.sub(rb"\1x-paths\1\2", content, count=1)


def read_skill_md(tree: Tree, folder: str) -> SkillMd:
    """Reads a skill, and never raises. A skill with no usable name is named after its folder."""
    path = posixpath.join(folder, SKILL_FILE)
    fallback = posixpath.basename(folder)
    if not USABLE_NAME.fullmatch(fallback):
        fallback = "skill"
    content = tree.read(tree.find_file(path) or path)
    try:
        text = decode(path, content)
    except BadInput as error:
        return SkillMd(folder, fallback, {}, "", error.problems)
    match = FRONT_MATTER.match(text)
    if not match:
        is_plain = not text.lstrip().startswith("---")
        cause = "There is no front matter." if is_plain else "The front matter is never closed."
        problem = Problem(cause, HOW_TO_START, path, 1)
        return SkillMd(folder, fallback, {}, text, errors=(problem,), is_plain_page=is_plain)

    blank_lines = "\n" * text.count("\n", 0, match.start(1))  # so that YAML errors give the file's lines
    front_matter, warnings = _read_front_matter(path, blank_lines + match[1])
    name = front_matter.get("name")
    body = text[match.end() :]
    if isinstance(name, str | int) and USABLE_NAME.fullmatch(str(name).strip()):
        warnings += _why_not_offered(path, content, text, front_matter)
        return SkillMd(folder, str(name).strip(), front_matter, body, warnings=warnings, header=match[0])
    cause = f"{name!r:.80} cannot be a skill's name." if name else "The front matter has no name."
    problem = Problem(cause, f"Write `name: {fallback}`.", path, _line_of("name", match[0]))
    return SkillMd(folder, fallback, front_matter, body, errors=warnings or (problem,), header=match[0])


def _line_of(key: str, header: str) -> int:
    found = re.search(rf"""^["']?{re.escape(key)}["']?[ \t]*:""", header, re.MULTILINE)
    return 1 + header.count("\n", 0, found.start()) if found else 1


def _read_front_matter(path: str, text: str) -> tuple[dict[str, Any], tuple[Problem, ...]]:
    """Parses front matter. Invalid YAML is read as `key: value` lines, and its problems are returned."""
    try:
        return as_mapping(parse_yaml(path, text).data), ()
    except BadInput as error:
        pairs = {key: " ".join(value.split()).strip("\"'") for key, value in TOP_LEVEL_KEY.findall(text)}
        return pairs, error.problems


def _why_not_offered(path: str, content: bytes, text: str, keys: Mapping[str, Any]) -> tuple[Problem, ...]:
    """Returns a warning for a file that we can read, but from which Claude Code 2.1 gets no description."""
    if not encoding_of(content).startswith("utf-8"):
        cause = "Claude Code cannot read UTF-16, and will not load this skill."
        return (Problem(cause, "Save it as UTF-8.", path, 1),)
    if not text.startswith("---"):
        cause = (
            "Claude Code ignores front matter that does not start the file, and will not choose this skill."
        )
        return (Problem(cause, "Remove what stands before `---`.", path, 1),)
    if not keys.get("description") and not keys.get("disable-model-invocation"):
        cause = "With no description, an agent cannot tell when to load this skill."
        return (Problem(cause, "Add one.", path, 1),)
    return ()


def page_of(skill: Skill) -> str:
    """The text of the SKILL.md that a skill is installed with."""
    return to_text(next((file.content for file in skill.files if file.path == SKILL_FILE), b""))
