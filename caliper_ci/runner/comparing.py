"""Holds the first finished attempt of a pair until the second can be compared with it."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from caliper_ci.errors import Cancelled
from caliper_ci.grading.blind import checks_decide, prefer
from caliper_ci.grading.grade import Ungraded
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.model import BASE, HEAD, Attempt, Skill, Task, Transcript
from caliper_ci.runner.judge import Judge
from caliper_ci.runner.pools import Job
from caliper_ci.sandbox.base import BoxBroken


class Comparer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._halves: dict[tuple[int, int], dict[str, tuple[Attempt, Transcript]]] = {}

    def finish(
        self,
        job: Job,
        attempt: Attempt,
        transcript: Transcript,
        judge: Judge,
        task: Task,
        rubric: str,
        skills: Sequence[Skill],
    ) -> Attempt:
        """The attempt, with the pair's preference and its cost if it completes the pair."""
        if not attempt.usable:
            return attempt
        with self._lock:
            halves = self._halves.setdefault((job.gate, job.pair.number), {})
            halves[job.arm] = attempt, replace(transcript, turns=())
            if len(halves) < 2:
                return attempt
            del self._halves[job.gate, job.pair.number]
        (base, base_work), (head, head_work) = halves[BASE], halves[HEAD]
        if checks_decide(base, head):
            return attempt
        try:
            preference = prefer(task, rubric, base_work, head_work, skills, judge)
        except (NoVerdict, Ungraded, BoxBroken, Cancelled):
            preference = None  # the comparison gates nothing, so its failure voids nothing
        cost = attempt.cost if judge.cost is None else (attempt.cost or 0) + judge.cost
        return replace(attempt, preference=preference, cost=cost)
