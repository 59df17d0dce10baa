"""What an agent did in an attempt: all that its checks look at, beside the files in its box."""

from dataclasses import dataclass, field

from caliper_ci.grading.outputs import Outputs
from caliper_ci.model import Transcript


@dataclass(frozen=True)
class Work:
    transcript: Transcript
    folder: str = ""
    """The working folder, as the agent saw it."""
    outputs: Outputs = field(default_factory=Outputs)
    existing: frozenset[str] = frozenset()
    """The paths that the box had when the agent started."""
    given_files: frozenset[str] = frozenset()
    """What a case's scaffold made."""
    timed_out_after: float | None = None
    """Seconds. Only a case of `claude plugin eval` is graded although its agent did not finish."""

    @property
    def finished(self) -> bool:
        return self.timed_out_after is None
