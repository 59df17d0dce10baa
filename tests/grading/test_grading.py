"""Activation, and the checks that need no judge."""

import unicodedata

import pytest

from caliper_ci.agents.turn_log import TurnLog
from caliper_ci.errors import BadInput
from caliper_ci.grading.activation import BoxFolders, loaded_skills
from caliper_ci.grading.builtin_checks import grade_builtin
from caliper_ci.grading.outputs import Outputs
from caliper_ci.model import Check, CheckKind, Role, Skill, Transcript, Turn
from caliper_ci.text.redact import Redactor


def ran(command):
    log = TurnLog()
    log.call("Bash", {"command": command})
    return Transcript(log.turns(), skill_files_read=frozenset(log.skill_files_read))


def passes(kind, operands, transcript=Transcript(), outputs=Outputs()):  # noqa: B008
    result = grade_builtin(Check("check", kind, operands), transcript, outputs, Redactor())
    assert bool(result.evidence) != result.passed
    return result.passed


@pytest.mark.parametrize(
    ("command", "loaded"),
    [
        ("cat ~/.claude/skills/greet/SKILL.md", True),
        ("""bash -lc "sed -n '1,200p' /home/.claude/skills/greet/SKILL.md" """, True),
        ("ls ~/.claude/skills/greet/SKILL.md", False),
        ("echo draft > drafts/greet/SKILL.md", False),
        ("cat drafts/greet/SKILL.md", False),
        ("cat ~/.claude/skills/greet/SKILL.md.bak", False),
    ],
)
def test_only_reading_the_installed_skill_md_counts_as_loading_it(command, loaded):
    places = BoxFolders("/home", "/home/work", "/home/.claude/skills")

    assert loaded_skills(ran(command), [Skill("f", "greet", ())], places) == (("f",) if loaded else ())


@pytest.mark.parametrize(
    ("kind", "passing", "failing"),
    [
        (CheckKind.CONTAINS, ("Hello", "you"), ("Hello", "me")),
        (CheckKind.CONTAINS_ANY, ("me", "you"), ("me", "us")),
        (CheckKind.LACKS, ("me",), ("me", "you")),
        (CheckKind.MATCHES, ("^H.*u$",), ("^you",)),
        (CheckKind.NEVER_MATCHES, (r"\d",), ("l+",)),
        (CheckKind.TOOL_USE, ("^ls", "bash"), ("^ls", "Read")),
    ],
)
def test_typed_checks_see_an_answer_that_a_tool_call_and_a_sign_off_follow(kind, passing, failing):
    aside = Turn(Role.ASSISTANT, "me, us and 1", by_subagent=True)
    turns = (Turn(Role.ASSISTANT, "Hello you"), *ran("ls -l").turns, aside, Turn(Role.ASSISTANT, "Done."))
    transcript = Transcript(turns, "Done.")

    assert (passes(kind, passing, transcript), passes(kind, failing, transcript)) == (True, False)


@pytest.mark.parametrize(("said", "wanted"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accent_is_the_same_however_it_is_encoded(said, wanted):
    transcript, operands = (
        Transcript(answer=unicodedata.normalize(said, "café")),
        (unicodedata.normalize(wanted, "café"),),
    )

    kinds = (CheckKind.CONTAINS, CheckKind.MATCHES, CheckKind.LACKS)
    assert [passes(kind, operands, transcript) for kind in kinds] == [True, True, False]


@pytest.mark.parametrize(
    ("command", "was_run"),
    [
        ("python3 ~/skill/scripts/tidy.py a.csv", True),
        ("cd scripts && ./tidy.py", True),
        ("DEBUG=1 timeout 60 uv run python -u scripts/tidy.py | tail", True),
        ('echo "$(python scripts/tidy.py)"', True),
        ("python -m scripts.tidy", True),
        ("wc -l scripts/tidy.py", False),
        ("echo python scripts/tidy.py", False),
        ("python other.py scripts/tidy.py", False),
        ("python -m py_compile scripts/tidy.py", False),
        ("python scripts/untidy.py", False),
    ],
)
def test_a_script_has_to_be_run_and_not_only_named(command, was_run):
    assert passes(CheckKind.RUNS_SCRIPT, ("scripts/tidy.py",), ran(command)) == was_run


@pytest.mark.parametrize(
    ("pattern", "exists"),
    [
        ("**/*.csv", True),
        ("*.md", True),
        ("./docs/**/*.md", True),
        ("docs/*.md", False),
        ("page[1].html", True),
        (".git/HEAD", True),
        ("*.py", False),
        ("~/report.txt", True),
        ("report.txt", False),
        ("given.json", False),
    ],
)
def test_file_exists_reads_globs_as_a_shell_does_and_wants_a_file_that_was_written(pattern, exists):
    written = ["top.csv", "docs/deep/a.md", "page[1].html", ".git/HEAD", ".venv/lib/x.py", "~/report.txt"]

    assert passes(CheckKind.FILE_EXISTS, (pattern,), outputs=Outputs(written, ["given.json"])) == exists


def test_a_runaway_pattern_is_refused():
    with pytest.raises(BadInput, match="took over"):
        passes(CheckKind.MATCHES, ("^(a|aa)+$",), Transcript(answer="a" * 200 + "b"))
