"""Which step is marked as the first that differs."""

import pytest

from caliper_ci.report.page.parting import find_parting
from tests.report.page.runs import call, output, prose


def parting(left, right):
    as_saved = (
        [{key: value for key, value in vars(t).items() if value} for t in turns] for turns in (left, right)
    )
    return find_parting(*as_saved)


def ran(command, result="ok", **arguments):
    return [call(command=command, **arguments), output(result)]


BOXES = ("/tmp/caliper-ci-k2_x9abq/7hq_zzpe/box/home", "/tmp/caliper-ci-k2_x9abq/mvnwrtsa/box/home")
UUIDS = ("0b9c1d52-7a1e-4c55-9d0e-123456789012", "f00dfeed-1111-4222-8333-abcdefabcdef")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        [ran(f"ls {box}/.claude", f"{box}/work/a.txt") for box in BOXES],
        (ran(f"cat {BOXES[0]}/work/a.txt"), ran("cat ./a.txt")),
        (ran("cat /tmp/tmp.Xa81bQ"), ran("cat /tmp/tmp.qRstUv")),
        (ran("mktemp out.XXXXXX", "/tmp/out.k3Xa9Q"), ran("mktemp out.XXXXXX", "/tmp/out.PqRsTu")),
        (ran("cd /tmp/scratch/src"), ran("cd /tmp/build/src")),
        [ran(f"kill-job {uuid}", f"Stopped {uuid}") for uuid in UUIDS],
        (ran("git commit", "[main 3fa91c2] Add"), ran("git commit", "[main b07e55d] Add")),
        (ran("ls -l", "12 Jan  1 03:54 a"), ran("ls -l", "12 Jan  1 03:55 a")),
        (ran("date", "2027-01-01T03:54:10Z"), ran("date", "2027-01-01T03:54:12Z")),
        (ran("pytest", "2 passed in 0.31s"), ran("pytest", "2 passed in 1.20s")),
        (ran("ls", description="List the files"), ran("ls", description="Look around")),
        ([prose("Let me look."), *ran("ls")], [prose("First"), prose("the files."), *ran("ls")]),
        ([call("TodoWrite", todos=["Look"]), output("Noted."), *ran("ls")], ran("ls")),
        (ran("cat greet/SKILL.md", "Say hello."), ran("cat greet/SKILL.md", "Say bye.")),
        (
            [call(command="a"), call(command="b"), output("1"), output("2")],
            [call(command="b"), call(command="a"), output("2"), output("1")],
        ),
        ([call(command="a"), call(command="b"), output("1"), output("2")], ran("a", "1") + ran("b", "2")),
    ],
)
def test_noise_is_passed_over_for_the_step_that_really_differs(left, right):
    assert parting(left, right) is None
    assert parting(left + ran("echo hello"), right + ran("echo bye")) == (len(left), len(right))


@pytest.mark.parametrize(
    ("left", "right", "places"),
    [
        ([call("Skill", skill="greet")], [call("Skill", skill="wave")], (0, 0)),
        ([call("Read", path="a")], [call("Write", path="a")], (0, 0)),
        (ran("head -n 10 a"), ran("head -n 20 a"), (0, 0)),
        (ran("cat ../a"), ran("cat a"), (0, 0)),
        (ran("book 2027-01-01T10:00:00"), ran("book 2027-01-01T11:00:00"), (0, 0)),
        ([call("new_event", description="Lunch")], [call("new_event", description="Tea")], (0, 0)),
        (ran("./sum.sh", "1234567") + ran("a"), ran("./sum.sh", "7654321") + ran("b"), (1, 1)),
        (ran("ls"), [*ran("ls"), prose("Now to send it."), *ran("send")], (2, 3)),
        ([], ran("ls"), (0, 0)),
    ],
)
def test_the_first_real_difference_is_found(left, right, places):
    assert parting(left, right) == places
