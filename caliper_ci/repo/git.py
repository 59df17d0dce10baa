"""A checkout: its refs, its commits and its working tree. Nothing in it is ever changed."""

import atexit
import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.repo.command import SCRATCH_PREFIX, Git
from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.git_tree import GitTree, read_tree
from caliper_ci.repo.layout import read_layout
from caliper_ci.repo.objects import Objects
from caliper_ci.repo.origin import FetchFailed, Remote
from caliper_ci.repo.tree import Entry, FolderTree, Withheld

NO_TOKEN = Remote()
# A partial clone would fetch each missing object alone. The second setting stops gits that lack the first.
NO_LAZY_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
SUBMODULE_MODE = b"160000"

_fetched_earlier: dict[tuple[Path, Remote], Objects] = {}
"""A run opens its checkout several times, so what it has fetched is kept until the program ends."""


def find_root(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((root for root in (folder, *folder.parents) if (root / ".git").exists()), None)


def is_ignored(file: Path) -> bool:
    root = find_root(file.parent)
    return root is not None and Git(root).attempt("check-ignore", "--", str(file.resolve())).exit_code == 0


def is_repository(folder: Path | str) -> bool:
    # In a linked work tree or a submodule, `.git` is a file.
    return os.path.isfile(f"{folder}/.git") or os.path.isdir(f"{folder}/.git/objects")


def open_repo(folder: Path, remote: Remote = NO_TOKEN) -> "Repo":
    root = find_root(folder)
    if root is None or not folder.is_dir():
        cause = f"{folder} is not in a git repository."
        raise BadInput(Problem(cause, "Pass --repo, or in a workflow run actions/checkout first."))
    return Repo(Git(root), remote)


@contextmanager
def empty_repo(origin: str, remote: Remote = NO_TOKEN) -> Iterator["Repo"]:
    """A throw-away repository to fetch another's commits into."""
    with TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch:
        git = Git(Path(scratch).resolve())
        git.run("init", "--quiet")
        git.run("remote", "add", "--", "origin", origin)
        with Repo(git, remote, is_throw_away=True) as repo:
            yield repo


@contextmanager
def as_new_repo(folder: Path) -> Iterator["Repo"]:
    """A plain folder, seen as a repository that tracks nothing yet. Nothing is written in it."""
    with TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch:
        Git(Path(scratch)).run("init", "--quiet")
        variables = {"GIT_DIR": os.path.abspath(f"{scratch}/.git"), "GIT_WORK_TREE": str(folder)}
        with Repo(Git(folder, variables), NO_TOKEN, is_throw_away=True) as repo:
            yield repo


class Repo(ExitStack):
    """A context manager, for one thread at a time. Its trees can be read until the block ends."""

    def __init__(self, git: Git, remote: Remote, *, is_throw_away: bool = False) -> None:
        super().__init__()
        self.root = git.folder
        self._checkout, self._remote, self._is_throw_away = git, remote, is_throw_away
        self._layout = read_layout(git)
        self.fetch_failure = ""
        """Why the last `fetch` that returned None did."""

    @cached_property
    def objects(self) -> Objects:
        """Made on first use, since it takes a temporary repository."""
        earlier = _fetched_earlier.get((self.root, self._remote))
        objects = earlier or Objects(self._checkout, self._layout, self._remote)
        self.callback(self._put_away)
        return objects

    @cached_property
    def _git(self) -> Git:
        """Git in the checkout, which reads and writes objects through our repository."""
        ours = f"{self.objects.folder}/objects"
        return self._checkout.with_variables(GIT_OBJECT_DIRECTORY=ours, **NO_LAZY_FETCH)

    def _put_away(self) -> None:
        self.objects.rest()
        key = self.root, self._remote
        if self.objects.has_fetched and not self._is_throw_away and key not in _fetched_earlier:
            _fetched_earlier[key] = self.objects
            atexit.register(self.objects.delete)
        if self.objects is not _fetched_earlier.get(key):
            self.objects.delete()

    def commit(self, ref: str) -> str:
        found = self.find_commit(ref)
        if found is None:
            fix = "Check the spelling, or `git fetch` it first."
            if self.objects.cut_offs:
                fix += " The clone is shallow: in a workflow, check out with `fetch-depth: 0`."
            raise BadInput(Problem(f"There is no commit '{ref}' in {self.root}.", fix))
        return found

    def find_commit(self, ref: str) -> str | None:
        return self._git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def default_branch(self) -> str:
        """Origin's default branch if the clone knows it, else `main` or `master`, else the current one."""
        if of_origin := self._git.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            return of_origin.removeprefix("refs/remotes/origin/")
        for name in ("main", "master"):
            if self.find_commit(f"refs/heads/{name}"):
                return name
        current = self._git.ask("symbolic-ref", "--quiet", "HEAD") or "main"
        return current.removeprefix("refs/heads/")

    def parents(self, commit: str) -> list[str]:
        return self.objects.header(commit, "parent")

    def committed_at(self, commit: str) -> int:
        """In seconds since 1970."""
        seconds = re.search(r"> (\d+)", "".join(self.objects.header(commit, "committer")))
        return int(seconds[1]) if seconds else 0

    def fetch(self, ref: str) -> str | None:
        """Fetches one commit from origin, and returns its id, or None on failure."""
        try:
            return self.objects.fetch_commit(ref, have=self.find_commit("HEAD"))
        except FetchFailed as failure:
            self.fetch_failure = str(failure)
            return None

    def tree(self, ref: str) -> GitTree:
        commit = self.commit(ref)
        return read_tree(self.objects, self.objects.header(commit, "tree")[0], f"commit {commit[:7]}")

    def untracked(self, place: str, *, ignored: bool, despite: Iterable[str] = ()) -> frozenset[str]:
        """The files at or under `place` that git ignores, or those that it does not.

        A rule that hides one of the folders in `despite` is set aside, and every other still holds.
        """
        pathspec = ("--", f":(literal){place or '.'}")
        if self.left_out.entries:
            if not self.files("--others", *pathspec):
                return frozenset()
            self._fetch_rules(".gitignore")
        options = ["--others", "--exclude-standard"]
        if ignored:
            options.append("--ignored")
        options += ["--exclude=!/" + re.sub(r"([^\w/])", r"\\\1", folder) + "/" for folder in despite]
        return self.files(*options, *pathspec)

    def files(self, *options: str) -> frozenset[str]:
        """What `git ls-files` lists: without options, the tracked files."""
        return frozenset(map(os.fsdecode, self._git.run("ls-files", "-z", *options).split(b"\0")[:-1]))

    @cached_property
    def is_sparse(self) -> bool:
        return self._checkout.ask("config", "--type=bool", "core.sparseCheckout") == "true"

    @cached_property
    def left_out(self) -> GitTree:
        """The tracked files that a sparse checkout does not put on disk."""
        entries = {}
        records = self._git.run("ls-files", "-z", "-t", "--stage") if self.is_sparse else b""
        for record in records.split(b"\0")[:-1]:
            facts, _, raw_path = record.partition(b"\t")
            tag, mode, object_id, _ = facts.split()
            if tag == b"S" and mode != SUBMODULE_MODE:
                entries[os.fsdecode(raw_path)] = Entry(int(mode, 8), object_id.decode())
        return GitTree(self.objects, entries, {})

    def _fetch_rules(self, name: str) -> None:
        """Git reads such a file for each folder on disk, also if a sparse checkout has left the file out."""
        named = (path for path in self.left_out.entries if posixpath.basename(path) == name)
        self.left_out.will_read(path for path in named if (self.root / path).parent.is_dir())

    def working_tree(self, out: Path | None = None) -> GitTree:
        """What `git add -A` would stage, without untracked credentials. Files that are left out stay."""
        # They are staged in an index of our own, so that the user's stays as it is.
        scratch = self.enter_context(TemporaryDirectory(prefix=SCRATCH_PREFIX))
        if self._layout.index_file.exists():
            shutil.copy2(self._layout.index_file, f"{scratch}/index")
        git = self._git.with_variables(GIT_INDEX_FILE=os.path.abspath(f"{scratch}/index"))
        disk, untracked = FolderTree(self.root), self.untracked("", ignored=False)
        files = filter(disk.entry, untracked)
        credentials = [os.fsencode(p) for p in files if is_credential(p, disk.size(p), disk.read)]
        one_index = ["-c", "core.splitIndex=false"]
        # A nested repository with no commit cannot be staged, and is no reason to stop.
        add = ["add", "--all" if untracked else "--update", "--ignore-errors"]
        if self.is_sparse:
            self._fetch_rules(".gitattributes")
            add.append("--sparse")  # or a file that was made outside the sparse paths would be passed over
        added = git.attempt(*one_index, "-c", "core.compression=1", "-c", f"lfs.storage={scratch}", *add)
        if added.exit_code not in (0, 1):
            raise CannotMeasure(Problem(f"Git could not read the working tree: {added.message}"))
        if credentials:
            removal = [*one_index, "update-index", "--force-remove", "-z", "--stdin"]
            git.run(*removal, stdin=b"\0".join(credentials) + b"\0")
        tree_id = git.run(*one_index, "write-tree", "--missing-ok").decode().strip()
        tree = read_tree(self.objects, tree_id, "the working tree")
        tree.withheld = {path.decode(errors="replace"): Withheld.CREDENTIAL for path in credentials}
        if out and out.resolve().is_relative_to(self.root):
            folder = "/".join(out.resolve().relative_to(self.root).parts)
            # A skill in that folder is no output, nor are its files.
            if not any(posixpath.basename(path).lower() == "skill.md" for path in tree.under(folder)):
                tree.in_out_folder = untracked.intersection(tree.under(folder))
        return tree
