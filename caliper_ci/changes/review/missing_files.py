"""Links and paths in a skill's pages that lead to no file.

Skills also name the files of the user's project, files that they will write, and examples. So a path counts
only if it surely means a file of the skill: the base had it, it is a link into a skill, or SKILL.md itself
names it as it names the skill's other files.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from caliper_ci.changes.review.versions import Version
from caliper_ci.documents.document import decode
from caliper_ci.documents.markdown import Kind, Piece, pieces_of
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.skill_md import SKILL_FILE

MAX_PAGE_BYTES = 1024 * 1024
MENTIONS_IN_A_SKILL_ABOUT_SKILLS = 3
OWN_FOLDER = r"(?:\$\{?\w*SKILL_(?:DIR|ROOT|PATH)\}?\"?|\{baseDir\}|<skill[-_](?:dir|root|path)>)/"
PATH = re.compile(
    rf"(?P<own>{OWN_FOLDER})?(?(own)|(?<![\w./$}}>*~\\:=+-]))"
    r"(?P<path>(?:[\w.+-]{1,100}/){0,12}[\w+-][\w.+-]{0,100}\.[A-Za-z]\w{0,7})(?![\w/*{<$-]|\.\w)"
)
NO_FILE = re.compile(r"^(/|~|[\w+.-]+:|www\.)|[{}<>$*\[\]|…]|\.\.\.|\bpath/to\b")
DOT_FOLDER = re.compile(r"(^|/)\.\w[^/]*/")
PLACEHOLDER = re.compile(
    r"(^|[/_.-])(foo|bar|xxx?|yyyy|nnn?|your|my|name|file(name)?|example)([/_.-]|$)", re.I
)
NOT_YET_THERE = re.compile(
    r"\b(e\.g\b|for (example|instance)|examples?\b\W{0,3}:|such as|like\b|if (it |they |that file )?exists?"
    r"|if (present|available)|optional|would\b|creat(e|es|ed|ing)\b|generat(e|es|ed)\b"
    r"|(sav\w+|writ\w+|copy) .{0,60}(\bto\b|→|->)|add to\b)",
    re.IGNORECASE,
)
FOR_PEOPLE = re.compile(r"(^|/)(CHANGELOG|CREATION-LOG|HISTORY|SOURCES|TODOS?)\.md$", re.IGNORECASE)
SAMPLE_PAGE = re.compile(
    r"(^|/)(assets|templates?|examples?|samples?)/|(template|sample)[^/]*$", re.IGNORECASE
)
"""Its links are meant for the place that it will be copied to."""
FENCE = re.compile(r"^ {0,3}```", re.MULTILINE)
SHELLS = ("sh", "bash", "shell", "console", "zsh", "powershell", "pwsh", "!")
PROJECT_TOOL = re.compile(r"^[ \t$]*(python3? -m )?(docker|kubectl|helm|make|pytest|git)\b", re.MULTILINE)
USUAL_FOLDERS = ("references", "scripts")
"""In prose, a path in one counts even if the skill has no such folder. A command may be for any project."""


class Mention(NamedTuple):
    page: str
    """Its path in the skill."""
    line: int
    target: str
    is_surely_ours: bool


def missing_files(base: Version | None, head: Version) -> Iterator[Problem]:
    # With no file gone, only a page that changed can have a new flaw.
    pages = _pages(head)
    if base and base.skill.folder == head.skill.folder and base.installed.keys() <= head.installed.keys():
        pages = [page for page in pages if _differs(page, base, head)]
    broken = [mention for page in pages for mention in _broken_mentions(head, page)]
    if not broken:
        return
    old_flaws = (
        {_flaw(each) for page in _pages(base) for each in _broken_mentions(base, page)} if base else ()
    )
    reported = set()
    for mention in broken:
        was_there = _found_in_the_base(mention, base, head) if base else None
        is_news = was_there or (mention.is_surely_ours and _flaw(mention) not in old_flaws)
        if is_news and (mention.page, mention.target) not in reported:
            reported.add((mention.page, mention.target))
            yield _problem(mention, head, was_deleted=bool(was_there))


def _pages(version: Version) -> list[str]:
    pages = (page for page in version.files if page.endswith(".md") and not FOR_PEOPLE.search(page))
    return sorted(page for page in pages if version.tree.size(version.files[page]) <= MAX_PAGE_BYTES)


def _differs(page: str, base: Version, head: Version) -> bool:
    return page not in base.files or base.tree.read(base.files[page]) != head.tree.read(head.files[page])


def _flaw(mention: Mention) -> str:
    """The same flaw stays the same when its text moves to another page."""
    return posixpath.normpath(mention.target).lstrip("./")


def _broken_mentions(version: Version, page: str) -> Iterator[Mention]:
    try:
        text = decode(page, version.tree.read(version.files[page]))
    except BadInput:  # it is no text, whatever its name
        return
    pieces = list(pieces_of(text))
    folders = {path.partition("/")[0] for path in version.files if "/" in path}
    # Reference pages are full of sample projects, and a skill about skills of sample skills.
    means_its_paths = page == SKILL_FILE and text.count(SKILL_FILE) < MENTIONS_IN_A_SKILL_ABOUT_SKILLS
    still_to_come = _still_to_come(text, pieces) if means_its_paths else set()
    is_in_a_sample = bool(SAMPLE_PAGE.search(page))
    for piece in pieces:
        is_in_a_sample = is_in_a_sample or _was_closed_early(piece.block)
        for target, is_marked in _targets(piece):
            if _find(version, page, target) is not None:
                continue
            top = target.removeprefix("./").partition("/")[0]
            starts_as_ours = top in folders or (top in USUAL_FOLDERS and piece.kind is not Kind.BLOCK)
            if piece.kind is Kind.LINK:
                is_ours = starts_as_ours or (is_marked and _leads_into_a_skill(version, page, target))
            else:
                is_an_order = piece.kind is not Kind.BLOCK or _runs_the_skills_commands(piece)
                is_ours = is_marked or (starts_as_ours and is_an_order and not _is_anothers(target, version))
                is_ours = is_ours and means_its_paths and target not in still_to_come
            is_an_example = is_in_a_sample or PLACEHOLDER.search(target)
            yield Mention(page, piece.line, target, is_ours and not is_an_example)


def _still_to_come(text: str, pieces: list[Piece]) -> set[str]:
    """A page says once that a file is an example or will be made, and then names it freely."""
    lines = {number for number, line in enumerate(text.split("\n"), 1) if NOT_YET_THERE.search(line)}
    return {target for piece in pieces if piece.line in lines for target, _ in _targets(piece)}


@lru_cache(maxsize=1)  # it is asked for each line of the block
def _was_closed_early(block: str) -> bool:
    """A sample page with a code block of its own ends at that one's fence, and its rest reads as prose."""
    return len(FENCE.findall(block)) % 2 == 1


def _leads_into_a_skill(version: Version, page: str, target: str) -> bool:
    """Other links are for the user's project, or for a skill that is installed from elsewhere."""
    if DOT_FOLDER.search(target):
        return False
    real = version.tree.resolve(posixpath.dirname(version.files[page]), target)
    return real is not None and version.catalog.skills.enclosing(real) is not None


def _runs_the_skills_commands(piece: Piece) -> bool:
    return piece.language in SHELLS and not _works_on_a_project(piece.block)


@lru_cache(maxsize=1)  # it is asked for each line of the block
def _works_on_a_project(block: str) -> bool:
    return PROJECT_TOOL.search(block) is not None


def _is_anothers(target: str, version: Version) -> bool:
    """Skills send the agent to each other's files, as in "see the pdf skill's references/forms.md"."""
    return any(version.tree.find_file(folder, target) for folder in version.skills_named)


def _targets(piece: Piece) -> Iterator[tuple[str, bool]]:
    """Each path, and whether its form alone says that it is the skill's."""
    if piece.kind is Kind.LINK:
        target = re.split("[#?]", piece.text)[0]
        if target and not NO_FILE.search(target):
            yield target, "." in target or target.endswith("/")  # `[text](url)` only shows the syntax
    elif "." in piece.text:
        yield from ((match["path"], bool(match["own"])) for match in PATH.finditer(piece.text))


def _find(version: Version, page: str, target: str) -> str | None:
    """Returns what an agent would take the target for. It looks from the page upwards."""
    tree, folder = version.tree, version.skill.folder
    # A page that is a symlink was written for the place where it really lies.
    for start in (*parents(posixpath.join(folder, page)), posixpath.dirname(version.files[page])):
        real = tree.resolve(start, target)
        if real is None and target.startswith("../") and is_under(start, folder):
            return target  # it leaves the repository, as links to GitHub's own pages do
        if real is not None and (tree.exists(real) or _is_out_of_sight(version, real)):
            return real
    return None


def _is_out_of_sight(version: Version, path: str) -> bool:
    tree = version.tree
    return path in tree.withheld or any(place in tree.submodules for place in (path, *parents(path)))


def _found_in_the_base(mention: Mention, base: Version, head: Version) -> str | None:
    """The own or shared file that the target led to, unless a bare name still finds one of the head's."""
    real = _find(base, mention.page, mention.target) if mention.page in base.files else None
    if real is None or not (is_under(real, base.skill.folder) or mention.target.startswith("../")):
        return None
    if not mention.is_surely_ours and "/" not in mention.target:
        if any(posixpath.basename(path) == mention.target for path in head.files):
            return None
        if mention.target in (SKILL_FILE, "README.md", "AGENTS.md", "CLAUDE.md", "package.json"):
            return None  # every project has its own
    return real


def _problem(mention: Mention, head: Version, *, was_deleted: bool) -> Problem:
    name = posixpath.basename(mention.target.rstrip("/")).lower()
    namesakes = [path for path in head.files if posixpath.basename(path).lower() == name]
    cause = f"This points to {mention.target}, which is not there."
    fix = "Add the file, or correct the path."
    if was_deleted:
        cause = f"This points to {mention.target}, which the change deletes or renames."
        fix = "Restore the file, or correct this line."
    if len(namesakes) == 1 and namesakes != [SKILL_FILE]:
        fix = f"The skill has {namesakes[0]}: is that meant?"
    return Problem(cause, fix, head.files[mention.page], mention.line)
