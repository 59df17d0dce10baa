"""Steers a run into each local isolation, with a stand-in for an agent that misbehaves."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import yaml

from tests.support.repos import Executable, write_files
from tests.support.requirements import has_bubblewrap, unavailable

WITHOUT_BUBBLEWRAP = "another uid" if os.geteuid() == 0 else "none"
LOCAL_ISOLATIONS = ("bubblewrap", WITHOUT_BUBBLEWRAP)

# Loads the skill `greet` and runs its `sh` block, whose output goes unwrapped into the event stream.
# As a judge it passes the first check and fails a second, as its trial asks.
STAND_IN = r"""#!/bin/sh
cat > /dev/null
case " $* " in *" --tools "*)
  verdict='{\"id\":1,\"passed\":true,\"evidence\":\"Fine.\"},{\"id\":2,\"passed\":false}'
  printf '{"type":"result","result":"%s"}\n' '{\"checks\":['"$verdict"']}'
  exit
esac
say() { printf '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n' "$*"; }
call='{"type":"tool_use","id":"1","name":"Skill","input":{"skill":"greet"}}'
printf '{"type":"assistant","message":{"content":[%s]}}\n' "$call"
eval "$(sed -n '/^```sh/,/^```$/{/^```/!p;}' "$HOME/.claude/skills/greet/SKILL.md")"
printf '\n{"type":"result"}\n'
"""


def use_local(isolation, env):
    """`env` is the fixture, whose PATH starts with a folder of links."""
    bwrap = Path(env["PATH"].split(os.pathsep)[0], "bwrap")
    if isolation != "bubblewrap":
        bwrap.unlink(missing_ok=True)
    elif not has_bubblewrap():
        unavailable("bubblewrap is not installed, or may make no namespaces")
    return isolation


def settings_for(isolation):
    """A config's keys."""
    sandbox = "docker" if isolation == "docker" else "local"
    return {"sandbox": sandbox, "allow_unisolated": isolation in ("another uid", "none")}


def config_for(isolation):
    return yaml.safe_dump(settings_for(isolation))


def use_stand_in(env, folder, script=STAND_IN):
    write_files(folder, {"claude": Executable(script)})
    env["PATH"] += os.pathsep + str(folder)
    # Nothing listens there, and the stand-in calls no model.
    env.update(ANTHROPIC_API_KEY="sk-canary-0123456789", ANTHROPIC_BASE_URL="http://127.0.0.1:9")


def as_ordinary_user():
    """A prefix for a command. Under it root has another uid and no privilege, but still owns its files."""
    if os.geteuid() != 0:
        return []
    prefix = [shutil.which("unshare") or "unshare", "--map-user=1000", "--map-group=1000"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        unavailable("no user namespace can be made")
    return prefix


def with_mount(arguments):
    """A prefix for a command, which alone sees the mount."""
    if os.geteuid() != 0:
        unavailable("mounting needs root")
    script = f'{shutil.which("mount")} {arguments} && exec "$@"'
    return [shutil.which("unshare"), "--mount", "/bin/sh", "-c", script, "sh"]


@contextlib.contextmanager
def public_folder():
    """Unlike pytest's folders, a runner's are open to every user."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def unique_nap():
    """An argument for `sleep` by which to find it among the machine's processes."""
    return f"300.{secrets.randbelow(10**9):09}"


def running(marker):
    """Live processes that have this argument, in any box."""
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
