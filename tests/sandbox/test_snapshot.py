"""Copying a box's files to another box. tests/container runs the same class on docker."""

import threading

import pytest

from caliper_ci.config import Config
from caliper_ci.model import File
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy
from caliper_ci.sandbox.base import WORK
from caliper_ci.sandbox.choice import open_sandbox
from caliper_ci.sandbox.snapshot import (
    MAX_SNAPSHOT_MIB,
    NotCopied,
    restore_snapshot,
    take_snapshot,
)
from caliper_ci.text.redact import Redactor
from tests.sandbox.test_contract import isolation, sh  # noqa: F401
from tests.support.isolations import settings_for

GIVEN = [File(f"{WORK}/{name}", f"given {name}\n".encode()) for name in ("same", "edited", "removed")]
WORKS = """
echo more >> edited; rm removed; chmod 700 same; ln same twin; ln -s same link; mkfifo pipe
mkdir -p empty deep/er; echo a > deep/er/file; chmod 500 deep/er; echo b > ~/note; echo c > "$TMPDIR/t"
touch -h -d 2001-01-01 same link deep/er
"""
LOOKS = """for top in ~ "$TMPDIR"; do
  cd "$top"; find . -mindepth 1 ! -user "$(id -u)" -prune -o \\
    -exec stat -c '%N %A %h %Y' {} ';' -type f -exec grep -H . {} ';' | sort
done"""


class TestSnapshot:
    @pytest.fixture
    def sandbox(self, isolation, env):  # noqa: F811
        config, network = Config(**settings_for(isolation)), make_layout([], Policy())
        around = {"hidden": [], "environ": env, "stopping": threading.Event(), "say": print}
        with open_sandbox(config, {}, network, **around) as sandbox:
            yield sandbox

    def snapshot(self, sandbox, box):
        return take_snapshot(box, sandbox.isolation, GIVEN, Redactor())

    def test_another_box_gets_the_same_files_and_the_given_ones_are_not_stored(self, sandbox):
        with sandbox.open(GIVEN) as box:
            assert sh(box, WORKS).exit_code == 0
            before, snapshot = sh(box, LOOKS).message, self.snapshot(sandbox, box).archive
        with sandbox.open([]) as box:
            restore_snapshot(box, snapshot, GIVEN)
            assert sh(box, LOOKS).message == before
        assert "given same" in before
        assert b"given same" not in snapshot

    def test_the_size_limit_leaves_out_what_an_agents_cli_unpacks(self, sandbox):
        with sandbox.open(GIVEN) as box:
            sh(box, f"mkdir -p ~/.cache/copilot; truncate -s {MAX_SNAPSHOT_MIB + 1}M ~/.cache/copilot/cli")
            assert len(self.snapshot(sandbox, box).archive) < 100_000
            sh(box, "mv ~/.cache/copilot/cli .")
            with pytest.raises(NotCopied, match="over"):
                self.snapshot(sandbox, box)

    def test_a_link_that_would_break_is_refused(self, sandbox):
        with sandbox.open(GIVEN) as box:
            sh(box, 'ln -s "$PWD/same" link')
            if sandbox.isolation.private_tmp:
                assert b"home/work/link" in self.snapshot(sandbox, box).archive
            else:
                with pytest.raises(NotCopied, match="only its own box"):
                    self.snapshot(sandbox, box)

    def test_what_a_snapshot_lacks_is_named(self, sandbox):
        with sandbox.open(GIVEN) as box:
            if not sandbox.isolation.private_tmp:
                assert "could write anywhere" in self.snapshot(sandbox, box).lacks
                return
            sh(box, WORKS)
            assert self.snapshot(sandbox, box).lacks == ""
            sh(box, "echo > /dev/shm/file")
            assert "/dev/shm/file" in self.snapshot(sandbox, box).lacks
            sh(box, "sleep 600 &", keep_children=True)
            assert "still running" in self.snapshot(sandbox, box).lacks
