"""Gets a draft for each of a change's untested skills, from the cache or from the model."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from caliper_ci.changes.fingerprint import digest
from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.errors import BadInput, CannotMeasure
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


@dataclass
class Drafted:
    drafts: list[tuple[ReviewedSkill, Draft]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dollars: float | None = None
    tokens: int = 0
    seconds: float = 0.0
    counted_dollars: float = 0.0
    """With what cached drafts once cost, so that running a comparison again has just as much left."""


def draft_all(
    skills: Sequence[ReviewedSkill],
    plan: Plan,
    budget: Budget,
    cache: Cache | None,
    hidden: Sequence[Path],
    world: OutsideWorld,
) -> Drafted:
    """Whatever keeps a skill from getting a draft becomes a note."""
    with contextlib.ExitStack() as stack:
        source = _Source(plan, cache, hidden, world, stack)
        done, started = Drafted(), time.monotonic()
        for index, skill in enumerate(skills):
            assert skill.original
            names_left = [each.change.after.name for each in skills[index:]]
            if not _can_run_another(done, plan, budget):
                done.notes.append(messages.not_drafted(names_left, messages.NO_BUDGET))
                break
            try:
                stored = source.get(skill.original, budget.dollars - done.counted_dollars)
            except (CannotMeasure, BadInput) as error:
                # What failed for one skill is likely to fail for the next, and may be paid for again.
                done.notes.append(messages.not_drafted(names_left, str(error)))
                break
            else:
                done.drafts.append((skill, stored.draft))
            finally:
                done.counted_dollars = source.counted_dollars
            if time.monotonic() - started > budget.seconds:
                budget = Budget(attempts=0)
        if source.drafter:
            done.dollars, done.tokens = source.drafter.dollars, source.drafter.tokens
        done.seconds = time.monotonic() - started
        return done


def _can_run_another(done: Drafted, plan: Plan, budget: Budget) -> bool:
    """A draft that the budget could not look at would be paid for in vain."""
    promised = len(done.drafts) * TASKS * LOOKS * len(plan.engines)
    price = USUAL_DOLLARS_AN_ATTEMPT if done.counted_dollars else 0
    has_money = budget.dollars - done.counted_dollars > promised * price
    return has_money and budget.attempts >= promised + LOOKS and budget.seconds > 0


class _Source:
    """Opens a sandbox only if the cache lacks a draft."""

    def __init__(
        self,
        plan: Plan,
        cache: Cache | None,
        hidden: Sequence[Path],
        world: OutsideWorld,
        stack: contextlib.ExitStack,
    ) -> None:
        self._plan, self._cache, self._hidden, self._world, self._stack = plan, cache, hidden, world, stack
        self._cached_dollars = 0.0
        self.drafter: Drafter | None = None

    @property
    def counted_dollars(self) -> float:
        return self._cached_dollars + ((self.drafter and self.drafter.dollars) or 0)

    def get(self, skill: Skill, dollars_left: float) -> StoredDraft:
        plan, cache, world = self._plan, self._cache, self._world
        key = digest(question_for(skill), judge_key(plan, world.environ)) if cache else ""
        if cache and (stored := cache.read(DRAFTS, key, StoredDraft)):
            self._cached_dollars += stored.dollars
            return stored
        if self.drafter is None:
            opening = open_drafter(plan.config, plan.judge, self._hidden, world, rehearse=plan.rehearse)
            self.drafter = self._stack.enter_context(opening)
        before = self.counted_dollars
        draft = self.drafter.draft(skill, dollars_left)
        stored = StoredDraft(draft, self.counted_dollars - before)
        if cache:
            cache.write(DRAFTS, key, stored)
        return stored
