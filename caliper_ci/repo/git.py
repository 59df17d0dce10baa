"""Git plumbing. Trees come from objects, and the user's index and files are never changed."""

import base64
import os
import re
import select
import shutil
import sys
from bisect import bisect_left
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.tree import PEEK_BYTES, Entry, FolderTree, ListedTree, Withheld
from caliper_ci.system import process

GIT_SECONDS = 300
SCRATCH_PREFIX = "caliper-ci-git-"
UNSAFE_PARTS = frozenset({"", ".", "..", ".git"})
# By default git maps whole packs into memory, and loads any file under 512 MiB in one piece.
LOW_MEMORY = f"core.bigFileThreshold={PEEK_BYTES}", "core.packedGitWindowSize=16m", "core.packedGitLimit=64m"


@dataclass(frozen=True)
class Remote:
    """A GitHub server, and a token that is sent to it alone."""

    server: str = "https://github.com"
    token: str = field(default="", repr=False)


def find_root(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((root for root in (folder, *folder.parents) if (root / ".git").exists()), None)


def open_repo(folder: Path) -> "Repo":
    root = find_root(folder)
    if root is None or not folder.is_dir():
        cause = f"{folder} is not in a git repository."
        raise BadInput(Problem(cause, "Pass --repo, or in a workflow run actions/checkout first."))
    return Repo(root)


@contextmanager
def empty_repo(origin: str) -> Iterator["Repo"]:
    """A throw-away repository to fetch another's commits into."""
    with TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch, Repo(Path(scratch).resolve()) as repo:
        repo.git("init", "--quiet")
        repo.git("remote", "add", "--", "origin", origin)
        yield repo


@contextmanager
def as_new_repo(folder: Path) -> Iterator["Repo"]:
    """A plain folder, seen as a repository that tracks nothing yet. Nothing is written in it."""
    with empty_repo(origin="none") as empty, Repo(folder, git_folder=empty.root / ".git") as repo:
        yield repo


class Repo(ExitStack):
    """A context manager, for one thread at a time. Its trees can be read until the block ends."""

    def __init__(self, root: Path, git_folder: Path | None = None) -> None:
        super().__init__()
        self.root = root
        self._env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        for inherited_from_a_hook in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            self._env.pop(inherited_from_a_hook, None)
        if git_folder:
            self._env |= {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(root)}
        self._program = ["git"]
        # In a container action the checkout belongs to another user.
        for setting in (f"safe.directory={root}", "core.fsmonitor=false", *LOW_MEMORY):
            self._program += ["-c", setting]
        self._cat_file: process.Process | None = None
        self.callback(self._end_cat_file)
        self.kept_blob = cache(self.blob)
        """Reads a blob once, so that all the suites and arms that use it share one copy."""

    def commit(self, ref: str) -> str:
        found = self.find_commit(ref)
        if found is None:
            cause = f"There is no commit '{ref}' in {self.root}."
            raise BadInput(Problem(cause, "Check the spelling, or `git fetch` it first."))
        return found

    def find_commit(self, ref: str) -> str | None:
        return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def default_branch(self) -> str:
        """Origin's default branch if the clone knows it, else `main` or `master`, else the current one."""
        if of_origin := self._ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            return of_origin.removeprefix("refs/remotes/origin/")
        for name in ("main", "master"):
            if self.find_commit(f"refs/heads/{name}"):
                return name
        current = self._ask("symbolic-ref", "--quiet", "HEAD") or "main"
        return current.removeprefix("refs/heads/")

    def merge_base(self, one: str, other: str) -> str | None:
        return self._ask("merge-base", one, other)

    def parents(self, commit: str) -> list[str]:
        """A commit's parents, read from its object, since a shallow clone hides them from other commands."""
        header = self.git("cat-file", "-p", commit).partition(b"\n\n")[0]
        return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]

    def committed_at(self, commit: str) -> int:
        """In seconds since 1970."""
        return int(self.git("show", "--no-patch", "--no-show-signature", "--format=%ct", commit) or 0)

    def fetch(self, ref: str, remote: Remote) -> str | None:
        """Fetches one commit from origin, and returns its id, or None on failure."""
        env = {}
        if remote.token:
            login = base64.b64encode(f"x-access-token:{remote.token}".encode()).decode()
            key = f"http.{remote.server}/.extraheader"
            # The empty value drops the header that actions/checkout left: two are refused.
            env = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": ""}
            env |= {"GIT_CONFIG_KEY_1": key, "GIT_CONFIG_VALUE_1": f"AUTHORIZATION: basic {login}"}
        options = ["--no-tags", "--no-recurse-submodules", "--no-auto-gc"]
        # A depth would turn a full clone into a shallow one.
        if self._ask("rev-parse", "--is-shallow-repository") == "true" or self.find_commit("HEAD") is None:
            options.append("--depth=1")
        fetched = self.try_git("fetch", *options, "--end-of-options", "origin", ref, env=env)
        return self.find_commit("FETCH_HEAD") if fetched.exit_code == 0 else None

    def tree(self, treeish: str) -> "GitTree":
        entries = {}
        submodules = {}
        for record in self.git("ls-tree", "-r", "-l", "-z", "--full-tree", treeish).split(b"\0")[:-1]:
            facts, _, name = record.partition(b"\t")
            mode, kind, object_id, size = facts.decode().split()
            path = name.decode(errors="replace")
            # Git refuses to check such paths out, but a hand-made tree object can hold them.
            if kind == "blob" and UNSAFE_PARTS.isdisjoint(path.split("/")):
                entries[path] = Entry(int(mode, 8), int(size), object_id)
            elif kind == "commit":
                submodules[path] = object_id
        return GitTree(self, treeish, entries, submodules)

    def untracked(self, place: str, *, ignored: bool, despite: Iterable[str] = ()) -> frozenset[str]:
        """The files at or under `place` that git ignores, or those that it does not.

        A rule that hides one of the folders in `despite` is set aside, and every other still holds.
        """
        options = ["--others", "--exclude-standard"]
        if ignored:
            options.append("--ignored")
        options += ["--exclude=!/" + re.sub(r"([^\w/])", r"\\\1", folder) + "/" for folder in despite]
        return self.files(*options, "--", f":(literal){place or '.'}")

    def files(self, *options: str) -> frozenset[str]:
        """What `git ls-files` lists: without options, the tracked files."""
        return frozenset(map(os.fsdecode, self.git("ls-files", "-z", *options).split(b"\0")[:-1]))

    def working_tree(self) -> "GitTree":
        """The files that `git add -A` would stage, without untracked credentials."""
        paths = self.git("rev-parse", "--git-path", "objects", "--git-path", "index").splitlines()
        objects, index = (self.root / os.fsdecode(path) for path in paths)
        # They are staged in an index and an object store of our own, so that the user's stay as they are.
        scratch = Path(self.enter_context(TemporaryDirectory(prefix=SCRATCH_PREFIX)))
        (scratch / "objects/info").mkdir(parents=True)
        (scratch / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        if index.exists():
            shutil.copy2(index, scratch / "index")
        self._env |= {"GIT_OBJECT_DIRECTORY": f"{scratch}/objects", "GIT_INDEX_FILE": f"{scratch}/index"}
        self._end_cat_file()  # it does not know the new store
        disk = FolderTree(self.root)
        untracked = filter(disk.entry, self.untracked("", ignored=False))
        credentials = [os.fsencode(p) for p in untracked if is_credential(p, disk.size(p), disk.read)]
        one_index = ["-c", "core.splitIndex=false"]
        # A nested repository with no commit cannot be staged, and is no reason to stop.
        added = self.try_git(*one_index, "-c", "core.compression=1", "add", "--all", "--ignore-errors")
        if added.exit_code not in (0, 1):
            raise CannotMeasure(Problem(f"Git could not read the working tree: {added.message}"))
        if credentials:
            removal = [*one_index, "update-index", "--force-remove", "-z", "--stdin"]
            self.git(*removal, stdin=b"\0".join(credentials) + b"\0")
        tree = self.tree(self.git("write-tree").decode().strip())
        tree.withheld = {path.decode(errors="replace"): Withheld.CREDENTIAL for path in credentials}
        return tree

    def blob(self, object_id: str, limit: int = sys.maxsize) -> bytes:
        """The first `limit` bytes of a blob. The rest is never transferred."""
        if self._cat_file is None:  # one process serves all reads, since starting it costs a hundred of them
            argv = [*self._program, "cat-file", "--batch"]
            self._cat_file = process.spawn(argv, env=self._env, cwd=self.root)
        git = self._cat_file
        assert git.stdin
        assert git.stdout
        with suppress(BrokenPipeError, IndexError):  # git has ended, stalled, or lacks the blob
            git.stdin.write(f"{object_id}\n".encode())
            git.stdin.flush()
            has_answered = select.select([git.stdout], [], [], GIT_SECONDS)[0]  # a partial clone fetches it
            header = git.stdout.readline() if has_answered else b""
            size = int(header.split()[2])
            content = git.stdout.read(min(size, limit))
            if len(content) == size and git.stdout.read(1) == b"\n":
                return content
            if len(content) == limit:
                self._end_cat_file()
                return content
        cause = f"`git cat-file` could not read {object_id}. {process.errors_so_far(git)}".strip()
        self._end_cat_file()
        raise CannotMeasure(Problem(cause, "Run `git fsck`, or clone without a filter."))

    def _end_cat_file(self) -> None:
        if self._cat_file:
            process.end(self._cat_file)
            self._cat_file = None

    def _ask(self, *arguments: str) -> str | None:
        """The one line that a command prints, or None if the command fails."""
        finished = self.try_git(*arguments)
        if finished.exit_code != 0:
            return None
        return finished.stdout.decode(errors="replace").strip()

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = self.try_git(*arguments, stdin=stdin)
        if finished.exit_code != 0:
            detail = finished.stderr.decode(errors="replace").strip()
            raise CannotMeasure(Problem(f"`git {arguments[0]}` failed: {detail}"))
        return finished.stdout

    def try_git(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> process.Finished:
        argv = [*self._program, *args]
        try:
            return process.run(
                argv, cwd=self.root, env=self._env | (env or {}), stdin=stdin, timeout=GIT_SECONDS
            )
        except FileNotFoundError:
            raise CannotMeasure(Problem("git is not on PATH.", "Install git.")) from None


class GitTree(ListedTree):
    def __init__(self, repo: Repo, name: str, entries: dict[str, Entry], submodules: dict[str, str]) -> None:
        self._repo = repo
        self._name = name
        self._paths = sorted(entries)
        self.entries = entries
        self.submodules = submodules

    def changed_since(self, base: "GitTree") -> set[str]:
        """The paths that were added, removed or edited."""
        return {path for path, _ in base.entries.items() ^ self.entries.items()}

    def entry(self, path: str) -> Entry | None:
        return self.entries.get(path)

    def under(self, folder: str) -> list[str]:
        if not folder:
            return self._paths
        # "0" is the character after "/".
        return self._paths[bisect_left(self._paths, folder + "/") : bisect_left(self._paths, folder + "0")]

    def is_folder(self, path: str) -> bool:
        return not path or bool(self.under(path))

    def read(self, path: str) -> bytes:
        return self._repo.kept_blob(self.entries[path].id)

    def peek(self, path: str) -> bytes:
        return self._repo.blob(self.entries[path].id, PEEK_BYTES)

    def mentioning(self, texts: Collection[str], paths: Collection[str]) -> list[str]:
        """The files among `paths` that contain any of the texts, or that git cannot search, being UTF-16."""
        if not (texts and paths):
            return []
        # The paths may not fit on a command line, so git searches all files with their suffixes.
        # It loads each file whole, so large ones that were not asked about are excluded.
        wanted = set(paths)
        suffixes = tuple({path.rpartition(".")[2] for path in wanted})
        unwanted = (path for path in self._paths if path.endswith(suffixes) and path not in wanted)
        pathspecs = [f"*{suffix}" for suffix in suffixes]
        pathspecs += [f":(exclude,literal){path}" for path in unwanted if self.size(path) >= PEEK_BYTES]
        patterns = [BOM_UTF16_LE, BOM_UTF16_BE, *(text.encode() for text in texts if "\n" not in text)]
        grep = ["grep", "-F", "-l", "-z", "--no-color", "-f", "-", self._name, "--", *pathspecs]
        output = self._repo.try_git(*grep, stdin=b"\n".join(patterns), env={"LC_ALL": "C"}).stdout
        found = (name.decode(errors="replace").partition(":")[2] for name in output.split(b"\0")[:-1])
        return [path for path in found if path in wanted]
