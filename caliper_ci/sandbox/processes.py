"""Finds and ends the processes of one box."""

import contextlib
import os
import signal
import time
from collections.abc import Callable

import psutil

TAG_VARIABLE = "CALIPER_PROCESS_TAG"
ENDING_SECONDS = 3
KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def with_descendants(pids: set[int]) -> set[int]:
    found: set[int] = set()
    pending = list(pids)
    while pending:
        if (pid := pending.pop()) not in found:
            found.add(pid)
            pending += children_of(pid)
    return found


def children_of(pid: int) -> list[int]:
    try:
        if not KERNEL_LISTS_CHILDREN:
            return [child.pid for child in psutil.Process(pid).children()]
        # psutil would read every process on the machine for this.
        children: list[int] = []
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as listed:
                children += map(int, listed.read().split())
        return children
    except (OSError, psutil.Error):
        return []


def matching(test: Callable[[psutil.Process], bool]) -> set[int]:
    """Returns the ids of the live processes, anywhere on the machine, that pass the test."""
    found = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            candidate = psutil.Process(pid)
            if test(candidate) and candidate.status() != psutil.STATUS_ZOMBIE:
                found.add(pid)
    return found


def started_under(leader: int, tag: str) -> set[int]:
    """Returns a session's leader and all that it started, which inherit TAG_VARIABLE set to `tag`."""
    found = matching(lambda each: os.getsid(each.pid) == leader or each.environ().get(TAG_VARIABLE) == tag)
    return with_descendants(found)


def end_all(find: Callable[[], set[int]]) -> None:
    """Kills what `find` names until none of it lives, since a process may fork meanwhile."""
    deadline = time.monotonic() + ENDING_SECONDS
    while (found := set(filter(_is_alive, find()))) and time.monotonic() < deadline:
        for pid in sorted(found):  # parents first, or an agent could answer once its tool is killed
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
