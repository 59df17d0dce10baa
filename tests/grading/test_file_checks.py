"""Checks on a file's content, and negated checks."""

import pytest

from caliper_ci.grading.builtin_checks import grade_builtin
from caliper_ci.grading.outputs import Outputs
from caliper_ci.model import Check, CheckKind, Role, Transcript, Turn

TRANSCRIPT = Transcript((Turn(Role.TOOL_USE, tool_name="Bash", tool_input={"command": "ls"}),), "in feet")
OUTPUTS = Outputs(["a.txt"], ["old.txt"], contents={"a.txt": "in metres"})


@pytest.mark.parametrize(
    ("kind", "operands", "fields", "evidence"),
    [
        (CheckKind.CONTAINS, ["metres"], {"file": "a.txt"}, ""),
        (CheckKind.CONTAINS, ["feet"], {"file": "a.txt"}, "The file a.txt lacks 'feet'."),
        (CheckKind.LACKS, ["feet"], {"file": "a.txt"}, ""),
        (CheckKind.NEVER_MATCHES, ["met.es"], {"file": "a.txt"}, "The file a.txt has 'metres'."),
        (CheckKind.LACKS, ["feet"], {"file": "b.txt"}, "There is no file b.txt"),
        (CheckKind.CONTAINS, ["feet"], {"file": "b.txt", "negated": True}, "There is no file b.txt"),
        (CheckKind.TOOL_USE, ["", "Write"], {"negated": True}, ""),
        (CheckKind.TOOL_USE, ["", "Bash"], {"negated": True}, "Found what must not be there: Bash"),
        (CheckKind.FILE_EXISTS, ["old.txt"], {"negated": True}, ""),
        (
            CheckKind.FILE_EXISTS,
            ["old.*"],
            {"negated": True, "file": "old.*"},
            "Found what must not be there: old.*",
        ),
    ],
)
def test_a_check_is_graded_on_its_own_subject(kind, operands, fields, evidence):
    result = grade_builtin(Check("c", kind, tuple(operands), **fields), TRANSCRIPT, OUTPUTS, str)

    assert (result.passed, result.evidence) == (not evidence, evidence)
