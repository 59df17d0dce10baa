"""Links and paths in a skill's pages that lead to no file.

Skills also name the files of the user's project, files that they will write, and examples. So a path counts
only if it surely means a file of the skill: the base had it, or the page's wording says so.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from caliper_ci.changes.review.named_paths import Claim, named_paths
from caliper_ci.changes.review.versions import Version
from caliper_ci.documents.document import decode
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.tree import is_under, parents
from caliper_ci.specs.skill_md import SKILL_FILE

MAX_PAGE_BYTES = 1024 * 1024
DOT_FOLDER = re.compile(r"(^|/)\.\w[^/]*/")
FOR_PEOPLE = re.compile(r"(^|/)(CHANGELOG|CREATION-LOG|HISTORY|SOURCES|TODOS?)\.md$", re.IGNORECASE)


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
    # Most mentions are of a project's files, and then the base's pages need not be parsed.
    old_flaws = _flaws(base) if base and any(mention.is_surely_ours for mention in broken) else set()
    kept_lines = cache(lambda page: _kept_lines(page, base, head))
    reported = set()
    for mention in broken:
        was_there = base is not None and _was_in_the_base(mention, base, head)
        if mention.is_surely_ours:
            is_news = was_there or _flaw(mention) not in old_flaws
        else:  # a line that is written as the file goes tells of its going
            is_news = was_there and mention.line in kept_lines(mention.page)
        if is_news and (mention.page, mention.target) not in reported:
            reported.add((mention.page, mention.target))
            yield _problem(mention, head, was_deleted=was_there)


def _pages(version: Version) -> list[str]:
    pages = (page for page in version.files if page.endswith(".md") and not FOR_PEOPLE.search(page))
    return sorted(page for page in pages if version.tree.size(version.files[page]) <= MAX_PAGE_BYTES)


def _differs(page: str, base: Version, head: Version) -> bool:
    return page not in base.files or base.tree.read(base.files[page]) != head.tree.read(head.files[page])


def _kept_lines(page: str, base: Version | None, head: Version) -> set[int]:
    before = set(_text(base, page).split("\n")) if base and page in base.files else set()
    return {number for number, line in enumerate(_text(head, page).split("\n"), 1) if line in before}


def _flaws(version: Version) -> set[str]:
    return {_flaw(mention) for page in _pages(version) for mention in _broken_mentions(version, page)}


def _flaw(mention: Mention) -> str:
    """The same flaw stays the same when its text moves to another page."""
    return posixpath.normpath(mention.target).lstrip("./")


def _text(version: Version, page: str) -> str:
    try:
        return decode(page, version.tree.read(version.files[page]))
    except BadInput:  # it is no text, whatever its name
        return ""


def _broken_mentions(version: Version, page: str) -> Iterator[Mention]:
    folders = {path.partition("/")[0] for path in version.files if "/" in path}
    for target, line, claim in named_paths(page, _text(version, page), folders):
        if _find(version, page, target) is not None:
            continue
        is_ours = (
            claim is Claim.OWN_FILE
            or (claim is Claim.LINK and _leads_into_a_skill(version, page, target))
            or (claim is Claim.A_SKILLS_FILE and not _is_anothers(target, version))
        )
        yield Mention(page, line, target, is_ours)


def _leads_into_a_skill(version: Version, page: str, target: str) -> bool:
    """Other links are for the user's project, or for a skill that is installed from elsewhere."""
    if DOT_FOLDER.search(target):
        return False
    real = version.tree.resolve(posixpath.dirname(version.files[page]), target)
    return real is not None and version.catalog.skills.enclosing(real) is not None


def _is_anothers(target: str, version: Version) -> bool:
    """Skills send the agent to each other's files, as in "see the pdf skill's references/forms.md"."""
    return any(version.tree.find_file(folder, target) for folder in version.skills_named)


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


def _was_in_the_base(mention: Mention, base: Version, head: Version) -> bool:
    """Whether the target led to an own or shared file, unless a bare name still finds one of the head's."""
    real = _find(base, mention.page, mention.target) if mention.page in base.files else None
    if real is None or not (is_under(real, base.skill.folder) or mention.target.startswith("../")):
        return False
    if not mention.is_surely_ours and "/" not in mention.target:
        if any(posixpath.basename(path) == mention.target for path in head.files):
            return False
        if mention.target in (SKILL_FILE, "README.md", "AGENTS.md", "CLAUDE.md", "package.json"):
            return False  # every project has its own
    return True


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
