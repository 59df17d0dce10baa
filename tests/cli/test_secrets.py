"""What a pull request's code can find, in a made-up job. tests/container runs the class on docker.

Everything that it must not find holds the word "canary".
"""

import json
import os
import socket
import threading

import pytest

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.model import Engine
from caliper_ci.runner.session import open_session
from tests.support.cli import COMMAND, run_cli
from tests.support.isolations import (
    LOCAL_ISOLATIONS,
    STAND_IN,
    as_ordinary_user,
    public_folder,
    settings_for,
    use_local,
    use_stand_in,
    with_mount,
)
from tests.support.repos import CONFIG, SKILL, SPEC, Link, Repo, skill, spec, task, write_files

PASSED = "deploy-0123456789/abcdef"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can use another uid")


@pytest.fixture(params=LOCAL_ISOLATIONS)
def isolation(request, env):
    return use_local(request.param, env)


def searching(*folders):
    """A skill, a hook and an assert that each search their box, `folders` and caliper-ci's own process.

    The assert fails with the places where any of them found something.
    """
    look = (
        "{ env | grep -i 'can[a]ry' | cut -d= -f1;"
        f" grep -rlis 'can[a]ry' ~/.. {' '.join(map(str, folders))};"
        f" for p in $(grep -las -- '--rep[o].{folders[0]}' /proc/[0-9]*/cmdline); do"
        " grep -lais 'can[a]ry' ${p%/*}/environ; done; echo looked; } >> found"
    )
    script = (
        f"import os; os.system({look!r}); found = open('found').read().split()\n"
        "assert found == ['looked'] * 3, ' '.join(sorted({os.path.basename(path) for path in found}))"
    )
    evals = "# The answer is canary.\n" + spec(task(setup=look, script=script))
    return {SKILL: skill(shell=look), SPEC: evals}


class Job:
    """A checkout and a runner's folder that hold tokens, and that every user can read."""

    def __init__(self, folder, env):
        self.env, self.folder, self.repo = env, folder, Repo(folder / "checkout")
        self.repo.git("config", "http.extraheader", "AUTHORIZATION: basic canary")
        write_files(folder, {"temp/git-credentials-1.config": "canary"})
        env.update(CI="true", RUNNER_TEMP=str(folder / "temp"), GITHUB_TOKEN="ghs_canary0123")
        env.update(OPENAI_API_KEY="sk-canary-for-another-backend", AWS_SECRET_ACCESS_KEY="canary0123")

    def search(self, config="", command=COMMAND, head=None):
        files = searching(self.repo.path, self.folder / "temp")
        base = {**files, SKILL: files[SKILL] + "Before.", CONFIG: config, "skills/greet/.env": "KEY=canary"}
        return self.diff(base, {**files, **(head or {})}, command)

    def diff(self, base, head, command=COMMAND, flags=()):
        self.repo.change(base, head)
        out = self.folder / "out"
        usual = ["--repo", self.repo.path, "--base", "main", "--k", "1", "--max-attempts", "2", "--out", out]
        return run_cli("diff", *usual, *flags, env=self.env, out=out, command=command)


def everything_shown(run):
    return (
        run.stdout + run.stderr + "".join(path.read_text() for path in run.out.rglob("*") if path.is_file())
    )


class WithAJob:
    @pytest.fixture
    def job(self, env, tmp_path):
        use_stand_in(env, tmp_path / "agent")
        with public_folder() as folder:
            yield Job(folder, env)


class TestSecrets(WithAJob):
    @pytest.fixture
    def config(self, isolation):
        if isolation == "none":
            pytest.skip("a plain process is refused in CI")
        # Another uid keeps every promise but that of a network of its own.
        network = "open" if isolation == "another uid" else "public"
        return f"sandbox: {settings_for(isolation)['sandbox']}\nnetwork: {network}\n"

    def test_skill_hook_and_assert_find_no_key_token_checkout_or_eval_file(self, job, config):
        run = job.search(config)

        assert (run.code, [attempt["reason"] for attempt in run.transcripts()]) == (0, ["", ""])
        assert job.repo.path.stat().st_mode & 0o777 == 0o755

    def test_links_bring_nothing_in_from_outside_the_tree(self, job, config):
        links = {
            "skills/greet/absolute": Link(job.folder / "temp/git-credentials-1.config"),
            "skills/greet/climbing": Link("../../../temp"),
            "skills/greet/git": Link("../../.git/config"),
        }

        run = job.search(config, head=links)

        assert (run.code, [attempt["reason"] for attempt in run.transcripts()]) == (0, ["", ""])

    def test_pass_env_reaches_agent_hooks_and_assert_and_is_redacted_everywhere(self, job, config):
        job.env.update(DEPLOY=PASSED, UNLISTED="unlisted-value")
        # The padding puts the value where evidence is cut.
        script = (
            "import os; assert 0, ' '.join(open('seen').read().split()).ljust(490) + os.environ['DEPLOY']"
        )
        hooks = {"setup": "echo hook $DEPLOY $UNLISTED > seen", "cleanup": "echo cleanup $DEPLOY; exit 1"}
        shell = "echo agent $DEPLOY $UNLISTED >> seen; say $DEPLOY $(printf $DEPLOY | base64)"
        settings = f"{config}pass_env: [DEPLOY, UNSET, HOME]"

        run = job.diff(
            {SKILL: skill(), SPEC: spec(task(script=script, **hooks)), CONFIG: settings},
            {SKILL: skill(shell=shell)},
        )

        [attempt] = run.transcripts("head")
        assert attempt["reason"].split() == ["hook", "[redacted]", "agent", "[redacted]", "[redacted]"]
        assert attempt["answer"] == "[redacted] [redacted]"
        assert attempt["cleanup_fault"]["detail"].endswith("cleanup [redacted]")
        assert PASSED[:8] not in everything_shown(run)
        assert "Through pass_env, this change's code could read DEPLOY." in run.result["notes"]
        assert "Not passed, being unset or the sandbox's own: UNSET, HOME." in run.result["notes"]

    @pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX"])
    def test_they_find_no_cloud_credential(self, job, config, cloud):
        user = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "canary"}
        write_files(job.folder, {"temp/google.json": json.dumps(user)})
        job.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(job.folder / "temp/google.json")
        job.env.update(AWS_ACCESS_KEY_ID="AKIAcanary", AWS_SESSION_TOKEN="session-canary")
        job.env.update({f"CLAUDE_CODE_USE_{cloud}": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "a-project"})

        run = job.search(config)

        assert (run.code, [attempt["reason"] for attempt in run.transcripts()]) == (0, ["", ""])


class TestWhatIsPassed(WithAJob):
    @as_root
    def test_a_credential_in_a_system_folder_is_masked(self, job):
        use_local("bubblewrap", job.env)
        write_files(job.folder, {"system/aws": "canary", "system/other": "plain"})
        job.env["AWS_SHARED_CREDENTIALS_FILE"] = "/usr/src/aws"
        command = [*with_mount(f"--bind {job.folder}/system /usr/src"), *COMMAND]

        run = job.diff({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="say $(cat /usr/src/*)")}, command)

        assert run.transcripts("head")[0]["answer"] == "plain"

    def test_a_rehearsal_never_goes_to_a_cloud(self, job):
        job.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
        shell = "say ${CLAUDE_CODE_USE_BEDROCK:-unset}"

        run = job.diff({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell=shell)}, flags=["--rehearse"])

        assert run.transcripts("head")[0]["answer"] == "unset"

    def test_the_judge_gets_nothing_of_pass_env_and_an_http_proxy_spares_ours(self, job, tmp_path):
        strict = STAND_IN.replace("cat > /dev/null", "prompt=$(cat)").replace(
            '--tools "*)', '--tools "*) case "$DEPLOY$prompt" in *deploy-0*) exit 1; esac;'
        )
        use_stand_in(job.env, tmp_path / "agent", strict)
        job.env.update(DEPLOY=PASSED, HTTP_PROXY="http://127.0.0.1:9")
        base = {SKILL: skill(), SPEC: spec(), CONFIG: "pass_env: [DEPLOY, HTTP_PROXY]\nnetwork: open"}

        run = job.diff(base, {SKILL: skill(shell="echo $DEPLOY > made; say $NO_PROXY")})

        [attempt] = run.transcripts("head")
        assert (attempt["outcome"], attempt["answer"]) == ("pass", "127.0.0.1")

    @pytest.mark.parametrize(
        ("settings", "variables", "words"),
        [
            ({"sandbox": "local"}, {}, "`sandbox` is `local`"),
            ({"pass_env": ["DEPLOY"]}, {"DEPLOY": PASSED}, "would hand it DEPLOY"),
            ({}, {}, "does not answer"),
        ],
    )
    def test_a_sealed_session_is_docker_with_no_credentials_or_nothing(self, job, settings, variables, words):
        environ = {**job.env, **variables, "DOCKER_HOST": f"unix://{job.folder}/absent.sock"}
        around = {"hidden": [], "environ": environ, "stopping": threading.Event(), "say": print}

        with pytest.raises(CannotMeasure, match=words):
            open_session(Config(**settings), [], Engine("claude-code"), sealed=True, **around).__enter__()


class TestWithoutBubblewrap(WithAJob):
    @pytest.fixture(autouse=True)
    def _without_bubblewrap(self, env):
        use_local("none", env)

    def test_in_ci_no_isolation_is_refused_and_the_head_cannot_allow_it(self, job):
        run = job.search("k: 1", [*as_ordinary_user(), *COMMAND], head={CONFIG: "allow_unisolated: true"})

        assert (run.code, run.result["attempts"]) == (2, 0)
        assert "offers no isolation" in run.comment

    def test_the_base_can_allow_it_and_then_the_search_finds_everything(self, job):
        run = job.search("allow_unisolated: true", [*as_ordinary_user(), *COMMAND])

        found = set(run.transcripts("head")[0]["reason"].split())
        assert {"environ", "config", "git-credentials-1.config", "greet.eval.yaml"} <= found
        assert run.result["setup"]["isolation"] == "none"
        assert "attempts could reach the model key" in run.comment

    @as_root
    def test_outside_ci_another_uid_leaves_the_checkout_as_it_is(self, job):
        del job.env["CI"]

        found = job.search("allow_unisolated: true").transcripts("head")[0]["reason"].split()

        assert ("greet.eval.yaml" in found, "environ" in found) == (True, False)

    @as_root
    def test_in_ci_a_token_is_closed_even_in_a_folder_that_everyone_shares(self, job):
        (job.folder / "temp").chmod(0o1777)

        run = job.search("network: open")

        assert (run.code, [attempt["reason"] for attempt in run.transcripts()]) == (0, ["", ""])

    @as_root
    def test_in_ci_another_uid_is_refused_where_a_way_to_the_token_stays_open(self, job):
        temp, engine = job.folder / "temp", job.folder / "engine.sock"
        job.env["DOCKER_HOST"] = f"unix://{engine}"
        with socket.create_server(str(engine), family=socket.AF_UNIX):
            engine.chmod(0o666)
            run = job.search(
                "sandbox: local\nnetwork: open",
                command=[*with_mount(f"--bind -o ro {temp} {temp}"), *COMMAND],
            )

        assert (run.code, run.result["attempts"]) == (2, 0)
        assert f"could reach {temp}, {engine}" in run.result["problems"][0]["cause"]
