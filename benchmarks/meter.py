"""What a command costs, with everything that it starts. Linux only."""

import ctypes
import os
import platform
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SOFTWARE, TASK_CLOCK, ATTRIBUTES_BYTES = 1, 1, 64
INHERIT, EXCLUDE_KERNEL = 1 << 1, 1 << 5
"""A task clock counts time in the kernel regardless, and leaving it out needs no privilege."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak resident memory of its largest process."""


class CpuClock:
    """`getrusage` would flatter us: it loses the time of all that ran in a PID namespace that was killed."""

    def __init__(self) -> None:
        attributes = struct.pack(
            "IIQQQQQ16x", SOFTWARE, ATTRIBUTES_BYTES, TASK_CLOCK, 0, 0, 0, INHERIT | EXCLUDE_KERNEL
        )
        number = PERF_EVENT_OPEN.get(platform.machine())
        self._counter = ctypes.CDLL(None).syscall(number, attributes, 0, -1, -1, 0) if number else -1
        self.name = "the kernel's task clock" if self._counter >= 0 else "the whole machine's busy time"

    def seconds(self) -> float:
        if self._counter >= 0:
            return int.from_bytes(os.read(self._counter, 8), sys.byteorder) / 1e9
        user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def measure(argv: Sequence[object], cwd: Path, env: Mapping[str, str], clock: CpuClock) -> Cost:
    with tempfile.TemporaryFile() as log:
        cpu, started = clock.seconds(), time.perf_counter()
        process = subprocess.Popen(list(map(str, argv)), cwd=cwd, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - started, clock.seconds() - cpu, usage.ru_maxrss * 1024 / 1e6)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{process.args} exited with {process.returncode}:\n{log.read()[-2000:].decode()}")
    return cost
