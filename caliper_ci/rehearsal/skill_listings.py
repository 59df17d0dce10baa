"""The skills that a request offers the model, in each agent's way of listing them."""

import html
import re
from dataclasses import dataclass

from caliper_ci.rehearsal.wire import Exchange

AS_XML = re.compile(
    r"<skill>\s*<name>(.*?)</name>\s*<description>(.*?)</description>\s*<location>(.*?)</location>", re.DOTALL
)
LIST_START = re.compile(r"The following skills are available|(?<!/)(?i:available.skills)[>:]?\n")
LIST_END = re.compile(r"</available_skills>|\nThe following workflows|\n### How to use|</skills_")
ITEM = re.compile(r"^(?: {4})?- ([\w.:-]+): (.*(?:\n(?! *- [\w.:-]+(?:: |$)|#| {2}\S+:$).+)*)", re.MULTILINE)
NAMES_ALONE = re.compile(r"Available skills: (.*)\.$")
PATH = re.compile(r"\s*(?:(?:Path|Absolute path): (\S+)|\(file: (\S+)\))")
ROOT = re.compile(r"^- `(r\d+)` = `(.*)`$", re.MULTILINE)


@dataclass(frozen=True)
class Listed:
    description: str
    path: str = ""


def listed_skills(exchange: Exchange) -> dict[str, Listed]:
    for _, text in exchange.texts:
        if found := AS_XML.findall(text):
            return {name: Listed(html.unescape(about), html.unescape(path)) for name, about, path in found}
        listing = LIST_END.split(LIST_START.split(text)[-1])[0] if LIST_START.search(text) else ""
        if found := ITEM.findall(listing):
            return {name: _listed(rest, dict(ROOT.findall(text))) for name, rest in found}
    in_a_tool = NAMES_ALONE.search(exchange.tools.get("skills", ""))
    return dict.fromkeys(in_a_tool[1].split(", "), Listed("")) if in_a_tool else {}


def _listed(item: str, roots: dict[str, str]) -> Listed:
    """Codex shortens paths with a table of `roots`."""
    path = PATH.search(item)
    if path is None:
        return Listed(item)
    root, slash, rest = (path[1] or path[2]).partition("/")
    return Listed(item[: path.start()], roots.get(root, root) + slash + rest)
