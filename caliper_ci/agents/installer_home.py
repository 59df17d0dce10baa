"""Keeps an installer that runs as root from leaving root's caches and logs in another user's folders."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from caliper_ci.system.ownership import giving_new_files, user_around

SETTINGS = (".npmrc", ".netrc", ".pip/pip.conf", ".config/pip/pip.conf")
WRITTEN_TO = ("NPM_CONFIG_CACHE", "NPM_CONFIG_LOGS_DIR", "PIP_CACHE_DIR")


@contextlib.contextmanager
def installer_environment(environ: Mapping[str, str], prefix: Path) -> Iterator[dict[str, str]]:
    """Gives `environ`, with a temporary home if ours is another user's, as an action's /github/home is."""
    env = dict(environ)
    by_name = {name.upper(): value for name, value in env.items() if value}
    home = Path(env.get("HOME") or "/")
    # The user asked for these to be kept. The installer reads a relative path from the prefix.
    kept = [prefix, *(prefix / by_name[name] for name in WRITTEN_TO if name in by_name)]
    with contextlib.ExitStack() as stack:
        if user_around(home):
            env["HOME"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="caliper-ci-home-"))
            for name in SETTINGS:
                link = Path(env["HOME"], name)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(home / name)
            if "NPM_CONFIG_OFFLINE" in by_name and "NPM_CONFIG_CACHE" not in by_name:
                Path(env["HOME"], ".npm").symlink_to(home / ".npm")  # it has no other source
                kept.append(home / ".npm")
        for folder in kept:
            stack.enter_context(giving_new_files(folder))
        yield env
