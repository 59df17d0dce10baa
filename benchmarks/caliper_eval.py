"""Caliper itself, in a virtual environment of its own, and the stand-in agent that both tools are given."""

import os
import subprocess
import sys
from pathlib import Path

VERSION = "0.21.0"
STAND_IN = Path(__file__).parent / "stand_in"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "caliper-ci"
VENV = CACHE / f"caliper-eval-{VERSION}"
COMMAND = VENV / "bin/caliper"
COMPLETE = VENV / ".complete"


def install() -> None:
    if not COMPLETE.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", VENV], check=True)
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", VENV / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", f"caliper-eval=={VERSION}"], check=True)
        COMPLETE.touch()


def environment(home: Path) -> dict[str, str]:
    """A user whose `claude` is the stand-in, and who has no real key."""
    return {
        "PATH": f"{STAND_IN}:/usr/local/bin:/usr/bin:/bin",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "ANTHROPIC_API_KEY": "sk-dummy-0123456789abcdef",
    }
