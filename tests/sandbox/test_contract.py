"""What every sandbox promises. tests/container runs the same class on docker."""

import contextlib
import os
import socket
import subprocess
import sys
import threading

import pytest

from caliper_ci.config import Config
from caliper_ci.errors import Cancelled
from caliper_ci.model import Api, File
from caliper_ci.network.hosts import Host
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.upstream import find_upstream
from caliper_ci.rehearsal.server import RehearsalServer
from caliper_ci.sandbox.base import MAX_READ_BYTES, PYTHON, WORK, BoxBroken, Command, Isolation
from caliper_ci.sandbox.choice import open_sandbox
from tests.support.cli import ROOT
from tests.support.isolations import (
    LOCAL_ISOLATIONS,
    as_ordinary_user,
    running,
    settings_for,
    unique_nap,
    use_local,
    wait_until,
)
from tests.support.repos import Executable, write_files

CALL_THE_MODEL = """
import json, sys, urllib.request
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "Hello."}]}).encode()
request = urllib.request.Request(sys.argv[1] + "/v1/messages", body, {"x-api-key": sys.argv[2]})
print(json.load(urllib.request.urlopen(request))["content"][0]["text"])
"""
CONNECT = "import socket, sys; connection = socket.create_connection(('127.0.0.1', int(sys.argv[1])))\n"
SERVE = """
import os, socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
if os.fork() == 0:
    time.sleep(300)
"""


@pytest.fixture(params=LOCAL_ISOLATIONS)
def isolation(request, env):
    return use_local(request.param, env)


def sh(box, script, timeout=60, **options):
    return box.run(Command(["sh", "-c", script], timeout, **options))


def python(box, code, *arguments, **options):
    return box.run(Command([*box.tool(PYTHON), "-I", "-c", code, *map(str, arguments)], 60, **options))


class TestContract:
    @pytest.fixture
    def stopping(self):
        return threading.Event()

    @pytest.fixture
    def proxy(self):
        with (
            RehearsalServer(key="the-real-key") as model,
            KeyProxy(find_upstream(Api.ANTHROPIC, model.environment({})), {}) as proxy,
        ):
            yield proxy

    @pytest.fixture
    def service(self):
        """One of this machine's, which boxes are allowed."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(60)
            yield listener

    @pytest.fixture
    def own_network(self, isolation):
        if isolation not in ("docker", "bubblewrap"):
            pytest.skip("it promises no network of its own, and runs only where that is allowed")

    @pytest.fixture
    def sandbox(self, isolation, env, tmp_path, stopping, proxy, service):
        """Its agent is installed in the user's private home, and needs a file beside it."""
        install = tmp_path / "home/.npm/node_modules"
        agent = Executable('#!/bin/sh\ncat "${0%/*}/../words/hello"')
        write_files(install, {"agent/cli": agent, "words/hello": "hello"})
        (tmp_path / "home").chmod(0o700)
        with open_sandbox(
            Config(**settings_for(isolation)),
            {"agent": install / "agent/cli"},
            make_layout([proxy], Policy(listed=(Host("localhost", service.getsockname()[1]),))),
            hidden=[],
            environ={**env, "OURS": "private"},
            stopping=stopping,
            say=print,
        ) as opened:
            assert opened.isolation is Isolation(isolation)
            yield opened

    @pytest.fixture
    def box(self, sandbox):
        with sandbox.open([]) as opened:
            yield opened

    @pytest.fixture
    def nap(self):
        return unique_nap()

    def test_a_command_gets_its_input_and_gives_its_bytes_and_code(self, box):
        value = "two\nlines, 'quoted' $(and) more"
        finished = sh(box, r'cat; printf "$V\377" >&2; exit 7', stdin=b"in\xfe", env={"V": value})

        assert (finished.exit_code, finished.stdout) == (7, b"in\xfe")
        assert finished.stderr == value.encode() + b"\xff"
        assert sh(box, 'echo "${V:-gone}" "${OURS:-unseen}"').stdout == b"gone unseen\n"
        assert box.run(Command(["no-such-program"], 60)).exit_code in (126, 127)
        assert sh(box, "kill -9 $$").exit_code == 137

    def test_it_starts_unprivileged_in_an_empty_folder_of_a_fresh_home(self, box):
        uid, *places = sh(box, "id -u; pwd; echo $HOME; ls -A; touch new ~/new").message.split("\n")

        assert uid != "0"
        assert places == [box.path(WORK), box.path("home")]

    def test_the_agent_and_python_run_wherever_they_are_installed(self, box):
        assert box.run(Command(box.tool("agent"), 60)).message == "hello"
        python = [*box.tool(PYTHON), "-I", "-c", "import json, sqlite3; print(json.dumps([1]))"]
        assert box.run(Command(python, 60)).message == "[1]"

    def test_files_go_in_and_come_out(self, sandbox):
        first = File(f"{WORK}/bin/rün me", b"#!/bin/sh\necho made > made", True)
        with sandbox.open([first]) as box:
            box.put([File(f"{WORK}/later", b"\x00\xff")])
            sh(box, "'bin/rün me'; echo >> later")

            assert set(box.read(WORK)) == {
                File("bin/rün me", first.content, True),
                File("later", b"\x00\xff\n"),
                File("made", b"made\n"),
            }

    def test_files_are_removed(self, sandbox):
        with sandbox.open([File(f"{WORK}/{name}", b"") for name in ("kept", "gone")]) as box:
            box.remove([f"{WORK}/gone", f"{WORK}/never there"])

            assert sh(box, "ls").message == "kept"

    def test_a_command_is_ended_once_there_is_no_more_to_wait_for(self, box):
        lines = []

        finished = box.run(
            Command(
                ["sh", "-c", "echo done; sleep 600"], 300, on_line=lines.append, until=lambda: bool(lines)
            )
        )

        assert (finished.stopped, finished.timed_out) == (True, False)

    def test_reading_and_output_are_bounded(self, box):
        lines = []
        finished = sh(box, "seq 400000; seq 400000 >&2; head -c 20000000 /dev/zero > big", output_limit=7)
        sh(box, "seq 400000", on_line=lines.append)

        assert (finished.stdout, finished.stderr) == (b"400000\n", b"400000\n")
        assert lines == [str(number) for number in range(1, 400001)]
        assert 0 < len(box.read(WORK)[0].content) <= MAX_READ_BYTES

    @pytest.mark.parametrize("path", ["../../escaped", "home/../../../escaped", "{outside}/escaped"])
    def test_no_first_file_lands_outside(self, sandbox, tmp_path, path):
        with (
            pytest.raises(BoxBroken, match="outside"),
            sandbox.open([File(path.format(outside=tmp_path), b"")]),
        ):
            pass

    def test_a_planted_link_leads_us_nowhere(self, box, isolation, tmp_path):
        write_files(tmp_path / "private", {"secret": "ours"})
        (tmp_path / "private").chmod(0o700)
        sh(box, f"ln -s {tmp_path}/private folder; ln -s {tmp_path}/private/secret file")

        assert box.read(WORK) == []
        if isolation != "none":
            assert box.read(f"{WORK}/folder") == []
            with contextlib.suppress(BoxBroken):
                box.put([File(f"{WORK}/file", b"theirs"), File(f"{WORK}/folder/secret", b"theirs")])
            assert (tmp_path / "private/secret").read_text() == "ours"

    def test_boxes_are_kept_apart(self, sandbox, box, isolation, nap):
        sh(box, f"echo mine > note; sleep {nap} & echo $! > pid", keep_children=True)
        with sandbox.open([]) as other:
            assert other.read(WORK) == []
            if isolation != "none":
                assert sh(other, f"cat {box.path(WORK)}/note").exit_code != 0
            if sandbox.isolation.private_tmp:
                assert sh(box, "touch /tmp/fixed /var/tmp/other /dev/shm/fixed").exit_code == 0
                assert sh(other, "ls /tmp/fixed /var/tmp/other /dev/shm/fixed").stdout == b""

        assert sh(box, "kill $(cat pid)").exit_code == 0
        assert sandbox.isolation.private_tmp == (isolation in ("docker", "bubblewrap"))

    def test_a_command_is_over_when_it_exits_and_its_children_with_it(self, box, nap):
        finished = sh(box, f"sleep {nap} & (setsid sleep {nap} &); echo done")

        assert (finished.exit_code, finished.stdout, running(nap)) == (0, b"done\n", [])

    def test_a_kept_child_may_go_on_printing_until_the_box_closes(self, sandbox, nap):
        server = f"until [ -e go ]; do sleep 0.05; done; seq 100000 && touch printed; exec sleep {nap}"
        with sandbox.open([]) as box:
            sh(box, f"setsid sh -c '{server}' &", keep_children=True)
            finished = sh(box, "touch go; until [ -e printed ]; do sleep 0.05; done")
            assert (finished.exit_code, finished.stdout) == (0, b"")
            wait_until(lambda: running(nap))

        wait_until(lambda: not running(nap), 20)

    def test_a_timeout_ends_the_command_and_spares_the_box(self, box, nap):
        finished = sh(box, f"trap '' TERM; sleep {nap}", timeout=0.3)

        assert (finished.exit_code, finished.stopped, running(nap)) == (None, False, [])
        assert sh(box, "echo next").stdout == b"next\n"

    def test_a_reader_that_has_seen_enough_ends_the_command(self, box, nap):
        finished = sh(box, f"echo enough; sleep {nap}", on_line=lambda line: line == "enough")

        assert (finished.exit_code, finished.stopped, running(nap)) == (None, True, [])

    def test_a_hook_that_signals_its_whole_group_spares_the_box(self, box):
        sh(box, "kill 0")

        assert sh(box, "echo next").stdout == b"next\n"

    def test_cancelling_ends_the_command_and_lets_cleanup_run(self, box, stopping, nap):
        with pytest.raises(Cancelled):
            sh(box, f"echo started; sleep {nap}", on_line=lambda _: stopping.set())

        assert running(nap) == []
        assert sh(box, "echo cleaned", despite_cancel=True).stdout == b"cleaned\n"

    def test_a_disk_with_too_little_space_is_no_failure_of_the_command(self, box, monkeypatch):
        monkeypatch.setattr("caliper_ci.sandbox.base.LEAST_FREE_BYTES", 2**62)

        with pytest.raises(OSError, match="No space left"):
            sh(box, "false")

    def test_the_model_is_reached_through_the_proxy(self, sandbox, box, proxy):
        with proxy.grant() as grant:
            argv = [*box.tool(PYTHON), "-c", CALL_THE_MODEL, proxy.url, grant.token]
            assert box.run(Command(argv, 60)).message == "Ready."

        assert "401" in box.run(Command(argv, 60)).message

    @pytest.mark.usefixtures("own_network")
    def test_its_loopback_is_its_own(self, sandbox, box):
        with socket.create_server(("127.0.0.1", 0)) as unlisted, sandbox.open([]) as other:
            port = unlisted.getsockname()[1]
            assert "Connection refused" in python(box, CONNECT, port).message

            assert python(box, SERVE, port, keep_children=True).exit_code == 0
            assert python(box, CONNECT, port).exit_code == 0
            assert "Connection refused" in python(other, CONNECT, port).message
            assert python(other, SERVE, port).exit_code == 0

    @pytest.mark.usefixtures("own_network")
    def test_it_has_no_interface_but_loopback(self, box):
        routes = sh(box, "cat /proc/net/route").message.splitlines()

        assert routes[1:] == []

    def test_an_allowed_service_may_answer_after_the_box_has_stopped_sending(self, box, service):
        def count():
            with service.accept()[0] as connection, connection.makefile("rb") as received:
                connection.sendall(b"%d" % len(received.read()))

        threading.Thread(target=count, daemon=True).start()
        code = "connection.sendall(bytes(3_000_000)); connection.shutdown(socket.SHUT_WR)\n"
        code += "print(connection.recv(9))"

        assert python(box, CONNECT + code, service.getsockname()[1]).message == "b'3000000'"

    def test_no_connection_outlives_its_box(self, sandbox, service):
        with sandbox.open([]) as box:
            code = "import os, time\nif os.fork() == 0: time.sleep(300)"
            python(box, CONNECT + code, service.getsockname()[1], keep_children=True)
            connection = service.accept()[0]

        with connection:
            connection.settimeout(60)
            assert connection.recv(1) == b""

    @pytest.mark.usefixtures("own_network")
    def test_a_refusal_is_put_down_to_the_box_that_met_it(self, sandbox, box):
        with sandbox.open([]) as other:
            finished = python(box, "import urllib.request; urllib.request.urlopen('http://Wiki.test/page')")

            assert "403" in finished.message
            assert (box.way_out.refused, other.way_out.refused) == (["Wiki.test"], [])


@pytest.mark.skipif(os.geteuid() != 0, reason="the tests above ran as an ordinary user")
def test_the_contract_holds_for_an_ordinary_user(tmp_path):
    tests = [f"{__file__}::TestContract", "-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    command = [*as_ordinary_user(), sys.executable, "-m", "pytest", *tests]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout
