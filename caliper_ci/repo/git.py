"""Git plumbing. Trees come from objects, and the user's index and files are never changed."""

import base64
import os
import re
import shutil
import stat
import tempfile
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.repo.credentials import is_credential
from caliper_ci.repo.tree import Entry, FolderTree, ListedTree, Withheld
from caliper_ci.system import process

GIT_SECONDS = 300
UNSAFE_PARTS = frozenset({"", ".", "..", ".git"})


@dataclass(frozen=True)
class Remote:
    """A GitHub server, and a token that is sent to it alone."""

    server: str = "https://github.com"
    token: str = field(default="", repr=False)


def find_root(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


@contextmanager
def open_repo(folder: Path) -> Iterator["Repo"]:
    root = find_root(folder) if folder.is_dir() else None
    if root is None:
        cause = f"{folder} is not in a git repository."
        raise BadInput(Problem(cause, "Pass --repo, or in a workflow run actions/checkout first."))
    with tempfile.TemporaryDirectory(prefix="caliper-ci-git-") as scratch:
        yield Repo(root, Path(scratch))


@contextmanager
def empty_repo(origin: str) -> Iterator["Repo"]:
    """A throw-away repository to fetch another's commits into."""
    with tempfile.TemporaryDirectory(prefix="caliper-ci-git-") as scratch:
        repo = Repo(Path(scratch).resolve(), Path(scratch))
        repo.initialise(origin)
        yield repo


@contextmanager
def as_new_repo(folder: Path) -> Iterator["Repo"]:
    """A plain folder, seen as a repository that tracks nothing yet. Nothing is written in it."""
    with empty_repo(origin="none") as empty:
        yield Repo(folder, empty.root, git_folder=empty.root / ".git")


class Repo:
    def __init__(self, root: Path, scratch: Path, git_folder: Path | None = None) -> None:
        self.root = root
        self._scratch = scratch
        self._env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        for inherited_from_a_hook in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            self._env.pop(inherited_from_a_hook, None)
        if git_folder:
            self._env |= {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(root)}
        self._blobs: dict[str, bytes] = {}

    def initialise(self, origin: str) -> None:
        self._git("init", "--quiet")
        self._git("remote", "add", "--", "origin", origin)

    def commit(self, ref: str) -> str:
        found = self.find_commit(ref)
        if found is None:
            cause = f"There is no commit '{ref}' in {self.root}."
            raise BadInput(Problem(cause, "Check the spelling, or `git fetch` it first."))
        return found

    def find_commit(self, ref: str) -> str | None:
        found = self._try("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return found.stdout.decode().strip() if found.exit_code == 0 else None

    def default_branch(self) -> str:
        """Origin's if the clone knows it, else a usual name, else the current branch."""
        origin = self._target("refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")
        usual = (name for name in ("main", "master") if self.find_commit(f"refs/heads/{name}"))
        return origin or next(usual, "") or self._target("HEAD").removeprefix("refs/heads/") or "main"

    def _target(self, symbolic_ref: str) -> str:
        return self._try("symbolic-ref", "--quiet", symbolic_ref).stdout.decode(errors="replace").strip()

    def merge_base(self, one: str, other: str) -> str | None:
        found = self._try("merge-base", one, other)
        return found.stdout.decode().strip() if found.exit_code == 0 else None

    def parents(self, commit: str) -> list[str]:
        """Read from the object itself, since a shallow clone hides them from every other command."""
        header = self._git("cat-file", "-p", commit).partition(b"\n\n")[0]
        return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]

    def fetch(self, ref: str, remote: Remote) -> str | None:
        """Fetch one commit from origin and return its id."""
        env = {}
        if remote.token:
            login = base64.b64encode(f"x-access-token:{remote.token}".encode()).decode()
            key = f"http.{remote.server}/.extraheader"
            # The empty value drops the header that actions/checkout left: two are refused.
            env = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": ""}
            env |= {"GIT_CONFIG_KEY_1": key, "GIT_CONFIG_VALUE_1": f"AUTHORIZATION: basic {login}"}
        # A depth would turn a full clone into a shallow one.
        is_shallow = self._git("rev-parse", "--is-shallow-repository").strip() == b"true"
        shallow = is_shallow or self.find_commit("HEAD") is None
        options = ["--no-tags", "--no-recurse-submodules", "--no-auto-gc", *["--depth=1"] * shallow]
        fetched = self._try("fetch", *options, "--end-of-options", "origin", ref, env=env)
        return self.find_commit("FETCH_HEAD") if fetched.exit_code == 0 else None

    def tree(self, treeish: str) -> "GitTree":
        entries, submodules = {}, {}
        for record in self._git("ls-tree", "-r", "-l", "-z", "--full-tree", treeish).split(b"\0")[:-1]:
            facts, _, name = record.partition(b"\t")
            mode, kind, object_id, size = facts.decode().split()
            path = name.decode(errors="replace")
            # Git refuses to check such paths out, but a hand-made tree object can hold them.
            if kind == "blob" and UNSAFE_PARTS.isdisjoint(path.split("/")):
                entries[path] = Entry(int(mode, 8), int(size), object_id)
            elif kind == "commit":
                submodules[path] = object_id
        return GitTree(self, treeish, entries, submodules)

    def grep(self, treeish: str, texts: Iterable[str], globs: Iterable[str]) -> list[str]:
        """The files that hold any of the texts."""
        patterns = "\n".join(text for text in texts if "\n" not in text).encode()
        found = self._try(
            "grep", "-F", "-l", "-z", "--no-color", "-f", "-", treeish, "--", *globs, stdin=patterns
        )
        return [name.decode(errors="replace").partition(":")[2] for name in found.stdout.split(b"\0")[:-1]]

    def tracked(self) -> frozenset[str]:
        return self._listed_files()

    def untracked(self, place: str, *, ignored: bool, despite: Iterable[str] = ()) -> frozenset[str]:
        """The files at or under `place` that git ignores, or those that it does not.

        A rule that hides one of the folders in `despite` is set aside, and every other still holds.
        """
        exceptions = ["--exclude=!/" + re.sub(r"([^\w/])", r"\\\1", folder) + "/" for folder in despite]
        kind = ["--others", "--exclude-standard", *(["--ignored"] if ignored else [])]
        return self._listed_files(*kind, *exceptions, "--", f":(literal){place or '.'}")

    def _listed_files(self, *options: str) -> frozenset[str]:
        return frozenset(map(os.fsdecode, self._git("ls-files", "-z", *options).split(b"\0")[:-1]))

    def working_tree(self) -> "GitTree":
        """What `git add -A` would stage, less untracked credentials, in a private index and object store."""
        paths = self._git("rev-parse", "--git-path", "objects", "--git-path", "index").splitlines()
        objects, index = (self.root / os.fsdecode(path) for path in paths)
        (self._scratch / "objects/info").mkdir(parents=True, exist_ok=True)
        (self._scratch / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        if index.exists():
            shutil.copy2(index, self._scratch / "index")
        self._env["GIT_OBJECT_DIRECTORY"] = str(self._scratch / "objects")
        self._env["GIT_INDEX_FILE"] = str(self._scratch / "index")
        untracked = self.untracked("", ignored=False)
        credentials = [os.fsencode(path) for path in untracked if self._is_credential(path)]
        # A nested repository with no commit cannot be staged, and is no reason to stop.
        added = self._try("-c", "core.splitIndex=false", "add", "--all", "--ignore-errors")
        if added.exit_code not in (0, 1):
            raise CannotMeasure(Problem(f"Git could not read the working tree: {added.message}"))
        if credentials:
            removal = ["-c", "core.splitIndex=false", "update-index", "--force-remove", "-z", "--stdin"]
            self._git(*removal, stdin=b"\0".join(credentials) + b"\0")
        tree = self.tree(self._git("write-tree").decode().strip())
        tree.withheld = {path.decode(errors="replace"): Withheld.CREDENTIAL for path in credentials}
        return tree

    def _is_credential(self, path: str) -> bool:
        disk = FolderTree(self.root)
        entry = disk.entry(path)
        return entry is not None and is_credential(path, entry.size, disk.read)

    def blob(self, object_id: str) -> bytes:
        if object_id not in self._blobs:
            self.load_blobs([object_id])
        return self._blobs[object_id]

    def load_blobs(self, object_ids: Iterable[str]) -> None:
        wanted = sorted(set(object_ids) - self._blobs.keys())
        if not wanted:
            return
        output = self._git("cat-file", "--batch", stdin="\n".join(wanted).encode() + b"\n")
        position = 0
        for object_id in wanted:
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            self._blobs[object_id] = output[start:end]
            position = end + 1

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = self._try(*arguments, stdin=stdin)
        if finished.exit_code != 0:
            detail = finished.stderr.decode(errors="replace").strip()
            raise CannotMeasure(Problem(f"`git {arguments[0]}` failed: {detail}"))
        return finished.stdout

    def _try(
        self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> process.Finished:
        # In a container action the checkout belongs to another user.
        argv = ["git", "-c", f"safe.directory={self.root}", "-c", "core.fsmonitor=false", *arguments]
        environment = {**self._env, **(env or {})}
        try:
            return process.run(argv, cwd=self.root, env=environment, stdin=stdin, timeout=GIT_SECONDS)
        except FileNotFoundError:
            raise CannotMeasure(Problem("git is not on PATH.", "Install git.")) from None


class GitTree(ListedTree):
    def __init__(
        self, repo: Repo, treeish: str, entries: dict[str, Entry], submodules: dict[str, str]
    ) -> None:
        self._repo, self._treeish = repo, treeish
        self.entries, self.submodules = entries, submodules
        self._paths = sorted(entries)
        self.links = [path for path, entry in entries.items() if stat.S_ISLNK(entry.mode)]
        self.preload(self.links)

    def changed_since(self, base: "GitTree") -> set[str]:
        """Paths that were added, removed or edited."""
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
        return self._repo.blob(self.entries[path].id)

    def preload(self, paths: Iterable[str]) -> None:
        self._repo.load_blobs(self.entries[path].id for path in paths if path in self.entries)

    def mentioning(self, texts: Collection[str], globs: Iterable[str]) -> list[str]:
        """Files that match a glob and hold any of the texts."""
        return self._repo.grep(self._treeish, texts, globs) if texts else []
