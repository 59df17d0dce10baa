"""Caliper's results file, as of Caliper 0.21. Its scores follow Caliper's rules, and not the gate's."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from caliper_ci.model import Engine, Outcome
from caliper_ci.report.task_names import shown_name

# A computed field is a property that is written to the file too, and ignored when the file is read.
if TYPE_CHECKING:
    computed_field = property
else:
    from pydantic import computed_field

ERA = "install-and-discover"
"""Caliper compares two runs only if they agree on this."""
USABLE = frozenset({Outcome.PASS, Outcome.TASK_FAIL, Outcome.CHEAT})
UNUSABLE = frozenset({Outcome.INFRA_ERROR, Outcome.TIMEOUT, Outcome.JUDGE_ERROR})
NO_ACTIVATION_VERDICT = frozenset({Outcome.INFRA_ERROR, Outcome.TIMEOUT})

Count = Annotated[int, Field(ge=0, le=2**63)]
Seconds = Annotated[float, Field(ge=0, le=1e12)]
Rate = Annotated[float, Field(ge=0, le=1)]


def task_id(position: int) -> str:
    """`position` counts from 0, among all the tasks of the eval file."""
    return f"task-{position + 1:03}"


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None."""
    known = [value for value in values if value is not None]
    return ratio(sum(known), len(known))


class Part(BaseModel):
    """The base of every object in the file."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class HookFailure(Part):
    task_id: str
    attempt: int
    phase: str
    exit_code: int
    output: str = ""


class RunInfo(Part):
    spec: str
    timestamp: datetime
    k: Annotated[int, Field(ge=1)]
    backend: str
    model: str | None = None
    era: str | None = None
    ablated: tuple[str, ...] = ()
    mcp_servers: tuple[str, ...] | None = None
    user_customizations: bool = False
    judge_backend: str | None = None
    judge_model: str | None = None
    judge_prompt_version: str | None = None
    cli_version: str | None = None
    interrupted: bool = False
    hook_failures: tuple[HookFailure, ...] = ()
    # The rest are ours. Caliper ignores them.
    effort: str | None = None
    isolation: str | None = None
    scripted: bool = False
    eval_file: str | None = None
    flags: tuple[str, ...] = ()
    """Those that a command has to repeat, to run tasks in the same way."""
    tasks_in_file: Count | None = None
    """How many tasks a whole run has."""
    regraded_from: datetime | None = None
    """If no agent ran, and kept attempts were graded again: when the oldest of them was made."""

    @property
    def engine(self) -> Engine:
        return Engine(self.backend, self.model, self.effort)


class SnapshotFile(Part):
    content: str | None = None
    hash: str


class Snapshot(Part):
    name: str = ""
    path: str
    source_kind: str = "path"
    files: dict[str, SnapshotFile] = Field(default_factory=dict)


class Tokens(Part):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_creation_tokens: Count | None = None

    @computed_field
    def total_tokens(self) -> int | None:
        known = [count for _, count in self if count is not None]
        return sum(known) if known else None


class CheckRecord(Part):
    name: str
    passed: bool
    evidence: str = ""


class AttemptRecord(Part):
    """One attempt, without its transcript, which only the file holds."""

    attempt: int
    output: str
    duration_seconds: Seconds
    outcome: Outcome
    usage: Tokens | None = None
    hook_failures: tuple[HookFailure, ...] = ()
    cheat_evidence: tuple[str, ...] = ()
    activated: tuple[str, ...] | None = None
    activation_passed: bool | None = None
    assert_passed: bool | None = None
    assert_evidence: str | None = None
    autorater_passed: bool | None = None
    autorater_reasoning: str | None = None
    retries: Count = 0
    checks: tuple[CheckRecord, ...] = ()
    """Ours. Caliper has only the one assert and the one judge above."""

    @computed_field
    def passed(self) -> bool:
        return self.outcome is Outcome.PASS

    @computed_field
    def cheated(self) -> bool:
        return self.outcome is Outcome.CHEAT

    @property
    def counts_for_activation(self) -> bool:
        return self.activation_passed is not None and self.outcome not in NO_ACTIVATION_VERDICT


class TaskRecord(Part):
    task_id: str
    task_name: str
    attempts: tuple[AttemptRecord, ...]
    activation_expected: tuple[str, ...] | None = None
    expect: str | None = None
    prompt: str | None = None

    @property
    def label(self) -> str:
        return shown_name(self.task_name, self.prompt or "")

    @computed_field
    def successes(self) -> int:
        return sum(attempt.passed for attempt in self.attempts)

    @computed_field
    def usable(self) -> int:
        return sum(attempt.outcome in USABLE for attempt in self.attempts)

    @computed_field
    def unusable(self) -> int:
        return sum(attempt.outcome in UNUSABLE for attempt in self.attempts)

    @computed_field
    def score(self) -> float | None:
        return ratio(self.successes, self.usable)

    @computed_field
    def pass_at_k(self) -> float | None:
        return None if self.score is None else 1 - (1 - self.score) ** self.usable

    @computed_field
    def pass_hat_k(self) -> float | None:
        return None if self.score is None else self.score**self.usable

    @computed_field
    def activation_usable(self) -> int:
        return sum(attempt.counts_for_activation for attempt in self.attempts)

    @computed_field
    def activation_successes(self) -> int:
        return sum(bool(a.activation_passed) for a in self.attempts if a.counts_for_activation)

    @computed_field
    def activation_score(self) -> float | None:
        return ratio(self.activation_successes, self.activation_usable)


class SkillActivation(Part):
    skill: str
    total: Count = 0
    expected: Count
    fired: Count
    hits: Count

    @computed_field
    def recall(self) -> float | None:
        return ratio(self.hits, self.expected)

    @computed_field
    def precision(self) -> float | None:
        return ratio(self.hits, self.fired)

    @computed_field
    def opportunities(self) -> int:
        return max(self.total - self.expected, 0)

    @computed_field
    def unwanted(self) -> int:
        return self.fired - self.hits

    @computed_field
    def unwanted_rate(self) -> float | None:
        return ratio(self.unwanted, self.opportunities)


class Aggregate(Part):
    avg_score: Rate
    scored_tasks: Count = 0
    per_task: tuple[dict[str, Any], ...]
    avg_activation_score: Rate | None = None
    activation_tasks: Count = 0
    activation_asserted: Count = 0
    activation_per_skill: tuple[SkillActivation, ...] = ()

    @property
    def success(self) -> float | None:
        """The mean success rate, or None for a run that scored nothing, where Caliper stores 0."""
        scored = self.scored_tasks or any(row.get("score") is not None for row in self.per_task)
        return self.avg_score if scored else None


class RunResults(Part):
    run: RunInfo
    skill_snapshots: tuple[Snapshot, ...] = ()
    task_results: tuple[TaskRecord, ...]
    aggregate: Aggregate

    @property
    def attempts(self) -> list[AttemptRecord]:
        return [attempt for task in self.task_results for attempt in task.attempts]

    @property
    def is_narrowed(self) -> bool:
        """Whether the run left out some of its eval file's tasks."""
        return len(self.task_results) < (self.run.tasks_in_file or 0)

    @property
    def task_count(self) -> str:
        count = str(len(self.task_results))
        return f"{count} of {self.run.tasks_in_file}" if self.is_narrowed else count

    @property
    def declared_skills(self) -> set[str]:
        """The names of the skills that were installed or ablated."""
        ablated = {name for name in self.run.ablated if not name.startswith("mcp:")}
        return ablated | {skill.name for skill in self.skill_snapshots}

    @property
    def usage_totals(self) -> dict[str, Any]:
        """Tokens and time. Totals cover every attempt, and averages leave out the unusable ones."""
        attempts = self.attempts
        kept = [attempt for attempt in attempts if attempt.outcome not in UNUSABLE]
        usages = [attempt.usage for attempt in attempts if attempt.usage]
        counts = {key: sum(getattr(usage, key) or 0 for usage in usages) for key in Tokens.model_fields}
        kept_tokens = sum(attempt.usage.total_tokens or 0 for attempt in kept if attempt.usage)
        reported = any(usage.total_tokens is not None for usage in usages)
        return counts | {
            "total_tokens": sum(counts.values()),
            "tokens_reported": reported,
            "wall_seconds": sum(attempt.duration_seconds for attempt in attempts),
            "attempts": len(attempts),
            "usable_attempts": len(kept),
            "unusable_attempts": len(attempts) - len(kept),
            "tokens_per_attempt": round(kept_tokens / len(kept)) if reported and kept else None,
            "wall_per_attempt": mean(attempt.duration_seconds for attempt in kept),
        }
