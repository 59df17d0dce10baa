"""Agents and machines that misbehave, under each isolation. tests/container runs the class on docker."""

import signal
import socket
import subprocess
import sys

import pytest

from tests.support.cli import COMMAND, Run, run_cli
from tests.support.isolations import (
    LOCAL_ISOLATIONS,
    STAND_IN,
    config_for,
    public_folder,
    running,
    unique_nap,
    use_local,
    use_stand_in,
    wait_until,
    with_mount,
)
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task

PASSES = task(script="pass")
WITH_PEAK_MEMORY = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
from caliper_ci.cli.main import main
main()
"""


@pytest.fixture(params=LOCAL_ISOLATIONS)
def isolation(request, env):
    return use_local(request.param, env)


class TestFaults:
    @pytest.fixture
    def change(self, repo, env, tmp_path, isolation):
        """The head's skill runs `shell` in the stand-in agent. The base's does nothing."""
        use_stand_in(env, tmp_path / "agent")

        def make(shell, graded=PASSES):
            config = f"{GATED}k: 1\n{config_for(isolation)}"
            repo.change(
                {SKILL: skill(shell=":"), SPEC: spec(graded), CONFIG: config}, {SKILL: skill(shell=shell)}
            )

        return make

    @pytest.fixture
    def nap(self):
        return unique_nap()

    def test_a_leftover_child_is_ended_and_is_no_timeout(self, change, diff, isolation, nap):
        change(f"sleep {nap} & setsid sleep {nap} &")

        run = diff("--timeout", "60")

        assert (run.code, run.transcripts("head")[0]["outcome"], running(nap)) == (0, "pass", [])
        assert f"isolation: {isolation} " in run.comment

    def test_bytes_that_are_not_utf8_harm_neither_run_nor_judge(self, change, diff):
        junk = r"""printf '\377\376\n' | tee "$(printf 'f\377')"; say "$(printf 'a\377b')" """
        change(junk + r"; printf '\377' >&2", task(setup=r"printf '\377'"))

        run = diff()

        [attempt] = run.transcripts("head")
        assert (run.code, attempt["outcome"], attempt["answer"]) == (0, "pass", "a\ufffdb")

    @pytest.mark.parametrize("line_bytes", [100_000, 200_000_000])
    def test_200_mb_of_output_is_judged_in_bounded_memory(self, change, repo, env, tmp_path, line_bytes):
        start, end = '{"type":"assistant","message":{"content":[{"type":"text","text":"', '"}]}}'
        flood = rf"head -c 200000000 /dev/zero | tr '\0' x | fold -b -w {line_bytes}"
        change(f"{flood} | sed 's/^/{start}/; s/$/{end}/'; echo; say the end", task())
        out = tmp_path / "out"

        command = [sys.executable, "-c", WITH_PEAK_MEMORY]
        run = run_cli(
            "diff", "--base", "main", "--out", out, env=env, cwd=repo.path, out=out, command=command
        )

        [attempt] = run.transcripts("head")
        assert (run.code, attempt["outcome"], attempt["answer"]) == (0, "pass", "the end")
        assert "xxxx" in attempt["turns"][1]["content"]
        assert int(run.stdout.split()[-1]) < 150_000
        assert sum(path.stat().st_size for path in out.rglob("*")) < 10_000_000

    @pytest.mark.parametrize("named_by", ["task", "skill"])
    def test_attempts_that_use_one_fixed_path_do_not_collide(self, change, diff, nap, named_by):
        exclusive = f"mkdir /tmp/{nap} && sleep 0.3 && rmdir /tmp/{nap} && touch alone"
        checked = {"script": "open('alone')"}
        if named_by == "task":
            change("true", task(setup=exclusive, **checked))
        else:
            change(exclusive, task(**checked))

        run = diff("--k", "4", "--workers", "8")

        assert (run.code, [attempt["outcome"] for attempt in run.transcripts("head")]) == (0, ["pass"] * 4)

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_a_signal_exits_130_with_nothing_left(self, change, repo, env, tmp_path, nap, number):
        # The cleanup hook runs, and is itself cut short.
        hook = f"[ ! -e stubborn ] || sleep {nap}1"
        change(
            f"touch stubborn; trap '' INT TERM; setsid sleep {nap} & sleep {nap}", {**PASSES, "cleanup": hook}
        )
        out = tmp_path / "out"
        with subprocess.Popen(
            [*COMMAND, "diff", "--base", "main", "--out", out], cwd=repo.path, env=env
        ) as process:
            wait_until(lambda: len(running(nap)) == 2 and list(out.glob("transcripts/*/*/*-base.json")))
            process.send_signal(number)
            wait_until(lambda: running(f"{nap}1"), 30)

        run = Run(process.returncode, "", "", out)
        assert (run.code, run.result["exit_code"], len(run.transcripts("base"))) == (130, 130, 1)
        wait_until(lambda: not running(nap) and not running(f"{nap}1"), 20)

    def test_nothing_outlives_a_killed_run_not_even_the_last_verdict(
        self, change, diff, repo, env, tmp_path, nap
    ):
        change("true")
        assert diff().result["verdict"] == "passed"
        daemon = f"(env -i /usr/bin/setsid /bin/sleep {nap} &)"
        repo.commit({SKILL: skill(shell=f"trap '' INT TERM HUP; {daemon}; sleep {nap}")})
        out = tmp_path / "out"

        with subprocess.Popen(
            [*COMMAND, "diff", "--base", "main", "--out", out], cwd=repo.path, env=env
        ) as process:
            wait_until(lambda: len(running(nap)) == 2 and list(out.glob("transcripts/*/*/*-base.json")))
            process.kill()

        wait_until(lambda: not running(nap), 20)
        assert sorted(path.name for path in out.iterdir()) == [".gitignore", "transcripts"]
        repo.commit({SKILL: skill(shell="true")})
        assert diff().code == 0


def test_a_passing_assert_does_not_stand_in_for_a_broken_judge(repo, diff, env, tmp_path):
    use_stand_in(env, tmp_path / "agent", STAND_IN.replace('--tools "*)', '--tools "*) exit 1;'))
    both = spec(task(script="pass", expect="It greets."))
    repo.change({SKILL: skill(shell=":"), SPEC: both}, {SKILL: skill(shell="true")})

    run = diff("--k", "1")

    assert (run.code, run.tasks["Greets"]["status"]) == (2, "unmeasured")
    assert {attempt["outcome"] for attempt in run.transcripts()} == {"judge_error"}


def test_a_judges_script_is_never_run(repo, diff, env, tmp_path):
    use_stand_in(env, tmp_path / "agent", STAND_IN.replace(r"\"passed\":true", r"\"script\":\"assert True\""))
    repo.change({SKILL: skill(shell=":"), SPEC: spec()}, {SKILL: skill(shell="true")})

    run = diff("--k", "1")

    assert (run.code, {attempt["outcome"] for attempt in run.transcripts()}) == (2, {"judge_error"})


def test_one_pass_among_timeouts_is_not_green(repo, diff, env, tmp_path):
    use_stand_in(env, tmp_path / "agent")
    slow = [task(f"Slow {number}", script="pass", setup="touch slow") for number in range(3)]
    repo.change(
        {
            SKILL: skill(shell="[ ! -e slow ] || sleep 300"),
            SPEC: spec(PASSES),
            CONFIG: "thresholds: {min_success: 0.9}",
        },
        {SPEC: spec(PASSES, *slow)},
    )

    run = diff("--k", "1", "--timeout", "3")

    assert run.code == 2
    assert [run.tasks[graded["name"]]["status"] for graded in slow] == ["unmeasured"] * 3


@pytest.mark.parametrize(("full", "shell"), [("TMPDIR", "cat /dev/zero > big"), ("out", "say $(seq 300000)")])
def test_a_full_disk_exits_2_and_is_no_regression(repo, env, tmp_path, full, shell):
    use_stand_in(env, tmp_path / "agent")
    graded = spec(task(script="open('proof', 'w').write('x' * 9000)"))
    repo.change({SKILL: skill(shell=":"), SPEC: graded, CONFIG: GATED}, {SKILL: skill(shell=shell)})
    with public_folder() as disk:
        out = disk if full == "out" else tmp_path / "out"
        env["TMPDIR"] = "/tmp" if full == "out" else str(disk)
        use_local("bubblewrap", env)
        size = "100k" if full == "out" else "8m"
        command = [*with_mount(f"-t tmpfs -o size={size} tmpfs {disk}"), *COMMAND]
        run = run_cli("diff", "--base", "main", "--out", out, env=env, cwd=repo.path, command=command)

    assert run.code == 2
    assert "No space left" in run.stdout + run.stderr
    assert "regressed" not in run.stdout


def test_an_engine_that_is_not_there_exits_2_and_nothing_weaker_steps_in(repo, diff, env, tmp_path):
    use_stand_in(env, tmp_path / "agent")
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="true")})
    with public_folder() as folder, socket.socket(socket.AF_UNIX) as stale:
        stale.bind(f"{folder}/docker.sock")
        env.update(DOCKER_HOST=f"unix://{folder}/docker.sock", CALIPER_CI_SOCKETS=str(folder))
        run = diff()

    assert (run.code, run.result["attempts"]) == (2, 0)
    assert "does not answer (Connection refused)" in run.result["problems"][0]["cause"]
