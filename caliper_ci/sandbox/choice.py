"""Which sandbox a run gets, and when it gets none."""

import contextlib
import stat
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.loopback import LoopbackServer
from caliper_ci.sandbox.base import Sandbox
from caliper_ci.sandbox.closing import closed_to_others, is_open
from caliper_ci.sandbox.isolation import AnotherUser, PlainProcess
from caliper_ci.sandbox.local import open_local
from caliper_ci.sandbox.machine import engine_sockets, in_ci, private_folders, sockets_volume

ACCEPT = "To accept that, set `allow_unisolated: true` in the base's .caliper-ci.yml."


@contextlib.contextmanager
def open_sandbox(
    config: Config,
    programs: Mapping[str, Path],
    servers: Sequence[LoopbackServer] = (),
    *,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    stopping: threading.Event,
    say: Callable[[str], None],
) -> Iterator[Sandbox]:
    """Boxes can reach `servers`. Once docker is chosen, its failure is the run's: nothing weaker steps in."""
    hidden = [*hidden, *private_folders(environ)]
    by_default = config.sandbox == "auto" and sockets_volume(environ) is not None
    if config.sandbox == "docker" or (by_default and engine_sockets(environ)):
        from caliper_ci.sandbox.docker.sandbox import open_docker

        with open_docker(
            config, programs, servers, hidden=hidden, environ=environ, stopping=stopping, say=say
        ) as docker:
            yield docker
        return

    with contextlib.ExitStack() as stack:
        local = stack.enter_context(open_local(programs, hidden=hidden, environ=environ, stopping=stopping))
        notes = []
        if by_default:
            notes.append("No Docker socket is mounted, so attempts ran in caliper-ci's own container.")
        if config.sandbox_image or config.sandbox_packages:
            notes.append("sandbox_image and sandbox_packages were ignored: they need the docker sandbox.")
        if in_ci(environ) and (exposure := stack.enter_context(_exposure(local.isolation, hidden, environ))):
            if not config.allow_unisolated:
                fix = f"Use `--sandbox docker`, or install bubblewrap where it may make namespaces. {ACCEPT}"
                raise CannotMeasure(Problem(f"A pull request's code could reach {exposure}.", fix))
            notes.append(f"As allow_unisolated permits, attempts could reach {exposure}.")
        local.notes = notes
        yield local


@contextlib.contextmanager
def _exposure(isolation: str, hidden: Sequence[Path], environ: Mapping[str, str]) -> Iterator[str]:
    """What is still within an attempt's reach once all that can be closed is."""
    if isolation == AnotherUser.name:
        with closed_to_others(hidden) as still_open:
            engines = [path for path in engine_sockets(environ) if is_open(path, stat.S_IWOTH)]
            paths = ", ".join(dict.fromkeys(map(str, (*still_open, *engines))))
            yield f"{paths} (open to every user)" if paths else ""
    elif isolation == PlainProcess.name:
        yield "the model key, the checkout and its token (this machine offers no isolation)"
    else:
        yield ""
