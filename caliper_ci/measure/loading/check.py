"""Opens a sandbox with no network and a scripted model, and loads each changed skill in it."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from caliper_ci.agents.registry import TESTED
from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.config import Config
from caliper_ci.errors import BadInput, Cancelled, CannotMeasure
from caliper_ci.measure.loading.compare_loads import LoadComparison
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import Engine
from caliper_ci.rehearsal.only_loading import LoadingServer
from caliper_ci.report.numbers import plural
from caliper_ci.results.changed_skills import Load, LoadState
from caliper_ci.runner.access import service_of
from caliper_ci.runner.session import open_session
from caliper_ci.stages import Plan

MOST_MINUTES = 5
"""For each agent. After that, no further skill is started."""


def check_loading(
    plan: Plan, skills: Sequence[ReviewedSkill], hidden: Sequence[Path], world: OutsideWorld
) -> list[tuple[Load, ...]]:
    """For each skill, its load in each agent. Whatever keeps the check from running fails nothing."""
    engines = {engine.backend: engine for engine in reversed(plan.engines)}
    by_agent = []
    for engine in reversed(engines.values()):
        try:
            by_agent.append(_load_all(plan, engine, skills, hidden, world))
        except (CannotMeasure, BadInput, OSError) as error:
            by_agent.append([_unchecked(engine, str(error))] * len(skills))
    return list(zip(*by_agent, strict=True))


def _load_all(
    plan: Plan, engine: Engine, skills: Sequence[ReviewedSkill], hidden: Sequence[Path], world: OutsideWorld
) -> list[Load]:
    if all(engine.backend != agent.NAME for agent in TESTED) or not service_of(engine, (), {}):
        return [_unchecked(engine, "The scripted model cannot drive this agent.")] * len(skills)
    with (
        LoadingServer() as server,
        open_session(
            _closed_off(plan),
            [engine],
            engine,
            hidden=[*plan.origin.checkouts, *hidden],
            environ=server.environment(world.environ),
            stopping=world.cancellation.stopping,
            say=world.progress.say,
        ) as session,
        world.cancellation.deferred(),
        ThreadPoolExecutor(plan.config.workers) as pool,
    ):
        world.progress.say(f"Loading {plural(len(skills), 'skill')} in {engine.backend}, which is free.")
        deadline = time.monotonic() + MOST_MINUTES * 60

        def load(skill: ReviewedSkill) -> Load:
            if world.cancellation.requested:
                raise Cancelled
            if time.monotonic() > deadline:
                return _unchecked(engine, f"The check stops after {MOST_MINUTES} minutes.")
            return LoadComparison(session, engine, skill).result()

        return list(pool.map(load, skills))


def _closed_off(plan: Plan) -> Config:
    """A box with no network and no secret. Any sandbox that can give that will do, also for a fork."""
    settings: dict[str, object] = {"network": "none", "network_allow": [], "pass_env": []}
    if plan.from_a_stranger:
        settings |= {"sandbox": "auto", "allow_unisolated": False}
    return plan.config.model_copy(update=settings)


def _unchecked(engine: Engine, why: str) -> Load:
    return Load(agent=engine.backend, state=LoadState.UNCHECKED, error=why)
