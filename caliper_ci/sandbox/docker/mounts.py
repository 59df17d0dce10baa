"""The two things that a container gets from us, both read-only: the agents, and its doors' sockets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.types import Mount

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.sandbox.docker.engine import LABEL, DockerEngine
from caliper_ci.sandbox.installs import describe, is_shareable

SOCKETS = "/run/caliper-ci"
PROGRAMS = "/opt/programs"


@dataclass(frozen=True)
class Shared:
    mounts: list[Mount]
    tools: dict[str, str]
    """The path of each agent's program in a box."""
    sockets: str
    """Our folder of sockets, as a box sees it."""
    own_image: str | None = None
    """The id of the image that we run in, if we run in a container."""


def from_this_machine(
    programs: Mapping[str, Path], sockets: Path, hidden: Sequence[Path], search_path: str
) -> Shared:
    mounts = [Mount(SOCKETS, str(sockets), "bind", read_only=True)]
    tools = {}
    for name, program in programs.items():
        install = describe(program, search_path)
        root = install.roots[0] if is_shareable(install.roots[0], hidden) else install.executable
        inside = Path(PROGRAMS, name, root.name)
        mounts.append(Mount(str(inside), str(root), "bind", read_only=True))
        # A script is run by the image's own interpreter, which its first line names.
        tools[name] = str(inside / install.executable.relative_to(root))
    return Shared(mounts, tools, SOCKETS)


def from_own_container(engine: DockerEngine, programs: Mapping[str, Path], sockets: Path) -> Shared:
    """Shares our own volumes by name, since `volumes_from` would hand over the engine's socket too."""
    container = _own_container(engine, sockets.parent)
    mounts = {}
    for path in (sockets, *programs.values()):
        around = [mount for mount in container["Mounts"] if path.is_relative_to(mount["Destination"])]
        mount = max(around, key=lambda mount: len(mount["Destination"]), default=None)
        # Any other mount might hold the checkout or a token.
        if not mount or mount["Destination"] not in (SOCKETS, "/opt/agents"):
            cause = f"{path} is not in a volume that attempts can share."
            raise CannotMeasure(Problem(cause, "Leave CALIPER_CI_AGENTS as the image sets it."))
        source = mount["Name"] if mount["Type"] == "volume" else mount["Source"]
        mounts[source] = Mount(mount["Destination"], source, mount["Type"], read_only=True)
    tools = {name: str(program) for name, program in programs.items()}
    return Shared(list(mounts.values()), tools, str(sockets), container["ImageID"])


def _own_container(engine: DockerEngine, volume: Path) -> Any:
    """Finds our container by its volume. The id beside /etc/hostname is wrong when a network is shared."""
    table = Path("/proc/self/mountinfo").read_text(errors="replace")
    if named := re.search(rf"/([^/ ]+)/_data {re.escape(str(volume))} ", table):
        for container in engine.api.containers(filters={"volume": named[1]}):
            if LABEL not in (container["Labels"] or {}):
                return container
    cause = "The Docker engine does not know the container that caliper-ci runs in."
    raise CannotMeasure(Problem(cause, "Mount the socket of the engine that started it, or use `local`."))
