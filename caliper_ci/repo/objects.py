"""A checkout's commits, trees and blobs, seen through a temporary repository that borrows them.

All that we fetch or stage goes into that repository. So the checkout's `.git` is never written to, whoever
owns it and however we end. It has no remote, so git itself never fetches what a partial clone lacks.
"""

import os
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.repo.command import SCRATCH_PREFIX, Git
from caliper_ci.repo.layout import Layout
from caliper_ci.repo.origin import FetchFailed, Origin, Remote
from caliper_ci.system import process

GET_THE_FILES = (
    "Let git reach origin, or check out with no `filter` and no `sparse-checkout`. "
    "In a workflow the action needs `contents: read`, and a `run` step needs `persist-credentials`."
)


class Objects:
    def __init__(self, checkout: Git, layout: Layout, remote: Remote) -> None:
        self._checkout, self._remote = checkout, remote
        self._scratch = TemporaryDirectory(prefix=SCRATCH_PREFIX)
        self.folder = Path(self._scratch.name).resolve()
        self.git = Git(checkout.folder, {"GIT_DIR": str(self.folder)})
        self.git.run("init", "--quiet", "--bare", "--template=", f"--object-format={layout.object_format}")
        (self.folder / "objects/info/alternates").write_bytes(os.fsencode(layout.objects) + b"\n")
        self.has_fetched = False
        self._is_partial = any(layout.objects.glob("pack/*.promisor"))
        self._sizes: dict[str, int] = {}
        self._cat_file: process.Process | None = None
        self.kept_blob = cache(self.read)
        """Reads a blob once, so that all the suites and arms that use it share one copy."""
        self.cut_offs: set[str] = set()
        """The commits at which a shallow history ends."""
        if layout.shallow.exists():
            self._set_cut_offs(layout.shallow)

    def rest(self) -> None:
        """Frees the process and the memory that reading took."""
        self._end_cat_file()
        self.kept_blob.cache_clear()

    def delete(self) -> None:
        self._scratch.cleanup()

    def missing(self, ids: Iterable[str]) -> set[str]:
        unknown = set(ids).difference(self._sizes)
        if unknown:
            lines = "".join(f"{each}\n" for each in unknown).encode()
            answers = self.git.run("cat-file", "--batch-check", "--buffer", stdin=lines).decode()
            for object_id, *_, size in map(str.split, answers.splitlines()):
                if size != "missing":
                    self._sizes[object_id] = int(size)
        return unknown.difference(self._sizes)

    def size(self, object_id: str) -> int:
        """Only for an object that `missing` has found."""
        return self._sizes[object_id]

    def header(self, commit: str, field: str) -> list[str]:
        """A field's values, from the commit's object, since a shallow clone hides parents from commands."""
        lines = self.read(commit).partition(b"\n\n")[0].decode(errors="replace").split("\n")
        return [line.removeprefix(f"{field} ") for line in lines if line.startswith(f"{field} ")]

    def read(self, object_id: str, limit: int = sys.maxsize) -> bytes:
        """The first `limit` bytes of an object. The rest is never transferred."""
        if self._cat_file is None:  # one process serves all reads, since starting it costs a hundred of them
            self._cat_file = self.git.spawn("cat-file", "--batch")
        git = self._cat_file
        assert git.stdin
        assert git.stdout
        with suppress(BrokenPipeError, IndexError):  # git has ended, or lacks the object
            git.stdin.write(f"{object_id}\n".encode())
            git.stdin.flush()
            size = int(git.stdout.readline().split()[2])
            content = git.stdout.read(min(size, limit))
            if len(content) == size and git.stdout.read(1) == b"\n":
                return content
            if len(content) == limit:
                self._end_cat_file()
                return content
        cause = f"`git cat-file` could not read {object_id}. {process.errors_so_far(git)}".strip()
        self._end_cat_file()
        raise CannotMeasure(Problem(cause, "Run `git fsck`."))

    def fetch_objects(self, ids: Collection[str], what: str) -> None:
        """Gets the blobs or trees that a partial clone lacks, in one request. `what` is for the error."""
        self.has_fetched = self._is_partial = True
        try:
            self._origin.fetch_objects(sorted(ids))
            if self.missing(ids):
                raise FetchFailed("origin did not send all that was asked for")
        except FetchFailed as failure:
            cause = f"The checkout lacks {what}, which could not be fetched: {failure}."
            raise CannotMeasure(Problem(cause, GET_THE_FILES)) from None

    def fetch_commit(self, ref: str, have: str | None) -> str:
        """Returns the commit's id, or raises FetchFailed. The files of `have` are not sent again."""
        self.has_fetched = True
        if have:
            self.git.run("update-ref", "refs/heads/checked-out", have)
        # A depth would cut a whole history short.
        depth = 1 if self.cut_offs or not have else None
        self._origin.fetch_commits([ref], depth=depth, with_files=not self._is_partial)
        self._set_cut_offs(self.folder / "shallow")
        commit = self.git.ask("rev-parse", "--verify", "--quiet", "FETCH_HEAD^{commit}")
        if commit is None:
            raise FetchFailed("it is no commit")
        return commit

    def deepen(self, cut_offs: Iterable[str], depth: int) -> None:
        """Gets the history behind these commits, without its files. Raises FetchFailed."""
        self.has_fetched = self._is_partial = True
        self._origin.fetch_commits(sorted(cut_offs), depth=depth, with_files=False)
        self._set_cut_offs(self.folder / "shallow")

    @cached_property
    def _origin(self) -> Origin:
        return Origin(self._checkout, self.git, self._remote)

    def _set_cut_offs(self, listing: Path) -> None:
        """Git also lists a commit that has no parents, or whose parents came with another fetch."""
        listed = listing.read_text().split() if listing.exists() else []
        gone = self.missing(listed)
        parents = {commit: self.header(commit, "parent") for commit in listed if commit not in gone}
        absent = self.missing(parent for each in parents.values() for parent in each)
        self.cut_offs = {commit for commit, each in parents.items() if absent.intersection(each)}
        ours = self.folder / "shallow"
        ours.unlink(missing_ok=True)
        if self.cut_offs:
            ours.write_text("".join(f"{commit}\n" for commit in sorted(self.cut_offs)))

    def _end_cat_file(self) -> None:
        if self._cat_file:
            process.end(self._cat_file)
            self._cat_file = None
