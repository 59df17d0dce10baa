"""The gate of one commit: a state machine that asks for draws and takes their outcomes."""

import random
from collections.abc import Collection, Sequence

from caliper_ci.gate.choosing import HEAD_ALONE, Wish, base_alone, fill_slot, most_urgent
from caliper_ci.gate.draws import Attempts, Draw, Slot
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.model import BASE, HEAD

LEFT_FOR_EACH_UNDER_WAY = 6
KEPT_FOR_SUSPECTS = 24


class Gate:
    """Call `propose` whenever a worker is free, `start` what the budget allows, and `record` each outcome."""

    def __init__(self, suites: Sequence[SuiteGate], rng: random.Random) -> None:
        self.suites, self._rng = suites, rng
        self._launched = self._counted = 0
        self._attempts_under_way = 0
        self._tasks = sum(len(suite.logs) for suite in suites)
        self._finished: dict[int, tuple[Draw, Attempts]] = {}
        self._wishes: dict[int, Wish] = {}
        self._changed = set(range(len(suites)))
        """The suites whose wishes are out of date."""
        self.awaiting_a_first_look = sum(suite.rules.comes_first and bool(suite.slots) for suite in suites)

    def propose(self, attempts_left: float | None = None) -> Draw | None:
        """The most urgent draw. The run is over when there is none, and none is under way.

        Without `attempts_left`, it takes it that the budget may end at any moment.
        """
        for index in self._changed:
            if wish := most_urgent(self.suites[index]):
                self._wishes[index] = wish
            else:
                self._wishes.pop(index, None)
        self._changed.clear()
        if not self._wishes:
            return None
        index = max(self._wishes, key=self._precedence)
        wish = self._wishes[index]
        draw = wish.make_draw(self.suites[index], wish.task)
        draw.suite = index
        if draw.slot or attempts_left is None:
            return draw
        if draw.arms == HEAD_ALONE and not self.suites[index].losses.tasks[draw.task].head_fails_more:
            return self._delta_at_risk(attempts_left) or draw
        return self._slot_to_go_first(draw, attempts_left) or draw

    def had_better_wait(self, draw: Draw, attempts_left: float) -> bool:
        """A short budget is spent a few attempts at a time, so that each outcome can still steer the rest."""
        steers = self.suites[draw.suite].rules.follows_outcomes
        return steers and self._attempts_under_way * LEFT_FOR_EACH_UNDER_WAY > attempts_left

    def head_alone(self, draw: Draw) -> Draw | None:
        """What a budget that is too short for the draw can still buy, if that is of any use."""
        suite = self.suites[draw.suite]
        fills_slot = not (suite.rules.in_pairs or suite.rules.controls)
        if not fills_slot and suite.launched:
            return None
        return Draw(draw.task, HEAD_ALONE, draw.slot if fills_slot else None, suite=draw.suite)

    def start(self, draw: Draw) -> None:
        suite = self.suites[draw.suite]
        if len(draw.arms) > 1:  # so that drift and outages hit each arm alike
            arms = list(draw.arms)
            self._rng.shuffle(arms)
            draw.arms = tuple(arms)
        self.awaiting_a_first_look -= suite.rules.comes_first and not suite.launched
        draw.number = self._launched
        self._launched += 1
        self._attempts_under_way += len(draw.arms)
        suite.start(draw)
        self._changed.add(draw.suite)

    def resume(self, index: int, task: int, arms: Collection[str], *, planned: bool, fresh: bool) -> Draw:
        """Starts a draw that an earlier run of the same comparison made, under whatever settings it had."""
        suite = self.suites[index]
        slot = None
        # Costs are judged on fresh pairs, so for them a pair with a cached base leaves its slot open.
        is_whole_pair = BASE in arms and HEAD in arms and (fresh or not suite.rules.cost_limits)
        if planned and (is_whole_pair or not suite.rules.in_pairs or not suite.rules.compared):
            beyond_the_plan = Slot(task, round=-1)
            slot = next((slot for slot in suite.slots if slot.task == task), beyond_the_plan)
        draw = Draw(task, tuple(arms), slot, suite=index)
        self.start(draw)
        return draw

    def record(self, draw: Draw, attempts: Attempts) -> None:
        """Counts draws in launch order. Failures often finish first, so the finishing order is biased."""
        self._finished[draw.number] = draw, attempts
        while self._counted in self._finished:
            self._count(*self._finished.pop(self._counted))
            self._counted += 1

    def close(self) -> None:
        for suite in self.suites:
            suite.close()

    def _count(self, draw: Draw, attempts: Attempts) -> None:
        suite = self.suites[draw.suite]
        pot = suite.losses.pot.purse
        was_convinced = pot.convinced
        suite.count(draw, attempts)
        self._attempts_under_way -= len(draw.arms)
        self._changed.add(draw.suite)
        if suite.gains or pot.convinced != was_convinced:  # a shared purse may have decided another suite
            self._changed.update(range(len(self.suites)))

    def _delta_at_risk(self, attempts_left: float) -> Draw | None:
        """A base for a task that has none, if all that is left is needed to give each task one."""
        if attempts_left > self._tasks:
            return None
        lacking = [
            (index, task)
            for index, suite in enumerate(self.suites)
            for task, log in suite.started.items()
            if suite.rules.compared and log.heads and not (log.bases or log.given_up or suite.rules.in_pairs)
        ]
        if not lacking or attempts_left > len(lacking):
            return None
        index, task = lacking[0]
        draw = base_alone(self.suites[index], task)
        draw.suite = index
        return draw

    def _slot_to_go_first(self, chosen: Draw, attempts_left: float) -> Draw | None:
        """The `k` pairs that a user asked for give way to a suspect only where that can decide the run."""
        suite = self.suites[chosen.suite]
        if not (suite.rules.in_pairs and suite.slots):
            return None
        planned = sum(len(each.slots) * (2 + len(each.rules.controls)) for each in self.suites)
        is_a_loss = suite.losses.tasks[chosen.task].head_fails_more
        is_out_of_reach = is_a_loss and attempts_left < 2 * suite.losses.losses_to_convict(chosen.task)
        if attempts_left < planned + KEPT_FOR_SUSPECTS and not is_out_of_reach:
            return None
        draw = fill_slot(suite, suite.slots[0].task)
        draw.suite = chosen.suite
        return draw

    def _precedence(self, index: int) -> tuple[float, int, int]:
        """Equally urgent suites take turns."""
        return self._wishes[index].urgency, -self.suites[index].launched, -index
