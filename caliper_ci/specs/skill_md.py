"""SKILL.md, read as leniently as the agents read it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from caliper_ci.documents.document import decode, is_wide
from caliper_ci.documents.yaml_file import parse_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.tree import Tree

SKILL_FILE = "SKILL.md"
FRONT_MATTER = re.compile(r"\A\s*?---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
TOP_LEVEL_KEY = re.compile(r"^([\w-]+):(.*(?:\n[ \t-].*|\n(?=\n))*)", re.MULTILINE)
USABLE_NAME = re.compile(r"(?!\.\.|[/\[{])(?=.{0,63}\w)[^\\\n\0]{1,128}")
PATHS_KEY = re.compile(rb"""^(["']?)paths\1([ \t]*:)""", re.MULTILINE)
NO_FRONT_MATTER = "There is no front matter."
HOW_TO_START = "Start the file with `---`, `name: …`, `description: …` and `---`, each on its own line."


@dataclass(frozen=True)
class SkillMd:
    folder: str
    name: str
    front_matter: Mapping[str, Any]
    body: str
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()

    @property
    def install_name(self) -> str:
        """The name as a folder, for the many skills that are called `My Skill`."""
        return re.sub(r"[^\w.-]+", "-", self.name).strip("-")[:64]

    @property
    def is_plain_page(self) -> bool:
        return any(problem.cause == NO_FRONT_MATTER for problem in self.errors)

    @property
    def loads_only_when_named(self) -> bool:
        return str(self.front_matter.get("disable-model-invocation")).lower() == "true"

    @property
    def user_invocable(self) -> bool:
        return str(self.front_matter.get("user-invocable")).lower() != "false"

    @property
    def offered_description(self) -> str:
        parts = (self.front_matter.get(key) for key in ("description", "when_to_use"))
        return "" if self.loads_only_when_named else " ".join(str(part) for part in parts if part)


def without_paths(content: bytes) -> bytes:
    """A SKILL.md whose `paths` key has a name that no agent reads. Every line stays where it was."""
    return PATHS_KEY.sub(rb"\1x-paths\1\2", content, count=1)


def read_skill_md(tree: Tree, folder: str) -> SkillMd:
    """Never raises: a skill with errors is still named, after its folder if need be."""
    path = posixpath.join(folder, SKILL_FILE)
    fallback = posixpath.basename(folder)
    fallback = fallback if USABLE_NAME.fullmatch(fallback) else "skill"
    content = tree.read(tree.find_file(path) or path)
    try:
        text = decode(path, content)
    except BadInput as error:
        return SkillMd(folder, fallback, {}, "", error.problems)
    match = FRONT_MATTER.match(text)
    if not match:
        opened = text.lstrip().startswith("---")
        cause = "The front matter is never closed." if opened else NO_FRONT_MATTER
        return SkillMd(folder, fallback, {}, text, (Problem(cause, HOW_TO_START, path, 1),))

    lines_before = "\n" * text.count("\n", 0, match.start(1))
    front_matter, warnings = _read_front_matter(path, lines_before + match[1])
    name, body = front_matter.get("name"), text[match.end() :]
    if isinstance(name, str | int) and USABLE_NAME.fullmatch(str(name).strip()):
        warnings += tuple(_why_not_offered(path, content, text, front_matter))
        return SkillMd(folder, str(name).strip(), front_matter, body, (), warnings)
    name_line = re.search(r"^name:", match[0], re.MULTILINE)
    line = match[0].count("\n", 0, name_line.start()) + 1 if name_line else 1
    cause = f"{name!r:.80} cannot be a skill's name." if name else "The front matter has no name."
    problem = Problem(cause, f"Write `name: {fallback}`.", path, line)
    return SkillMd(folder, fallback, front_matter, body, warnings or (problem,))


def _read_front_matter(path: str, text: str) -> tuple[dict[str, Any], tuple[Problem, ...]]:
    try:
        data = parse_yaml(path, text).data
    except BadInput as error:
        pairs = {key: " ".join(value.split()).strip("\"'") for key, value in TOP_LEVEL_KEY.findall(text)}
        return pairs, error.problems
    return (data if isinstance(data, dict) else {}), ()


def _why_not_offered(
    path: str, content: bytes, text: str, front_matter: Mapping[str, Any]
) -> Iterator[Problem]:
    """We can read these, but Claude Code 2.1 gets no description from them."""
    if is_wide(content):
        yield Problem(
            "Claude Code cannot read UTF-16, and will not load this skill.", "Save it as UTF-8.", path, 1
        )
    elif not text.startswith("---"):
        cause = (
            "Claude Code ignores front matter that does not start the file, and will not choose this skill."
        )
        yield Problem(cause, "Remove what stands before `---`.", path, 1)
    elif not front_matter.get("description") and not front_matter.get("disable-model-invocation"):
        yield Problem(
            "With no description, an agent cannot tell when to load this skill.", "Add one.", path, 1
        )
