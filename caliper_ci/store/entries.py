"""What the cache holds. Later releases read these, so a new field needs a default."""

from dataclasses import dataclass, field

from caliper_ci.model import Attempt

JOURNAL = "journal"
BASELINES = "baselines"
PRICES = "prices"
JUDGES = "judges"
BASELINE_SECONDS = 7 * 24 * 3600
BASELINE_ATTEMPTS_KEPT = 10


@dataclass
class JournalPair:
    order: int
    """When the pair was launched, in nanoseconds."""
    confirming: bool
    attempts: dict[str, Attempt] = field(default_factory=dict)


@dataclass
class Journal:
    """Every pair of one task on two given arms."""

    pairs: list[JournalPair] = field(default_factory=list)


@dataclass
class Sample:
    time: float
    attempt: Attempt


@dataclass
class Baseline:
    """Recent screening attempts of one task on one arm."""

    samples: list[Sample] = field(default_factory=list)

    def fresh(self, now: float) -> list[Sample]:
        return [sample for sample in self.samples if 0 <= now - sample.time < BASELINE_SECONDS]


@dataclass
class JudgeTrial:
    """How a judge did on a known pass and a known failure."""

    outcome: str


@dataclass
class Price:
    """The mean time and cost of one attempt."""

    seconds: float
    dollars: float | None = None


@dataclass
class Prices:
    """The price of each spec on one engine, from that spec's last run."""

    specs: dict[str, Price] = field(default_factory=dict)
