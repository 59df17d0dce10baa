"""The action on the checkouts that workflows make: shallow, partial, with no token, and another user's."""

import base64
import os
import signal
import subprocess
import time

import pytest

from tests.support.checkouts import BULK_BYTES, PARTIAL, monorepo, snapshot
from tests.support.cli import COMMAND, Run
from tests.support.git_remote import check_out, serve_repository
from tests.support.github_fake import REPOSITORY, merge_group_event, pull_request_event, push_event
from tests.support.repos import CONFIG, SKILL, SPEC, Executable, Link, skill, spec, write_files

TOKEN = "ghs_0123456789abcdefTOKEN"
RUNNER = 1001
BASE = {SKILL: skill(), SPEC: spec(), CONFIG: "k: 1", "README.md": "old"}
EDIT = {SKILL: skill(shell="echo hello there")}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can write in another user's checkout")


class Runner:
    """Checks out from a private origin, with `inputs` for actions/checkout, and as `uid` if that is set."""

    def __init__(self, url, sent):
        self.url, self.sent, self.inputs, self.uid = url, sent, {"persist": False}, None

    def check_out(self, folder, ref):
        folder.mkdir()
        check_out(folder, server_url=self.url, repository=REPOSITORY, ref=ref, token=TOKEN, **self.inputs)
        if self.uid:
            hand_to(self.uid, folder)
        self.git_folder = snapshot(folder / ".git")
        self.sent.clear()


def hand_to(uid, folder):
    subprocess.run(["chown", "-hR", f"{uid}:{uid + 1}", folder], check=True)


def not_the_runners(*folders):
    files = {path: facts for folder in folders for path, facts in snapshot(folder).items()}
    return [path for path, facts in files.items() if facts[:2] != (RUNNER, RUNNER + 1)]


@pytest.fixture
def runner(repo, jobs, env):
    sent = []
    with serve_repository(repo.path, TOKEN, sent) as url:
        made = Runner(url, sent)
        jobs.check_out, jobs.inputs, env["GITHUB_SERVER_URL"] = made.check_out, {"github_token": TOKEN}, url
        yield made


def planned(run):
    """What a run with the input `shards` would run."""
    assert run.code == 0, run.stdout
    return run.outputs["shards"] != "[]"


@pytest.mark.parametrize("inputs", PARTIAL.values(), ids=PARTIAL)
@pytest.mark.parametrize("change", [EDIT, {"README.md": "new"}], ids=["a skill", "no skill"])
def test_a_partial_checkout_with_no_token_is_completed_with_ours(repo, jobs, runner, inputs, change):
    repo.change(monorepo(), change)
    runner.inputs |= inputs

    run = jobs.pull_request(shards=2)

    assert planned(run) == (change is EDIT)
    assert len(runner.sent) <= (5 if change is EDIT else 2)
    assert sum(runner.sent) < BULK_BYTES
    assert snapshot(jobs.workspace / ".git") == runner.git_folder


def test_a_token_that_is_refused_is_not_shown_or_stored(repo, jobs, runner, env, tmp_path):
    repo.change(monorepo(), EDIT)
    runner.inputs |= {"sparse": ["docs"], "depth": 2}
    env["TMPDIR"] = str(tmp_path / "home")

    run = jobs.pull_request(github_token="ghs_refused0123456789")

    assert (run.code, "could not be fetched" in run.summary) == (2, True)
    written = b"".join(facts[3] or b"" for facts in snapshot(jobs.workspace.parent).values())
    for spelling in (b"ghs_refused0123456789", base64.b64encode(b"x-access-token:ghs_refused0123456789")):
        assert spelling not in written + (run.stdout + run.stderr).encode()
    assert not list((tmp_path / "home").iterdir())


def move_main_on(repo):
    repo.git("switch", "main")
    for number in range(3):
        repo.commit({SKILL: skill(shell=f"echo {number}")})


def test_a_workflow_that_checks_out_the_head_still_gets_the_test_merge(repo, jobs, runner):
    repo.change(BASE, {"README.md": "new"})
    move_main_on(repo)

    run = jobs.pull_request(check_out=jobs.head, shards=2)

    assert (planned(run), run.result["setup"]["base"]) == (False, repo.git("rev-parse", "main"))
    assert len(runner.sent) == 2


def test_with_no_test_merge_and_no_answer_from_the_api_the_history_is_fetched(repo, jobs, runner, github):
    repo.change(BASE, {"README.md": "new"})
    left_at = repo.git("rev-parse", "main")
    move_main_on(repo)
    tip = repo.git("rev-parse", "main")
    github.add_pull(head_sha=jobs.head, base_sha=tip)

    run = jobs.run("pull_request", pull_request_event(jobs.head, tip), jobs.head, shards=2)

    assert (planned(run), run.result["setup"]["base"]) == (False, left_at)


@pytest.mark.parametrize("name", ["push", "merge_group"])
def test_an_event_that_names_its_base_needs_no_history(repo, jobs, runner, name):
    before = repo.commit(BASE)
    repo.commit(EDIT), repo.commit({"README.md": "new"})
    after = repo.commit()
    event = push_event(before, after) if name == "push" else merge_group_event(after, before)

    run = jobs.run(name, event, shards=2)

    assert (planned(run), run.result["setup"]["base"], len(runner.sent)) == (True, before, 1)


@as_root
def test_root_leaves_nothing_of_its_own_and_takes_nothing(repo, jobs, runner, model, env, tmp_path):
    roots = tmp_path / "roots"
    write_files(roots, {"file": ""})
    repo.change(BASE, EDIT | {"reports/link": Link(str(roots)), "reports/.keep": ""})
    runner.uid, runner.inputs["filter"] = RUNNER, "blob:none"
    home, temp, untouched = tmp_path / "home", tmp_path / "temp", snapshot(roots)
    write_files(temp, {"cache/theirs": ""})
    hand_to(RUNNER, home), hand_to(RUNNER, temp)
    os.chown(temp / "cache/theirs", 0, 0)
    env.update(RUNNER_TEMP=str(temp), GITHUB_ACTIONS="true")

    for out in ("reports", "new/parents/out"):
        run = jobs.pull_request(out=out, cache=temp / "cache")

        assert (run.code, bool(run.transcripts() or out != "reports")) == (0, True)
        assert not_the_runners(jobs.workspace, home, temp) == [temp / "cache/theirs"]
        assert snapshot(jobs.workspace / ".git") == runner.git_folder
    assert list(temp.glob("cache/journal/*.json"))
    assert snapshot(roots) == untouched


@as_root
def test_a_failure_leaves_nothing_of_roots(repo, jobs, runner):
    repo.change(BASE, {SKILL: "no front matter"})
    runner.uid = RUNNER

    run = jobs.pull_request(out="new/out")

    assert (run.code, run.result["exit_code"], not_the_runners(jobs.workspace)) == (1, 1, [])


@as_root
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nor_does_a_run_that_is_cancelled_or_killed(repo, jobs, runner, model, env, tmp_path, number):
    repo.change(BASE | {CONFIG: "k: 20\nworkers: 1"}, EDIT)
    runner.uid, env["TMPDIR"] = RUNNER, str(tmp_path)

    def start_and_stop(*arguments, out):
        with subprocess.Popen([*COMMAND, *arguments], env=env, stdout=subprocess.DEVNULL) as action:
            while not list(jobs.workspace.glob("new/cache/journal/*.json")):
                assert action.poll() is None
                time.sleep(0.05)
            action.send_signal(number)
        return Run(action.returncode, "", "")

    jobs.cli = start_and_stop
    action = jobs.pull_request(cache="new/cache")

    assert action.code in (130, -signal.SIGKILL)
    assert list(jobs.workspace.glob("caliper-ci-out/transcripts/*"))
    # A kill can fall between making an empty file or folder and handing it over. The runner can delete that.
    assert [path for path in not_the_runners(jobs.workspace) if path.is_dir() and any(path.iterdir())] == []
    assert len(not_the_runners(jobs.workspace)) <= (number == signal.SIGKILL)
    assert snapshot(jobs.workspace / ".git") == runner.git_folder


@as_root
def test_an_installer_leaves_nothing_of_roots_in_the_runners_folders(repo, jobs, runner, env, tmp_path):
    """The real npm writes its cache and a log before it finds that its registry, on loopback, has nothing."""
    repo.change(BASE, EDIT)
    runner.uid, home, temp = RUNNER, tmp_path / "home", tmp_path / "temp"
    write_files(home, {".npmrc": f"registry={runner.url}/from-the-users-settings/\nfetch-retries=0\n"})
    temp.mkdir()
    hand_to(RUNNER, home), hand_to(RUNNER, temp)
    env["PATH"] += os.pathsep + os.environ["PATH"]
    env.update(
        CALIPER_CI_AGENTS=str(temp / "agents"), ANTHROPIC_API_KEY="dummy", ANTHROPIC_BASE_URL=runner.url
    )

    for cache in ("", temp / "npm"):
        env["NPM_CONFIG_CACHE"] = str(cache)
        run = jobs.pull_request()

        assert (run.code, "npm could not install" in run.summary, "E401" in run.summary) == (2, True, True)
        assert not_the_runners(home, temp, jobs.workspace) == []
    assert list(temp.glob("npm/_logs/*"))


@as_root
def test_the_command_line_as_root_in_another_users_checkout(repo, cli, model, tmp_path):
    repo.change(BASE | {CONFIG: None, "wave/SKILL.md": skill("wave")}, EDIT)
    linked = tmp_path / "linked"
    repo.git("worktree", "add", "--detach", str(linked))
    write_files(linked, {"skills/greet/new.sh": Executable("echo")})
    hand_to(RUNNER, repo.path), hand_to(RUNNER, linked)
    before = snapshot(repo.path)

    commands = [
        ["diff", "--base", "main", "--k", "1", "--out", "a/out", "--cache", "b/cache"],
        ["run", SPEC, "--k", "1", "--output", "c/copy.json"],
        ["init"],
        ["init", "--skill", "wave"],
    ]

    assert [cli(*command, cwd=linked).code for command in commands] == [0, 0, 0, 0]
    assert (not_the_runners(linked), snapshot(repo.path)) == ([], before)
