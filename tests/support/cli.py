"""The installed command, run as a user runs it."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.requirements import has_bubblewrap, unavailable

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "caliper_ci"]


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    out: Path | None = None

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def result(self):
        return json.loads((self.out / "result.json").read_text())

    @property
    def comment(self):
        return (self.out / "comment.md").read_text()

    @property
    def tasks(self):
        return {task["name"]: task for suite in self.result["suites"] for task in suite["tasks"]}

    def transcripts(self, arm="*"):
        return [
            json.loads(path.read_text()) for path in sorted(self.out.glob(f"transcripts/*/*/*-{arm}.json"))
        ]


def run_cli(*arguments, env, cwd=None, out=None, command=COMMAND):
    done = subprocess.run(
        [*command, *map(str, arguments)], env=env, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert "Traceback" not in done.stderr, done.stderr
    if done.returncode == 2 and "--allow-unisolated" in done.stdout + done.stderr and not has_bubblewrap():
        unavailable("attempts need bubblewrap")
    return Run(done.returncode, done.stdout, done.stderr, out)
