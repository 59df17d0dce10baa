"""A private Docker engine, from the programs that scripts/setup-containers unpacks.

It has its own socket, images and mounts, and sets up no network: a container has only loopback or, with
`--network host`, the network of whoever started the engine.

`python -m tests.support.engine COMMAND...` runs a command with the engine up.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "caliper-ci-dev"
TOOL_PATH = os.pathsep.join(
    [
        *(str(CACHE / folder) for folder in ("debs/usr/sbin", "debs/usr/bin", "tools/bin")),
        os.environ["PATH"],
        "/usr/sbin:/sbin",
    ]
)
_START_SECONDS = 60

# A private /run hides any other engine's sockets. Under systemd it also hides the file that
# /etc/resolv.conf points to, so that one is put back.
_WITH_PRIVATE_RUN = """
resolver=$(readlink -m /etc/resolv.conf) settings=$(cat /etc/resolv.conf)
mount -t tmpfs tmpfs /run || exit
case $resolver in /run/*) mkdir -p "${resolver%/*}" && echo "$settings" > "$resolver" ;; esac
exec "$@"
"""


@dataclass(frozen=True)
class Engine:
    folder: Path

    @property
    def url(self):
        return f"unix://{self.folder}/docker.sock"

    @property
    def env(self):
        """All that a client of this engine needs, and none of the user's Docker settings."""
        return {
            "PATH": TOOL_PATH,
            "DOCKER_CONFIG": str(self.folder),
            "DOCKER_HOST": self.url,
            "DOCKER_BUILDKIT": "0",
        }

    def docker(self, *arguments, check=True):
        command = ["docker", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=600)
        if check and done.returncode:
            raise RuntimeError(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done


def why_unavailable():
    """What stops the engine from starting here, or None."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "the private Docker engine needs root on Linux"
    if not (CACHE / "ready").exists():
        return "the private Docker engine is not set up: run scripts/setup-containers"
    return None


@contextmanager
def prepared_images():
    """The folder that scripts/setup-containers fills. A second caller waits for the first to finish."""
    with (CACHE / "engine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / "engine"


@contextmanager
def copy_of_the_images():
    """Tests count, tag and remove what an engine holds, so each process that runs them needs its own."""
    with tempfile.TemporaryDirectory(prefix="engine-copy-", dir=CACHE) as folder:
        with prepared_images() as original:
            subprocess.run(["cp", "--archive", "--reflink=auto", f"{original}/.", folder], check=True)
        yield Path(folder)


@contextmanager
def running_engine(data_root):
    # Not pytest's folder: a socket's path may be only about 100 bytes long.
    with tempfile.TemporaryDirectory(prefix="engine-") as folder:
        engine = Engine(Path(folder))
        log = engine.folder / "dockerd.log"
        with log.open("w") as output:
            command = _command(engine, data_root)
            daemon = subprocess.Popen(command, env=engine.env, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while engine.docker("version", check=False).returncode:
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The Docker engine did not start:\n{log.read_text()}")
                time.sleep(0.1)
            if leftovers := engine.docker("ps", "--all", "--quiet").stdout.split():
                engine.docker("rm", "--force", "--volumes", *leftovers)
            yield engine
        finally:
            daemon.terminate()
            daemon.wait()


def _command(engine, data_root):
    settings = {
        "hosts": [engine.url],
        "data-root": str(data_root),
        "exec-root": str(engine.folder / "exec"),
        "pidfile": str(engine.folder / "dockerd.pid"),
        "bridge": "none",
        "iptables": False,
        "ip-forward": False,
        "ip-masq": False,
    }
    version = subprocess.check_output(["dockerd", "--version"], env=engine.env, text=True)
    if int(re.search(r"\d+", version)[0]) < 23:
        # These engines would write a key to /etc/docker; later ones reject the setting.
        settings["deprecated-key-path"] = str(engine.folder / "key.json")
    config = engine.folder / "daemon.json"
    config.write_text(json.dumps(settings))
    own_mounts = ["unshare", "--mount", "--propagation", "private", "sh", "-c", _WITH_PRIVATE_RUN, "-"]
    ends_with_us = ["setpriv", "--pdeathsig", "TERM"]
    return [*own_mounts, *ends_with_us, "dockerd", "--config-file", str(config)]


if __name__ == "__main__":
    with prepared_images() as images, running_engine(images) as started:
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, **started.env}))
