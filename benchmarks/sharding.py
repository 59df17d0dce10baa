"""How much sooner 8 shards finish than one job, for 200 changed skills.

Each job is a real `diff` process with 4 workers. The agent is a script that waits, as a real one waits for
its model, so that one machine can stand for eight.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.cli import COMMAND
from tests.support.repos import CONFIG, Executable, Repo, skill, spec, task, write_files

SKILLS, SHARDS, AGENT_SECONDS = 200, 8, 1
AGENT = f"""#!/bin/sh
sleep {AGENT_SECONDS}
echo '{{"type": "result", "result": "Done."}}'
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, {"bin/claude": Executable(AGENT)})
        env = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}", "ANTHROPIC_API_KEY": "dummy"}
        env.pop("CALIPER_CI_AGENTS", None)
        specs = {f"s{n}/s.eval.yaml": spec(task(activates=[])) for n in range(SKILLS)}
        base, head = ({f"s{n}/SKILL.md": skill(f"s{n}", text) for n in range(SKILLS)} for text in "ab")
        repo = Repo(folder / "repo").change(
            base | specs | {CONFIG: "k: 1\nmax_attempts: 1000\nmax_cost: 100"}, head
        )

        def start(*arguments: object) -> subprocess.Popen[bytes]:
            argv = [*COMMAND, *map(str, arguments)]
            return subprocess.Popen(
                argv, cwd=repo.path, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )

        def finish(process: subprocess.Popen[bytes]) -> bytes:
            output = process.communicate()[0]
            if process.returncode:
                raise SystemExit(output.decode())
            return output

        commits = ["--base", "main", "--head", "change"]
        started = time.monotonic()
        finish(start("diff", *commits, "--out", folder / "single"))
        single, started = time.monotonic() - started, time.monotonic()
        shards = json.loads(finish(start("plan", *commits, "--json", "--shards", SHARDS)))["shards"]
        outs = [folder / f"shard-{n}" for n in range(len(shards))]
        for job in [
            start("diff", *commits, "--shard", s, "--out", o) for s, o in zip(shards, outs, strict=True)
        ]:
            finish(job)
        finish(start("merge", *outs))
        sharded = time.monotonic() - started
    print(f"One job took {single:.0f} s; plan, {SHARDS} shards and merge took {sharded:.0f} s.")
    print(f"That is {single / sharded:.1f} times as fast.")


if __name__ == "__main__":
    main()
