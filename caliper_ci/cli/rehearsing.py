"""What `--rehearse` does for any command."""

import contextlib
import os
from collections.abc import Iterator, Mapping


@contextlib.contextmanager
def model_environment(rehearse: bool, environ: Mapping[str, str] = os.environ) -> Iterator[Mapping[str, str]]:
    """For a rehearsal, it points to a scripted model that lives until the block ends."""
    if not rehearse:
        yield environ
        return
    from caliper_ci.rehearsal.server import RehearsalServer

    with RehearsalServer() as server:
        yield server.environment(environ)
