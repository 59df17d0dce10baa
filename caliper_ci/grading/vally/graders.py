"""Grades one grader, on the evidence that Vally gives it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from caliper_ci.grading.vally.call_graders import flaw_in_calls
from caliper_ci.grading.vally.calls import Call
from caliper_ci.grading.vally.needles import flaw_in
from caliper_ci.grading.vally.workspace import Workspace
from caliper_ci.model import Check, CheckResult, Role, Transcript
from caliper_ci.text.shorten import clip
from caliper_ci.vally_types import (
    AnswerGrader,
    CallGrader,
    CommandGrader,
    FileGrader,
    LimitGrader,
    MessageGrader,
    Quantity,
    SkillGrader,
)


@dataclass(frozen=True)
class FinishedRun:
    transcript: Transcript
    calls: Sequence[Call]
    loaded: Collection[str]
    """The names of the skills that loaded."""
    seconds: float
    workspace: Workspace

    def grade(self, check: Check) -> CheckResult:
        """Raises Ungraded, or BadInput for a pattern that is too slow."""
        flaw = self._flaw_of(check.grader)
        return CheckResult(check.name, passed=not flaw, evidence=clip(flaw, 500))

    def _flaw_of(self, grader: object) -> str:
        match grader:
            case AnswerGrader():
                return "" if self._answer(grader.turn) else "The agent gave no answer."
            case MessageGrader(only_the_last=True):
                return flaw_in([self._answer(grader.turn)], grader.needle, "the answer", wanted=grader.wanted)
            case MessageGrader():
                if not (messages := self._messages(grader.turn, of_subagents=True)):
                    return "The agent wrote no message."
                return flaw_in(messages, grader.needle, "the agent's messages", wanted=grader.wanted)
            case SkillGrader():
                return self._flaw_in_skills(grader)
            case CallGrader():
                return flaw_in_calls(grader, self._calls(grader.turn))
            case FileGrader():
                return self.workspace.flaw_in_files(grader)
            case CommandGrader():
                return self.workspace.flaw_in_command(grader)
            case LimitGrader():
                return self._flaw_in_amount(grader)
        raise ValueError(grader)

    def _messages(self, turn: int | None, *, of_subagents: bool = False) -> list[str]:
        messages, current = [], 0
        for step in self.transcript.turns:
            current += step.role is Role.USER
            is_said = step.role is Role.ASSISTANT and (of_subagents or not step.by_subagent)
            if is_said and step.content and turn in (None, current):
                messages.append(step.content)
        if turn in (None, current) and self.transcript.answer not in ("", *messages[-1:]):
            messages.append(self.transcript.answer)
        return messages

    def _answer(self, turn: int | None) -> str:
        return "".join(self._messages(turn)[-1:])

    def _calls(self, turn: int | None) -> list[Call]:
        return [call for call in self.calls if turn in (None, call.turn)]

    def _flaw_in_skills(self, grader: SkillGrader) -> str:
        asked_for = [call.arguments.get("skill") for call in self._calls(grader.turn) if call.tool == "skill"]
        loaded = [name for name in self.loaded if name in asked_for]
        flaws = [f"The skill {name} did not load." for name in grader.required if name not in loaded]
        flaws += [f"The skill {name} loaded, and must not." for name in grader.disallowed if name in loaded]
        return " ".join(flaws)

    def _flaw_in_amount(self, grader: LimitGrader) -> str:
        amount = self.seconds
        if grader.quantity is Quantity.TOOL_CALLS:
            amount = sum(not call.stands_in for call in self._calls(grader.turn))
        if amount <= grader.most:
            return ""
        return f"The run took {amount:g} {grader.quantity}, and may take {grader.most:g}."
