"""Other repositories, of evals or of skills. Each is fetched once, so both arms get the same commit."""

import contextlib
import re
from pathlib import Path

from caliper_ci.config import EvalsRepo
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.repo.git import empty_repo
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.origin import Remote
from caliper_ci.text.redact import shown_url


class OtherRepos(contextlib.ExitStack):
    """A context manager. The trees that it fetches can be read until the block ends."""

    def __init__(self, root: Path, remote: Remote, *, github_only: bool = False) -> None:
        super().__init__()
        self._root, self._remote, self._github_only = root, remote, github_only
        self.fetched: dict[tuple[str, str], tuple[str, GitTree]] = {}

    def fetch(self, name: str, ref: str) -> GitTree | None:
        """`name` is `owner/name` on GitHub, a URL or a path. Returns None if it cannot be fetched."""
        if (name, ref) not in self.fetched:
            url = self._url(name)
            if url is None:
                return None
            repo = self.enter_context(empty_repo(url, self._remote))
            commit = repo.fetch(ref)
            if commit is None:
                return None
            self.fetched[name, ref] = commit, repo.tree(commit)
        return self.fetched[name, ref][1]

    def fetch_evals(self, source: EvalsRepo) -> GitTree:
        if tree := self.fetch(source.repo, source.ref):
            return tree
        cause = f"'{source.ref}' could not be fetched from the evals repository {shown_url(source.repo)}."
        fix = "Check `evals_repo`. A private one needs a `github-token` that can read it."
        raise CannotMeasure(Problem(cause, fix))

    def notes(self, what: str) -> list[str]:
        fetched = ((shown_url(name), commit) for (name, _), (commit, _) in self.fetched.items())
        return [f"{what} from {name}, at {commit[:7]}." for name, commit in fetched]

    def _url(self, name: str) -> str | None:
        is_local = not self._github_only and (self._root / name / ".git").exists()
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not is_local:
            return f"{self._remote.server}/{name}"
        if self._github_only or "::" in name:  # `helper::address` makes git run a program
            return None
        return name if ":" in name else str(self._root / name)
