"""Keeps the workers busy with the draws that the gate asks for, within the budget."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

from caliper_ci.errors import Cancelled
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.budget import UNLIMITED
from caliper_ci.gate.draws import Attempts, Draw
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.pair_outcomes import blamed_on_one_arm
from caliper_ci.gate.task_log import is_fresh_pair
from caliper_ci.measure.price_guess import PriceGuess
from caliper_ci.measure.spend import Spend
from caliper_ci.measure.throttle import Throttle
from caliper_ci.model import BASE, HEAD, NO_ANSWER, Attempt, Outcome
from caliper_ci.proxy.meter import MARGIN
from caliper_ci.runner.pools import Job, Pool

FAULTS_IN_A_ROW_TO_STOP = 10
JUDGE_FAULTS_IN_A_ROW_TO_STOP = 4
"""Fewer than for other faults, since each has wasted a whole run of the agent."""
RETRIES_WHEN_THROTTLED = 3
NOT_AFFORDED = Attempt(
    Outcome.INFRA_ERROR,
    fault=Fault(FaultKind.BUDGET, "The money ran out before it started."),
    agent_ran=False,
)


class Memory:
    """The scheduler's view of earlier runs. This base class remembers nothing."""

    def restore(self, gate: Gate) -> Iterator[tuple[Draw, Attempts]]:
        """Starts again, in order, each draw of this same comparison, and yields it with what it had got."""
        return iter(())

    def note_launch(self, draw: Draw) -> None:
        """Called as each new draw is launched."""

    def remember(self, draw: Draw, attempts: Attempts) -> None:
        """Called with a draw's attempts so far, each time that one finishes."""


class Scheduler:
    def __init__(
        self,
        gate: Gate,
        pool: Pool,
        *,
        workers: int = 1,
        spend: Spend | None = None,
        engines: Sequence[Hashable] = (),
        memory: Memory | None = None,
        stopping: threading.Event | None = None,
        on_attempt: Callable[[Job, Attempt], None] | None = None,
        on_blamed: Callable[[Job, Attempt], None] | None = None,
    ) -> None:
        """`engines` has each suite's, if they differ. `on_blamed` is given an attempt again when its pair
        shows that its fault is its arm's failure."""
        self._gate, self._pool, self._on_attempt, self._on_blamed = gate, pool, on_attempt, on_blamed
        self._spend, self._memory = spend or Spend(), memory or Memory()
        self._prices = None
        if (max_cost := self._spend.budget.dollars) < UNLIMITED:
            self._prices = PriceGuess(gate.suites, engines or [None] * len(gate.suites), max_cost)
        self._stopping = stopping or threading.Event()
        self._throttle = Throttle(workers)
        self._waiting: deque[Job] = deque()
        self._running: dict[Job, float] = {}
        self._aside: set[Job] = set()
        """Running jobs that need the model no more, and are only being checked."""
        self._halves: dict[Draw, dict[str, Attempt]] = {}
        """The attempts of the arms that have finished."""
        self._retries: Counter[Job] = Counter()
        self._faults_in_a_row: Counter[FaultKind] = Counter()
        self._proxy_refuses = False

    def run(self) -> Spend:
        """Returns once nothing is running, whatever stopped the run."""
        started_at = self._pool.now()
        self._replay()
        while True:
            now = self._pool.now()
            self._spend.seconds = now - started_at
            if now >= self._throttle.resume_at:
                self._fill_workers(now)
            if self._running:
                self._take(*self._pool.next_finished())
            elif now < self._throttle.resume_at and not self._stopping.is_set():
                self._pool.pause(self._throttle.resume_at - now, self._stopping)
            else:
                self._gate.close()
                return self._spend

    def _replay(self) -> None:
        for draw, attempts in self._memory.restore(self._gate):
            self._spend.replayed.add(attempt for attempt in attempts.values() if not attempt.cached)
            if self._prices:
                for attempt in attempts.values():
                    self._prices.learn(draw, attempt)
            self._open(draw, attempts)

    def _fill_workers(self, now: float) -> None:
        # A job that stepped aside frees its worker. The cap bounds memory, and keeps a lone worker alone.
        spare = min(len(self._aside), self._throttle.workers // 2)
        while len(self._running) < self._throttle.workers + spare and not self._stopping.is_set():
            if not self._waiting:
                if not (draw := self._next_draw()):
                    return
                self._launch(draw)
            elif self._is_out_of_money():
                self._spend.limit_reached = "max_cost"
                self._finish(self._waiting.popleft(), NOT_AFFORDED)
            elif self._running and not self._has_money_beside_the_running(self._waiting[0].draw):
                return
            else:
                job = self._waiting.popleft()
                self._running[job] = now
                self._pool.start(job)

    def _next_draw(self) -> Draw | None:
        left = self._spend.attempts_left() - len(self._running)
        is_late = self._spend.seconds > self._spend.budget.seconds / 2
        draw = self._gate.propose(None if is_late else left)
        if draw is None or draw.agent_runs == 0:
            return draw
        if draw.slot is None and draw.is_pair and len(self._running) >= self._throttle.workers:
            return None  # an outcome that is about to come may make it needless
        if not self._gate.suites[draw.suite].launched:
            # No skill gets a pair at the cost of another's only attempt.
            others = self._gate.awaiting_a_first_look - 1
            if others > 0 and self._limit_passed_by(draw, draw.agent_runs + others):
                draw = self._gate.head_alone(draw) or draw
        limit = self._limit_passed_by(draw, draw.agent_runs)
        if self._running:
            if limit or self._gate.had_better_wait(draw, left):
                return None
            return draw if self._has_money_beside_the_running(draw) else None
        if limit is None:
            return draw
        self._spend.limit_reached = limit
        return None if self._limit_passed_by(draw, 1) else self._gate.head_alone(draw)

    def _limit_passed_by(self, draw: Draw, attempts: int) -> str | None:
        """The limit that this many attempts like the draw's would likely pass, after the running ones."""
        if self._proxy_refuses:
            return "max_cost"
        dollars = 0.0
        if prices := self._prices:
            dollars = attempts * prices.likely(draw) + sum(prices.likely(job.draw) for job in self._running)
        return self._spend.limit_passed_by(attempts + len(self._running), dollars)

    def _has_money_beside_the_running(self, draw: Draw) -> bool:
        if not (prices := self._prices):
            return True
        set_aside = prices.cautious(draw) + sum(prices.cautious(job.draw) for job in self._running)
        return self._spend.limit_passed_by(0, set_aside) != "max_cost"

    def _is_out_of_money(self) -> bool:
        """Whether to give up a draw's waiting attempt, since those before it cost more than was expected."""
        job, spend = self._waiting[0], self._spend
        if job.arm == NO_ANSWER:  # which runs no agent
            return False
        price = self._prices.likely(job.draw) if self._prices else 0.0
        return self._proxy_refuses or price > spend.dollars_left + MARGIN * spend.budget.dollars

    def _launch(self, draw: Draw) -> None:
        is_first = not self._gate.suites[draw.suite].launched
        self._gate.start(draw)
        if (
            is_first
            and self._prices
            and draw.agent_runs * self._prices.cautious(draw) > self._spend.dollars_left
        ):
            # The money may end halfway, and a base alone would leave the change untested.
            draw.arms = tuple(sorted(draw.arms, key=lambda arm: arm != HEAD))
        self._memory.note_launch(draw)
        cached = {BASE: draw.cached_base} if draw.cached_base else {}
        if draw.arms == (BASE,) and cached:
            self._memory.remember(draw, cached)
        self._open(draw, cached)

    def _open(self, draw: Draw, known: Attempts) -> None:
        self._halves[draw] = dict(known)
        self._spend.saved.add(known.values())
        self._waiting.extend([Job(draw, arm) for arm in draw.arms if arm not in known])
        self._record_if_whole(draw)

    def _take(self, job: Job, outcome: Attempt | Exception | None) -> None:
        if outcome is None:
            self._aside.add(job)
            return
        self._aside.discard(job)
        started_at = self._running.pop(job)
        if isinstance(outcome, Exception):
            if not isinstance(outcome, Cancelled):
                self._stop(outcome)
            return
        throttled = outcome.fault is not None and outcome.fault.kind is FaultKind.THROTTLED
        if outcome.usage or not throttled:  # a refused request costs nothing
            self._spend.add([outcome])
        if self._prices:
            self._prices.learn(job.draw, outcome)
        if not (outcome.fault and outcome.fault.kind.is_breakdown):  # whose that is, the other arm will show
            self._watch_for_outage(outcome.fault)
        if self._on_attempt:
            self._on_attempt(job, outcome)
        if throttled or outcome.judge_throttled:
            retry_after = outcome.fault.retry_after if outcome.fault else None
            self._throttle.hit(started_at, self._pool.now(), retry_after)
        if throttled:
            self._retries[job] += 1
            is_afforded = not self._limit_passed_by(job.draw, len(self._waiting) + 1)
            if self._retries[job] <= RETRIES_WHEN_THROTTLED and is_afforded:
                self._waiting.appendleft(job)
                return
        self._finish(job, outcome)

    def _finish(self, job: Job, outcome: Attempt) -> None:
        halves = self._halves[job.draw]
        halves[job.arm] = outcome
        if len(halves) == len(job.draw.arms) and any(attempt.fault for attempt in halves.values()):
            self._settle_breakdowns(job, halves)
        self._memory.remember(job.draw, halves)
        self._record_if_whole(job.draw)

    def _settle_breakdowns(self, job: Job, halves: dict[str, Attempt]) -> None:
        for arm, attempt in blamed_on_one_arm(halves).items():
            halves[arm] = attempt
            if self._on_blamed:
                self._on_blamed(job._replace(arm=arm), attempt)
        # A head that broke down with no fresh base beside it is no sign of an outage: its task gets a pair.
        will_get_a_pair = self._gate.suites[job.draw.suite].rules.compared and not is_fresh_pair(halves)
        for attempt in halves.values():
            if attempt.fault and attempt.fault.kind.is_breakdown:
                if will_get_a_pair:
                    self._spend.faults[attempt.fault.kind] += 1
                else:
                    self._watch_for_outage(attempt.fault)

    def _record_if_whole(self, draw: Draw) -> None:
        if len(self._halves[draw]) == len(draw.arms):
            self._gate.record(draw, self._halves.pop(draw))

    def _watch_for_outage(self, fault: Fault | None) -> None:
        if fault is None:
            self._faults_in_a_row.clear()
            self._throttle.passed()
            return
        self._spend.faults[fault.kind] += 1
        if fault.kind is FaultKind.BUDGET:
            self._proxy_refuses, self._spend.limit_reached = True, "max_cost"
        elif not fault.kind.concerns_one_task:
            self._faults_in_a_row[fault.kind] += 1
        if (
            fault.kind.is_lasting
            or self._faults_in_a_row.total() >= FAULTS_IN_A_ROW_TO_STOP
            or self._faults_in_a_row[FaultKind.JUDGE] >= JUDGE_FAULTS_IN_A_ROW_TO_STOP
        ):
            self._stop(fault)

    def _stop(self, cause: Fault | Exception) -> None:
        self._spend.stopped_by = self._spend.stopped_by or cause
        self._stopping.set()
