"""Finds what a box should not reach on this machine, and closes what a weak isolation would leave open.

A box under another uid can read what is open to every user, which in CI includes the checkout's token.
"""

import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from caliper_ci.network.layout import Layout
from caliper_ci.sandbox.base import Isolation

DEFAULT_ENGINE = "unix:///var/run/docker.sock"
CLOUD_CREDENTIAL_PATHS = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
)
RUNNER_MOUNTS = Path("/github")
"""The runner's mounts in an action's container lie under this. Closing it changes nothing on the runner."""


@dataclass(frozen=True)
class Exposure:
    """What an attempt could reach that a sandbox should keep from it."""

    everything: bool = False
    network: bool = False
    paths: tuple[Path, ...] = ()

    def __str__(self) -> str:
        if self.everything:
            return "the model key, your files and your network (this machine offers no isolation)"
        parts = []
        if self.network:
            parts.append("this machine's network and services")
        if self.paths:
            parts.append(f"{', '.join(map(str, self.paths))} (open to every user)")
        return " and ".join(parts)


def close_off(
    stack: ExitStack, kind: Isolation, network: Layout, hidden: Sequence[Path], environ: Mapping[str, str]
) -> Exposure:
    """Closes what can be closed until `stack` unwinds, and returns what an attempt can still reach."""
    if kind is Isolation.BUBBLEWRAP:
        return Exposure()
    if kind is Isolation.NONE:
        return Exposure(everything=True)
    if _in_ci(environ):  # permissions on a person's own folders are not ours to change
        hidden = _close_to_others(hidden, stack)
    paths = list(filter(_is_open, hidden))
    paths += [path for path in engine_sockets(environ) if _is_open(path, stat.S_IWOTH)]
    return Exposure(network=not network.is_open, paths=tuple(dict.fromkeys(paths)))


def _in_ci(environ: Mapping[str, str]) -> bool:
    values = [environ.get(name, "").strip().lower() for name in ("CI", "GITHUB_ACTIONS")]
    return any(value not in ("", "0", "false", "no", "off") for value in values)


def sockets_volume(environ: Mapping[str, str]) -> Path | None:
    """Returns the volume for the doors' sockets if we run in our own image, and otherwise None."""
    folder = environ.get("CALIPER_CI_SOCKETS")
    return Path(folder) if folder else None


def engine_sockets(environ: Mapping[str, str]) -> list[Path]:
    """Returns the Docker sockets that exist, whether or not we would use them."""
    urls = (environ.get("DOCKER_HOST", ""), DEFAULT_ENGINE)
    paths = [Path(url.removeprefix("unix://")) for url in urls if url.startswith("unix://")]
    return [path for path in paths if os.path.exists(path)]


def private_paths(environ: Mapping[str, str]) -> list[Path]:
    """Returns where the user's files, their cloud credentials and the runner's tokens lie."""
    names = ("GITHUB_WORKSPACE", "RUNNER_TEMP", "HOME", *CLOUD_CREDENTIAL_PATHS)
    given = (environ.get(name, "") for name in names)
    return [Path(path).resolve() for path in given if path not in ("", "/", os.devnull)]


def _is_open(path: Path, permissions: int = stat.S_IRWXO) -> bool:
    """Whether a uid that owns nothing has any of these permissions on the path."""
    path = path.resolve()
    return (
        os.path.exists(path)
        and bool(path.stat().st_mode & permissions)
        and all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
    )


def _close_to_others(folders: Sequence[Path], stack: ExitStack) -> list[Path]:
    """Takes other users' permissions away until `stack` unwinds. Returns the paths that it tried to close."""
    if any(folder.is_relative_to(RUNNER_MOUNTS) for folder in folders):
        folders = [RUNNER_MOUNTS, *folders]
    paths = sorted({path for folder in folders for path in _closable(folder)})
    for path in filter(_is_open, paths):
        with suppress(OSError):  # a read-only mount
            mode = stat.S_IMODE(path.stat().st_mode)
            path.chmod(mode & ~stat.S_IRWXO)
            stack.callback(path.chmod, mode)
    return paths


def _closable(folder: Path) -> list[Path]:
    """Returns the folder or, if everyone needs it as with /tmp, the places where checkout keeps its token."""
    if folder.is_dir() and (folder.stat().st_mode & stat.S_ISVTX or folder == folder.parent):
        found = [*folder.glob(".git"), *folder.glob("git-credentials-*.config")]
        return [path for path in found if not path.is_symlink()]
    return [folder]
