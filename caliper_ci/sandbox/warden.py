"""The parent of an unisolated box's shell. If caliper-ci is killed, it ends all that the box started.

Its arguments are the id of caliper-ci's process, the uid for the shell or `-`, and the module search path.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.1


def start_shell(uid: int | None) -> None:
    if sys.platform == "linux":  # a daemon that leaves its parent then stays our descendant
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    groups: list[int] | None = None if uid is None else []
    # In a group of its own, so that a hook's `kill 0` spares us.
    subprocess.Popen(["/bin/sh"], process_group=0, user=uid, group=uid, extra_groups=groups)
    os.closerange(0, 3)  # caliper-ci sees the shell's end by these pipes closing


def outlive(parent: int) -> None:
    """Waits until the parent has ended, and meanwhile collects the orphans that end."""
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def main(parent: str, uid: str, *search_path: str) -> None:
    start_shell(None if uid == "-" else int(uid))
    outlive(int(parent))
    # Most boxes are closed in order, and never pay for this import.
    sys.path[:] = search_path
    from caliper_ci.sandbox.processes import TAG_VARIABLE, end_all, started_under

    end_all(lambda: started_under(os.getpid(), os.environ[TAG_VARIABLE]) - {os.getpid()})


if __name__ == "__main__":
    main(*sys.argv[1:])
