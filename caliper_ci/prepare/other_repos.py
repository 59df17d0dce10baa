"""Other repositories: of evals, or of skills. Each is fetched once, so both arms get the same commit."""

import contextlib
import re
from pathlib import Path

from caliper_ci.repo.git import GitTree, Remote, empty_repo


class OtherRepos(contextlib.ExitStack):
    """Trees can be read until the block ends."""

    def __init__(self, root: Path, remote: Remote, *, github_only: bool = False) -> None:
        super().__init__()
        self._root, self._remote, self._github_only = root, remote, github_only
        self.fetched: dict[tuple[str, str], tuple[str, GitTree]] = {}

    def fetch(self, name: str, ref: str) -> GitTree | None:
        """`name` is `owner/name` on GitHub, a URL or a path."""
        if (name, ref) not in self.fetched:
            url = self._url(name)
            repo = self.enter_context(empty_repo(url)) if url else None
            commit = repo.fetch(ref, self._remote) if repo else None
            if repo is None or commit is None:
                return None
            self.fetched[name, ref] = commit, repo.tree(commit)
        return self.fetched[name, ref][1]

    def notes(self, what: str) -> list[str]:
        return [f"{what} from {name}, at {commit[:7]}." for (name, _), (commit, _) in self.fetched.items()]

    def _url(self, name: str) -> str | None:
        is_local = not self._github_only and (self._root / name / ".git").exists()
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not is_local:
            return f"{self._remote.server}/{name}"
        if self._github_only or "::" in name:  # `helper::address` makes git run a program
            return None
        return name if ":" in name else str(self._root / name)
