"""The docker sandbox as a developer's machine has it: every shared contract, and what is its own."""

import contextlib
import json
import socket
import subprocess
import threading

import pytest

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.model import Engine, File
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy
from caliper_ci.runner.session import open_session
from caliper_ci.sandbox.base import BoxBroken
from caliper_ci.sandbox.choice import open_sandbox
from caliper_ci.sandbox.docker.engine import LABEL
from caliper_ci.sandbox.docker.image import EXTENDED_IMAGE, LOCAL_IMAGE
from caliper_ci.sandbox.docker.supervisor import copy
from tests.cli.test_faults import PASSES, TestFaults  # noqa: F401
from tests.cli.test_secrets import TestSecrets  # noqa: F401
from tests.network.test_boxes import TestNetwork, world  # noqa: F401
from tests.sandbox.test_contract import TestContract, sh  # noqa: F401
from tests.support.cli import COMMAND, Run, run_cli
from tests.support.documents import word
from tests.support.isolations import (
    as_ordinary_user,
    public_folder,
    running,
    unique_nap,
    use_local,
    use_stand_in,
    wait_until,
)
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec

pytestmark = pytest.mark.container

# An image whose only package source is a folder, which holds the package `greeter`.
WITH_A_PACKAGE_SOURCE = r"""
FROM caliper-ci
ENV GREETING=hello
RUN mkdir -p /p/DEBIAN /p/usr/bin /debs && cd /debs \
 && printf '#!/bin/sh\necho $GREETING\n' > /p/usr/bin/greeter && chmod 755 /p/usr/bin/greeter \
 && printf 'Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: greets\n' \
    | tee /p/DEBIAN/control > Packages \
 && dpkg-deb --build /p greeter.deb \
 && printf 'Filename: ./greeter.deb\nSize: %s\nSHA256: %s\n' \
    $(stat -c %s greeter.deb) $(sha256sum < greeter.deb | cut -c-64) >> Packages \
 && rm -f /etc/apt/sources.list.d/* && echo 'deb [trusted=yes] file:/debs ./' > /etc/apt/sources.list
"""


def boxes(engine):
    return engine.docker("ps", "--all", "--quiet", "--filter", f"label={LABEL}").stdout.split()


@pytest.fixture(autouse=True)
def isolation(engine, image, env):
    """No test may leave a container or a volume behind."""
    engine.docker("tag", image, LOCAL_IMAGE)
    env["DOCKER_HOST"] = engine.url
    volumes = engine.docker("volume", "ls", "--quiet").stdout
    yield "docker"
    wait_until(lambda: not boxes(engine) and engine.docker("volume", "ls", "--quiet").stdout == volumes, 20)


@pytest.fixture
def docker(env):
    def opened(**settings):
        config = Config(sandbox="docker", **settings)
        return open_sandbox(
            config,
            {},
            make_layout([], Policy()),
            hidden=[],
            environ=env,
            stopping=threading.Event(),
            say=print,
        )

    return opened


@pytest.fixture
def custom_image(engine, tmp_path):
    def build(dockerfile):
        (tmp_path / "context").mkdir()
        (tmp_path / "context/Dockerfile").write_text(dockerfile)
        engine.docker("build", "--force-rm", "--tag", "custom:test", tmp_path / "context")
        return "custom:test"

    yield build
    extended = engine.docker("images", "--quiet", EXTENDED_IMAGE).stdout.split()
    engine.docker("rmi", *extended, "custom:test", check=False)


@pytest.fixture
def hanging_run(repo, env, tmp_path):
    """Starts a diff, and waits until its base attempt is saved and its head attempt hangs."""
    nap, out = unique_nap(), tmp_path / "out"
    use_stand_in(env, tmp_path / "agent")
    repo.change({SKILL: skill(), SPEC: spec(PASSES), CONFIG: GATED}, {SKILL: skill(shell=f"sleep {nap}")})

    def start():
        arguments = ["diff", "--base", "main", "--sandbox", "docker", "--k", "1", "--out", out]
        process = subprocess.Popen([*COMMAND, *arguments], cwd=repo.path, env=env)
        wait_until(lambda: running(nap) and list(out.glob("transcripts/*/*/*-base.json")))
        return process

    return start


def test_a_box_has_no_privilege_and_is_limited(docker, engine):
    with docker() as sandbox, sandbox.open([]) as box:
        status = sh(box, "cat /proc/self/status", env={"PASSED": "canary"}).message
        [name] = boxes(engine)
        described = engine.docker("inspect", name).stdout
        assert sh(box, "touch /usr/bin/new").exit_code != 0

    assert {"CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} <= set(status.split("\n"))
    [container] = json.loads(described)
    host = container["HostConfig"]
    assert (host["Memory"], host["PidsLimit"], host["NanoCpus"] > 0) == (4 * 1024**3, 1024, True)
    binds = [(mount["Destination"], mount["RW"]) for mount in container["Mounts"] if mount["Type"] == "bind"]
    assert binds == [("/run/caliper-ci", False)]
    assert "canary" not in described
    assert host["NetworkMode"] == "none"


def test_the_supervisor_is_out_of_an_attempts_reach(docker):
    with docker() as sandbox, sandbox.open([]) as box:
        sh(box, "for name in INT TERM STOP KILL; do kill -s $name 1; done")

        assert "Permission denied" in sh(box, "echo forged > /proc/1/fd/2").message


def test_a_box_ends_by_itself_when_its_lifetime_is_over(docker, engine):
    with docker() as sandbox:
        sandbox.lifetime = 3
        with sandbox.open([]) as box:
            with pytest.raises(BoxBroken, match="container ended"):
                sh(box, "sleep 300", timeout=300)
            wait_until(lambda: not boxes(engine))


def test_without_bubblewrap_auto_takes_docker_or_says_why_it_cannot(repo, env, engine, tmp_path):
    use_local("none", env)
    use_stand_in(env, tmp_path / "agent")
    repo.change({SKILL: skill(), SPEC: spec(PASSES)}, {SKILL: skill(shell="true")})

    def diff():
        out, command = tmp_path / "out", [*as_ordinary_user(), *COMMAND]
        return run_cli(
            "diff", "--base", "main", "--k", 1, "--out", out, env=env, cwd=repo.path, out=out, command=command
        )

    run = diff()
    assert (run.code, run.result["setup"]["isolation"]) == (0, "docker")

    engine.docker("rmi", LOCAL_IMAGE)
    run = diff()
    [problem] = run.result["problems"]
    assert (run.code, run.result["attempts"]) == (2, 0)
    assert all(way in problem["fix"] for way in ("bubblewrap", "docker build", "--allow-unisolated"))


def test_without_bubblewrap_documents_are_read_in_a_container(env, engine, tmp_path):
    use_local("none", env)
    use_stand_in(env, tmp_path / "agent")
    around = {"hidden": [], "environ": env, "stopping": threading.Event(), "say": print}

    with open_session(Config(), [], Engine("claude-code"), **around) as session:
        assert "High water" in session.read_documents([File("a.docx", word())])["a.docx"]


def test_an_open_network_is_the_engines_own(repo, diff, env, tmp_path):
    use_stand_in(env, tmp_path / "agent")
    repo.change({SKILL: skill(), SPEC: spec(PASSES)}, {SKILL: skill(shell="say ${https_proxy:-direct}")})

    run = diff("--sandbox", "docker", "--network", "open", "--k", 1)

    assert (run.code, run.transcripts("head")[0]["answer"]) == (0, "direct")
    assert "no bridge network" in run.comment


def test_an_engine_that_dies_exits_2_with_finished_attempts_saved(hanging_run, engine, env, tmp_path):
    connections = []

    def forward(listener):
        with contextlib.suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
                connections.extend([client, server])
                server.connect(engine.url.removeprefix("unix://"))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with public_folder() as folder, socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as listener:
        threading.Thread(target=forward, args=[listener], daemon=True).start()
        env["DOCKER_HOST"] = f"unix://{folder}/s"
        with hanging_run() as process:
            for connection in (listener, *connections):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    run = Run(process.returncode, "", "", tmp_path / "out")
    assert (run.code, len(run.transcripts())) == (2, 1)
    assert "The Docker engine at" in run.comment


def test_the_users_image_and_packages_give_skills_their_tools(docker, custom_image, capsys):
    name = custom_image(WITH_A_PACKAGE_SOURCE)

    for _ in range(2):
        with docker(sandbox_image=name, sandbox_packages=["greeter"]) as sandbox, sandbox.open([]) as box:
            assert sh(box, "greeter; id -u").stdout == b"hello\n65534\n"

    assert capsys.readouterr().out.count("Installing greeter") == 1
    with pytest.raises(CannotMeasure, match="Unable to locate package absent"):
        docker(sandbox_image=name, sandbox_packages=["absent"]).__enter__()


@pytest.mark.parametrize("program", ["python3", "tar"])
def test_an_image_that_lacks_what_we_need_is_refused_at_once(docker, custom_image, program):
    name = custom_image(f"FROM caliper-ci\nRUN rm $(command -v {program})")

    with pytest.raises(CannotMeasure, match=rf"cannot start.*{program}.*It needs"):
        docker(sandbox_image=name).__enter__()


def test_a_missing_image_says_how_to_get_one(docker, engine):
    engine.docker("rmi", LOCAL_IMAGE)

    with pytest.raises(CannotMeasure, match="docker build --tag caliper-ci"):
        docker().__enter__()
    with socket.create_server(("127.0.0.1", 0)) as closed:
        registry = f"127.0.0.1:{closed.getsockname()[1]}"
    with pytest.raises(CannotMeasure, match="cannot be pulled"):
        docker(sandbox_image=f"{registry}/tools:1").__enter__()


def test_a_sealed_session_is_in_docker_whatever_the_default(env, tmp_path):
    use_stand_in(env, tmp_path / "agent")
    around = {"hidden": [], "environ": env, "stopping": threading.Event(), "say": print}

    with open_session(Config(), [], Engine("claude-code"), sealed=True, **around) as session:
        assert session.sandbox.isolation == "docker"


def test_the_real_agent_reaches_its_model_from_a_box(repo, diff, model):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo hello from $(id -u) in $PWD")})

    run = diff("--sandbox", "docker", "--k", "1")

    [attempt] = run.transcripts("head")
    assert (run.code, attempt["outcome"]) == (0, "pass")
    assert attempt["answer"] == "hello from 65534 in /attempt/home/work"
