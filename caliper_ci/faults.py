"""Ways in which an attempt can fail without showing whether the skill does its job."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class FaultKind(StrEnum):
    KEY = "key"
    MODEL = "model"
    SPENDING_CAP = "spending cap"
    PLAN_LIMIT = "plan limit"
    """A subscription is used up for now."""
    BUDGET = "budget"
    """The key proxy refused a call, since the run was well past `max_cost`."""
    ADDRESS = "address"
    """No model server answers at the base URL."""
    REQUEST = "request"
    """The server refuses the kind of call that the agent makes."""
    THROTTLED = "throttled"
    PROVIDER = "provider"
    CLI = "agent CLI"
    ABORT = "skill start-up"
    OVERFLOW = "context overflow"
    REFUSAL = "safety filter"
    SANDBOX = "sandbox"
    HOOK = "hook"
    BROKEN_ASSERT = "assert"
    SLOW_ASSERT = "slow assert"
    JUDGE = "judge"

    @property
    def is_lasting(self) -> bool:
        """Whether every later attempt would meet it too, so that the run should stop."""
        return self in _LASTING

    @property
    def is_breakdown(self) -> bool:
        """Whether either the skill or its environment can cause it. The other arm shows which one did."""
        return self in _BREAKDOWNS

    @property
    def concerns_one_task(self) -> bool:
        return self in (FaultKind.HOOK, FaultKind.ABORT, FaultKind.BROKEN_ASSERT, FaultKind.SLOW_ASSERT)


_LASTING = {
    FaultKind.KEY,
    FaultKind.MODEL,
    FaultKind.SPENDING_CAP,
    FaultKind.PLAN_LIMIT,
    FaultKind.ADDRESS,
    FaultKind.REQUEST,
}
_BREAKDOWNS = {FaultKind.CLI, FaultKind.ABORT, FaultKind.OVERFLOW, FaultKind.REFUSAL, FaultKind.SLOW_ASSERT}


@dataclass(frozen=True)
class HookExit:
    """The exit code of a failed `setup` or `cleanup` script, and the end of its output."""

    code: int
    output: str


@dataclass(frozen=True)
class Fault:
    """Why an attempt has no grade."""

    kind: FaultKind
    detail: str
    fix: str = ""
    """What to do, where that depends on more than the kind."""
    retry_after: float | None = None
    """Seconds that the provider asked us to wait."""
    hook_exit: HookExit | None = None
    """Set if a hook exited by itself, rather than running out of time or dying of a signal."""


@dataclass
class Ungraded(Exception):
    """Raised when a check has no verdict. If the rest decided alone, a broken judge would give a pass."""

    fault: Fault


class Mishap(Enum):
    API_ERROR = auto()
    ABORT = auto()
    """The CLI ended the run before its first call to the model."""
    CRASH = auto()
    REFUSAL = auto()
    MODEL_SWITCH = auto()
    MISSING_PROGRAM = auto()
    PLAN_USED_UP = auto()


@dataclass(frozen=True)
class CliError:
    """What an agent's CLI reported about its own run. `runner/fault_rules.py` says whose fault it is."""

    mishap: Mishap
    message: str
    status: int | None = None
