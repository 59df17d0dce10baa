"""The limits of a run."""

from dataclasses import dataclass

UNLIMITED = float("inf")
USUAL_DOLLARS_AN_ATTEMPT = 0.25
"""What a forecast assumes until a run has shown the price. Real ones range from $0.10 to $0.90."""


@dataclass(frozen=True)
class Budget:
    attempts: float = UNLIMITED
    dollars: float = UNLIMITED
    seconds: float = UNLIMITED

    def less(self, attempts: int = 0, dollars: float = 0, seconds: float = 0) -> "Budget":
        return Budget(self.attempts - attempts, self.dollars - dollars, self.seconds - seconds)
