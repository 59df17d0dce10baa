"""A skill at a GitHub URL. Its author is a stranger, so its config may say only where things are."""

import re
from pathlib import Path
from urllib.parse import unquote

from caliper_ci.config import Config, config_of
from caliper_ci.errors import BadInput, Problem
from caliper_ci.prepare.other_repos import OtherRepos
from caliper_ci.prepare.skill_source import Source
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import Skills

SCHEME = re.compile(r"[a-z+]+://")
TREE_URL = re.compile(
    r"(?P<repo>https?://[\w.:-]+/[\w.-]+/[\w.-]+)(/(tree|blob)/(?P<rest>[^?#]+?))?/?([?#].*)?"
)
LAYOUT_KEYS = {"load", "neighbours", "start_folder", "skip", "held_out", "evals", "ignore"}
MOST_PARTS_OF_A_REF = 5


def is_url(place: str) -> bool:
    return bool(SCHEME.match(place))


def fetch_source(url: str, others: OtherRepos) -> Source:
    match = TREE_URL.fullmatch(url)
    if not match:  # it is not quoted, since it may hold a password
        fix = "Write https://github.com/OWNER/REPO/tree/REF/FOLDER, and leave any login to git."
        raise BadInput(Problem("A URL is not that of a folder on GitHub.", fix))
    tree, path = _fetch(match["repo"], unquote(match["rest"] or "HEAD").split("/"), others)
    skills = Skills(tree)
    folder = skills.at(path.removesuffix(SKILL_FILE).rstrip("/"))
    if folder is None:
        example = f", such as {min(skills.folders)}" if skills.folders else ""
        raise BadInput(Problem(f"{url} has no {SKILL_FILE}.", f"Name the skill's own folder{example}."))
    return Source(skills, tree, folder, _layout(tree), tree, Path.cwd())


def _fetch(repo: str, parts: list[str], others: OtherRepos) -> tuple[GitTree, str]:
    """The commit's files and the skill's path. A branch's name may hold slashes, so each end is tried."""
    for end in range(1, min(len(parts), MOST_PARTS_OF_A_REF) + 1):
        if tree := others.fetch(repo, "/".join(parts[:end])):
            return tree, "/".join(parts[end:])
    fix = "Check that `git ls-remote` can read the repository. Name a branch, a tag or a commit's whole id."
    raise BadInput(Problem(f"'{parts[0]}' could not be fetched from {repo}.", fix))


def _layout(tree: GitTree) -> Config:
    config = config_of(tree, check_engine=lambda _: None)
    skills = {
        pattern: settings.model_dump(include=LAYOUT_KEYS, exclude_unset=True)
        for pattern, settings in config.skills.items()
    }
    shared = config.model_dump(include=LAYOUT_KEYS, exclude_unset=True)
    return Config.model_validate(shared | {"skills": skills})
