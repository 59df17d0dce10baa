"""Run workflow.yml, and so the real action.yml, on a pull request through act."""

import json
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.git_remote import check_out, git, make_merge_commit, serve_repository
from tests.support.github_fake import NUMBER, REPOSITORY, pull_request_event

ROOT = Path(__file__).parents[2]
TOKEN = "dummy-github-token"


@dataclass(frozen=True)
class Job:
    passed: bool
    action_exit_code: int
    outputs: dict
    log: str


def run_job(engine, repo, *, github_url, model_url, agents=None, with_socket=False):
    """Run the job for a pull request from the branch checked out in `repo` into its `main`.

    The folder `agents` is where the action installs agent CLIs, if not in its image's volume.
    `with_socket` gives the action the engine's socket, as a hosted runner does.
    """
    head, base = git(repo, "rev-parse", "HEAD", "main").split()
    make_merge_commit(repo, number=NUMBER, base=base, head=head)
    with tempfile.TemporaryDirectory() as scratch, serve_repository(repo, TOKEN) as server_url:
        workspace, ref = Path(scratch, "workspace"), f"refs/pull/{NUMBER}/merge"
        workspace.mkdir()
        check_out(workspace, server_url=server_url, repository=REPOSITORY, ref=ref, token=TOKEN)
        copy_action(workspace / ".action")
        flags = [
            *("--workflows", Path(__file__).with_name("workflow.yml")),
            *("--container-daemon-socket", engine.url if with_socket else "-"),
            *(("--container-options", f"--volume {agents}:/opt/agents") if agents else ()),
        ]
        event = ("pull_request", pull_request_event(head, base))
        done = act(engine, workspace, event, flags, api=github_url, server=server_url, model=model_url)
    return _read_log(done.stdout, passed=done.returncode == 0)


def act(engine, workspace, event, flags, *, api, server, model):
    """`event` is a name and a payload. The last three are the addresses of the stand-ins."""
    name, payload = event
    with tempfile.TemporaryDirectory() as home:
        event_file = Path(home, "event.json")
        event_file.write_text(json.dumps(payload))
        command = [
            *("act", name, *flags),
            *("--eventpath", event_file, "--platform", "ubuntu-latest=caliper-ci:dependencies"),
            *("--pull=false", "--no-cache-server", "--use-gitignore=false", "--rm", "--network", "host"),
            *("--secret", f"GITHUB_TOKEN={TOKEN}", "--secret", "ANTHROPIC_API_KEY=dummy-model-key"),
            *("--env", f"ANTHROPIC_BASE_URL={model}", "--env", f"GITHUB_REPOSITORY={REPOSITORY}"),
            *("--env", f"GITHUB_API_URL={api}", "--env", f"GITHUB_SERVER_URL={server}"),
            *("--env", f"GITHUB_GRAPHQL_URL={api}/graphql"),
        ]
        done = subprocess.run(
            command,
            cwd=workspace,
            env={**engine.env, "HOME": home, "ACT_DISABLE_VERSION_CHECK": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
    print(done.stdout)  # pytest shows it when a test fails
    return done


def copy_action(destination):
    """action.yml, and what .dockerignore lets into the build."""
    destination.mkdir()
    let_in = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    for name in ("action.yml", "Dockerfile", ".dockerignore", *let_in):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, destination / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, destination / name)


def _read_log(log, *, passed):
    outputs = re.search(r"\| step outputs: (.*)", log)
    assert outputs, "the job stopped before its last step"
    failure = re.search(r"exit with `FAILURE`: (\d+)", log)
    assert passed or failure, "the job failed, but not by the action's exit code"
    return Job(passed, int(failure[1]) if failure else 0, json.loads(outputs[1]), log)
