"""Which sandbox a run gets, and when it gets none."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from caliper_ci.config import CONFIG_FILE, Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.network.layout import Layout
from caliper_ci.sandbox.base import Isolation, Sandbox
from caliper_ci.sandbox.exposure import Exposure, close_off, engine_sockets, private_paths, sockets_volume
from caliper_ci.sandbox.local import LocalSandbox, open_local


@contextmanager
def open_sandbox(
    config: Config,
    programs: Mapping[str, Path],
    network: Layout,
    *,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    stopping: threading.Event,
    say: Callable[[str], None],
) -> Iterator[Sandbox]:
    """Opens the best sandbox here. Raises CannotMeasure if it isolates less than the config demands."""
    hidden = [*hidden, *private_paths(environ)]
    in_our_image = sockets_volume(environ) is not None
    may_use_docker = config.sandbox == "auto" and bool(engine_sockets(environ))

    def docker() -> AbstractContextManager[Sandbox]:
        from caliper_ci.sandbox.docker.sandbox import open_docker

        return open_docker(config, programs, network, hidden, environ, stopping, say)

    with ExitStack() as stack:
        if config.sandbox == "docker" or (may_use_docker and in_our_image):
            yield stack.enter_context(docker())  # its failure is the run's: nothing weaker steps in
            return

        opening = open_local(programs, network, hidden=hidden, environ=environ, stopping=stopping)
        local = stack.enter_context(opening)
        docker_failure = None
        if may_use_docker and local.isolation is not Isolation.BUBBLEWRAP:
            try:
                stronger = stack.enter_context(docker())
            except CannotMeasure as error:
                docker_failure = error.problems[0]
            else:
                yield stronger
                return

        notes = []
        if config.sandbox == "auto" and in_our_image:
            notes.append("No Docker socket is mounted, so attempts ran in caliper-ci's own container.")
        if config.sandbox_image or config.sandbox_packages:
            notes.append("sandbox_image and sandbox_packages were ignored: they need the docker sandbox.")
        exposed = close_off(stack, local.isolation, network, hidden, environ)
        if exposed != Exposure():
            if not config.allow_unisolated:
                raise CannotMeasure(_refusal(exposed, local, docker_failure, in_our_image=in_our_image))
            notes.append(f"As allow_unisolated permits, attempts could reach {exposed}.")
        local.notes = notes
        yield local


def _refusal(
    exposed: Exposure, local: LocalSandbox, docker_failure: Problem | None, *, in_our_image: bool
) -> Problem:
    cause = f"No attempt was started, because a skill's code could reach {exposed}."
    if in_our_image:
        remedy = "Give the action the Docker engine's socket, with `sandbox` left at `auto`."
    elif sys.platform != "linux":
        remedy = "Run on Linux, as in a virtual machine, with bubblewrap installed."
    elif local.bubblewrap_failure:
        cause += f" Bubblewrap is installed, but does not work: {local.bubblewrap_failure}"
        remedy = "Let bubblewrap make user namespaces, or install Docker and use `--sandbox docker`."
    else:
        remedy = "Install bubblewrap, as with `sudo apt install bubblewrap`."
    if docker_failure:
        remedy += f" Docker would do too, but: {docker_failure.cause} {docker_failure.fix}"
    remedy += " To accept the risk, pass `--allow-unisolated`,"
    remedy += f" or set `allow_unisolated: true` in the base's {CONFIG_FILE}."
    if exposed == Exposure(network=True):
        remedy += " `network: open` there would do too, and accepts no more than this."
    return Problem(cause, remedy)
