"""Gets a draft for each of a change's untested skills, from the cache or from the model."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from caliper_ci.changes.fingerprint import digest
from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.gate.budget import USUAL_DOLLARS_AN_ATTEMPT, Budget
from caliper_ci.gate.choosing import LOOKS
from caliper_ci.measure.conditions import judge_key
from caliper_ci.measure.drafting.drafter import Drafter, open_drafter
from caliper_ci.measure.drafting.question import TASKS, question_for
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import Skill
from caliper_ci.report import drafts as messages
from caliper_ci.specs.drafts import Draft
from caliper_ci.stages import Plan
from caliper_ci.store.cache import DRAFTS, Cache, StoredDraft


class Drafted(NamedTuple):
    drafts: list[tuple[ReviewedSkill, Draft]]
    notes: list[str]
    dollars: float | None
    tokens: int
    seconds: float
    budget_left: Budget


def draft_all(
    skills: Sequence[ReviewedSkill],
    plan: Plan,
    budget: Budget,
    cache: Cache | None,
    hidden: Sequence[Path],
    world: OutsideWorld,
) -> Drafted:
    """The first skill that gets no draft ends the drafting: the next could fail alike, at a price."""
    drafts: list[tuple[ReviewedSkill, Draft]] = []
    notes = []
    with contextlib.ExitStack() as stack:
        opening = partial(open_drafter, plan.config, plan.judge, hidden, world, rehearse=plan.rehearse)
        source = _Source(plan, budget, cache, world.environ, lambda: stack.enter_context(opening()))
        try:
            for skill in skills:
                assert skill.original
                if not source.can_afford_to_run(len(drafts)):
                    raise CannotMeasure(Problem(messages.NO_BUDGET))
                drafts.append((skill, source.draft_of(skill.original)))
        except (CannotMeasure, BadInput, OSError) as error:
            names = [skill.change.after.name for skill in skills[len(drafts) :]]
            notes.append(messages.not_drafted(names, str(error)))
    dollars, tokens = (source.drafter.dollars, source.drafter.tokens) if source.drafter else (None, 0)
    return Drafted(drafts, notes, dollars, tokens, source.seconds, source.budget_left)


class _Source:
    """Opens a sandbox only if the cache lacks a draft."""

    def __init__(
        self,
        plan: Plan,
        budget: Budget,
        cache: Cache | None,
        environ: Mapping[str, str],
        open_drafter: Callable[[], Drafter],
    ) -> None:
        self._plan, self._budget, self._cache, self._environ = plan, budget, cache, environ
        self._open_drafter = open_drafter
        self._started = time.monotonic()
        self._cached_dollars = 0.0
        self.drafter: Drafter | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def _counted_dollars(self) -> float:
        """With what cached drafts once cost, so that running a comparison again has just as much left."""
        paid = self.drafter.dollars if self.drafter else None
        return self._cached_dollars + (paid or 0)

    @property
    def budget_left(self) -> Budget:
        return self._budget.less(dollars=self._counted_dollars, seconds=self.seconds)

    def can_afford_to_run(self, earlier_drafts: int) -> bool:
        """Whether one more draft would get any attempt. If not, it would be paid for in vain."""
        left = self.budget_left
        promised = earlier_drafts * TASKS * LOOKS * len(self._plan.engines)
        price = USUAL_DOLLARS_AN_ATTEMPT if self._counted_dollars else 0
        return left.attempts >= promised + LOOKS and left.dollars > promised * price and left.seconds > 0

    def draft_of(self, skill: Skill) -> Draft:
        cache = self._cache
        key = digest(question_for(skill), judge_key(self._plan, self._environ)) if cache else ""
        if cache and (stored := cache.read(DRAFTS, key, StoredDraft)):
            self._cached_dollars += stored.dollars
            return stored.draft
        self.drafter = self.drafter or self._open_drafter()
        before = self._counted_dollars
        draft = self.drafter.draft(skill, self.budget_left.dollars)
        if cache:
            cache.write(DRAFTS, key, StoredDraft(draft, self._counted_dollars - before))
        return draft
