"""Finds what a failing attempt's box may have kept it from doing: using the disk, a host or a program."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.model import File, Role, Transcript
from caliper_ci.network.addresses import listening_ports
from caliper_ci.network.hosts import LOCALHOST
from caliper_ci.sandbox.base import Box, Command

FULL_DISK = re.compile(r"no space left on device|disk quota exceeded|\bENOSPC\b", re.IGNORECASE)
LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1)\W{1,6}(?:(?:port|p)\W{1,2})?(\d{2,5})\b")
FAILED_LOOK_UP = re.compile(
    r"(?:EAI_AGAIN|resolve host(?:name)?|translate host name|UnknownHostException|connect to host)"
    r"[: \"']{1,3}(\w(?:[\w.-]{0,250}\w)?)"
)
PROGRAM = r"(\w[\w.+-]{0,60})"
NOT_FOUND = tuple(
    re.compile(wording, re.MULTILINE)
    for wording in (
        rf"(?:^|\s){PROGRAM}: command not found(?!:)",  # bash
        rf": \d+: (?:exec: )?{PROGRAM}: not found",  # dash
        rf"command not found: {PROGRAM}",  # zsh
        rf"\b(?:env|xargs|timeout|make): [a-z ]{{0,30}}?\W?\b{PROGRAM}\W?: No such file",
        rf"child_exception_type\(.*\n.{{0,60}}No such file or directory: '{PROGRAM}'",  # Python
        rf"\bspawn(?:Sync)? {PROGRAM} ENOENT",  # Node
    )
)
LIST_MISSING = 'for name; do command -v "$name" > /dev/null || echo "$name"; done'
MOST_HOSTS = MOST_COMMANDS = 10
STEP_SECONDS = 20


def full_disk_fault(transcript: Transcript, reason: str, task: str, given: Iterable[File]) -> Fault | None:
    """Returns a fault if a tool reported a disk that was full too briefly for the sandbox to notice."""
    results = (turn.content for turn in transcript.turns if turn.role is Role.TOOL_RESULT)
    found = next(filter(None, map(FULL_DISK.search, (reason, *results))), None)
    if found is None:
        return None
    words = found[0].lower()
    if words in task.lower() or any(words.encode() in file.content.lower() for file in given):
        return None  # a full disk may be what the task is about
    return Fault(FaultKind.SANDBOX, f"A command met a full disk: {found[0]}.", "Free some disk space.")


def refused_hosts(box: Box, output: str, instructions: Iterable[str]) -> tuple[str, ...]:
    """Returns the hosts that the attempt tried and could not reach.

    The egress proxy never sees a connection to localhost, or one by a tool that ignores proxies. Those are
    read from the `output` of the attempt's tools and checks, and the `instructions` in its task and skills.
    """
    if box.way_out.layout.is_open:
        return ()
    known = (LOCALHOST, "127.0.0.1", *box.way_out.layout.aliases)
    hosts = [*box.way_out.refused, *_services_of_the_job(box, chain([output], instructions))]
    hosts += [name for name in FAILED_LOOK_UP.findall(output) if name not in known]
    return tuple(dict.fromkeys(hosts))[:MOST_HOSTS]


def missing_commands(box: Box, output: str) -> tuple[str, ...]:
    """Returns the programs that the `output` says were not found, and that the box still lacks."""
    named = list(dict.fromkeys(name for wording in NOT_FOUND for name in wording.findall(output)))
    if not named:
        return ()
    argv = ["sh", "-c", LIST_MISSING, "sh", *named[:MOST_COMMANDS]]
    lacking = box.run(Command(argv, STEP_SECONDS)).message.split()
    return tuple(name for name in named if name in lacking)


def _services_of_the_job(box: Box, texts: Iterable[str]) -> Iterator[str]:
    named = {int(port) for text in texts for port in LOCAL_PORT.findall(text)}
    named -= {door.port for door in box.way_out.layout.doors}
    if named and (ports := named & listening_ports()) and _a_connection_failed(box):
        yield from (f"{LOCALHOST}:{port}" for port in sorted(ports))


def _a_connection_failed(box: Box) -> bool:
    """Whether the kernel has counted a failed connection in the box's own network."""
    lines = box.run(Command(["cat", "/proc/net/snmp"], STEP_SECONDS)).message.splitlines()
    rows = [line.split() for line in lines if line.startswith("Tcp:")]
    return any(column[0] == "AttemptFails" and column[-1] != "0" for column in zip(*rows, strict=False))
