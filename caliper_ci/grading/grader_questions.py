"""Puts a case's `llm` and `baseline` graders to the judge: one question for each text that they look at."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from caliper_ci.agents.claude_stream import StreamReader
from caliper_ci.grading.graders import described
from caliper_ci.grading.judge import Question, make_question, steps_of
from caliper_ci.model import Check, File, Task, Transcript
from caliper_ci.plugin_types import JudgedGrader, Source, Target

AS_GOOD_AS = "The run is at least as good as the reference run, which is the background, by these criteria: "


def questions_for(
    task: Task, checks: Sequence[Check], transcript: Transcript, texts: Mapping[Target, str | None]
) -> Iterator[tuple[Question, list[Check]]]:
    """Yields each question, with the checks that it decides. Each check's text must exist."""
    groups: dict[JudgedGrader, list[Check]] = {}
    for check in checks:
        assert isinstance(check.grader, JudgedGrader)
        groups.setdefault(check.grader, []).append(check)
    for grader, own in groups.items():
        asked, about = own, task
        if grader.reference:
            asked = [replace(check, operands=(AS_GOOD_AS + check.operands[0],)) for check in own]
            about = replace(task, reference=_as_steps(grader.reference))
        text = texts.get(grader.target) or ""
        if grader.target.source is Source.TRACE:
            yield make_question(about, asked, transcript, ()), own
        elif grader.target.source is Source.LAST_MESSAGE:
            yield make_question(about, asked, Transcript(answer=text or "(no message)"), ()), own
        else:
            yield (
                make_question(about, asked, Transcript(), [File(described(grader.target), text.encode())]),
                own,
            )


def _as_steps(log: str) -> str:
    reader = StreamReader("claude")
    for line in log.split("\n"):
        reader.feed(line)
    return "\n".join(steps_of(Transcript(reader.log.turns()))) or log
