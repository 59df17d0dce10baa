"""A job's machine and the hosts around it: two network namespaces, joined to each other and nothing else."""

import contextlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.cli import ROOT
from tests.support.repos import write_files
from tests.support.requirements import unavailable

PUBLIC, PRIVATE, LINK_LOCAL = "11.0.0.2", "10.9.8.7", "169.254.9.9"
JOBS_OWN = "11.0.0.1"
"""The public address of the job's machine."""
DATABASE_PORT = 5432
NAMES = {
    "public.test": [PUBLIC],
    "mirror.test": [PRIVATE],
    "db": [PRIVATE],
    "rebound.test": ["127.0.0.1"],
    "mixed.test": [PRIVATE, PUBLIC],
}
NODE = "/usr/src"
"""Where the job has Node, so that a bubblewrap box sees it as it would a system's."""
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class World:
    folder: Path
    on_the_job: list
    """A prefix for a command."""

    @property
    def certificate(self):
        return (self.folder / "certificate.pem").read_text()

    def requests(self):
        """Since the last call, as `METHOD ADDRESS:PORT PATH`."""
        log = self.folder / "requests"
        lines = log.read_text().splitlines()
        log.write_text("")
        return lines


@contextlib.contextmanager
def open_world(folder):
    if os.geteuid() != 0 or not shutil.which("ip", path=SYSTEM_PATH):
        unavailable("test hosts need root and iproute2")
    hosts = [f"{address} {name}\n" for name, addresses in NAMES.items() for address in addresses]
    write_files(folder, {"hosts": "127.0.0.1 localhost\n" + "".join(hosts), "requests": ""})
    write_files(folder, {"site/hello": "hello", "resolv.conf": "nameserver 127.0.0.1\n"})
    _make_certificate(folder)
    with _host(folder, 80, 443, 3128, DATABASE_PORT) as outside, _host(folder, DATABASE_PORT) as job:
        _run_in(job, f"ip link add near type veth peer name far netns {outside}")
        _run_in(
            outside, "; ".join(f"ip address add {own}/32 dev far" for own in (PUBLIC, PRIVATE, LINK_LOCAL))
        )
        _run_in(outside, "ip link set far up; ip route add default dev far")
        _run_in(
            job, f"ip address add {JOBS_OWN}/32 dev near; ip link set near up; ip route add default dev near"
        )
        _run_in(
            job, f"mount --bind {folder}/hosts /etc/hosts; mount --bind {folder}/resolv.conf /etc/resolv.conf"
        )
        node = Path(shutil.which("node", path=f"{ROOT}/.tools/node/bin:{os.environ['PATH']}")).resolve()
        _run_in(job, f"mount --bind {node.parents[1]} {NODE}")
        yield World(folder, _entering(job))


@contextlib.contextmanager
def _host(folder, *ports):
    """Gives the id of the server that holds its namespaces."""
    server = [sys.executable, Path(__file__).with_name("web_host.py"), folder, *map(str, ports)]
    command = ["unshare", "--net", "--mount", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *server]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={"PATH": SYSTEM_PATH}, **pipes) as process:
        if process.stdout.readline() != b"ready\n":
            unavailable("no network namespace can be made")
        yield process.pid


def _entering(pid):
    return [shutil.which("nsenter", path=SYSTEM_PATH), f"--target={pid}", "--net", "--mount"]


def _run_in(pid, script):
    subprocess.run([*_entering(pid), "sh", "-ec", script], env={"PATH": SYSTEM_PATH}, check=True)


def _make_certificate(folder):
    def openssl(*arguments):
        subprocess.run(["openssl", *arguments], cwd=folder, check=True, capture_output=True)

    new = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    authority = ["-subj", "/CN=Test authority", "-addext", "keyUsage=keyCertSign"]
    openssl(*new, *authority, "-keyout", "authority.key", "-out", "certificate.pem")
    signed = ["-CA", "certificate.pem", "-CAkey", "authority.key", "-addext", "basicConstraints=CA:FALSE"]
    names = ["-subj", "/CN=public.test", "-addext", "subjectAltName=DNS:public.test"]
    openssl(*new, *signed, *names, "-keyout", "host.key", "-out", "host.crt")
    (folder / "host.pem").write_text((folder / "host.key").read_text() + (folder / "host.crt").read_text())
