"""Makes the one call that drafts a skill's evals, after saying what it will cost."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.faults import Ungraded
from caliper_ci.grading.verdicts import NoVerdict
from caliper_ci.measure.drafting.question import REPLY_SCHEMA, Unusable, question_for, read_draft
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import Engine, Skill, Usage
from caliper_ci.proxy.estimates import tokens_in_text
from caliper_ci.proxy.meter import Meter, sum_of_known
from caliper_ci.proxy.prices import price_of
from caliper_ci.proxy.token_counts import Item
from caliper_ci.report import drafts as messages
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.session import Session, open_session
from caliper_ci.sandbox.base import BoxBroken
from caliper_ci.specs.drafts import Draft

USUAL_REPLY_TOKENS = 2000


class Drafter:
    def __init__(self, session: Session, world: OutsideWorld, *, rehearse: bool) -> None:
        self._session, self._world, self._rehearse = session, world, rehearse
        self._stated_dollars: float | None = None

    @property
    def dollars(self) -> float | None:
        """What its calls have cost, also those that gave no draft."""
        return self._session.meter.dollars or self._stated_dollars

    @property
    def tokens(self) -> int:
        return self._session.meter.tokens

    def draft(self, skill: Skill, dollars_left: float) -> Draft:
        """Raises CannotMeasure if the call would pass the budget, fails, or gets a reply of no use."""
        session, question = self._session, question_for(skill)
        usage = Usage(tokens_in_text(len(question.encode())), USUAL_REPLY_TOKENS)
        model, price = self._model_and_price(usage)
        if price is not None and price > dollars_left:
            raise CannotMeasure(messages.too_dear(skill.name, price))
        self._world.progress.say(messages.cost(skill.name, model, usage, price, rehearse=self._rehearse))
        judge = Judge(session, directly=True, seconds=session.timeout)
        try:
            reply = judge(question, REPLY_SCHEMA)
        except Ungraded as error:
            raise CannotMeasure(messages.no_reply(skill.name, error.fault.detail)) from None
        except (NoVerdict, BoxBroken) as error:
            raise CannotMeasure(messages.no_reply(skill.name, str(error))) from None
        finally:
            self._stated_dollars = sum_of_known(self._stated_dollars, judge.cost)
        try:
            return read_draft(reply, skill, session.redact(judge.model or model))
        except Unusable as error:
            raise CannotMeasure(messages.unusable(skill.name, str(error), reply)) from None

    def _model_and_price(self, usage: Usage) -> tuple[str, float | None]:
        session = self._session
        model = (session.direct_judge and session.direct_judge.model) or session.judge.model
        proxy = next(iter(session.proxies.values()), None)  # the session serves the judge alone
        if self._rehearse or not (model and proxy):
            return str(session.judge), None
        return model, price_of(Item(usage), model, {}, proxy.upstream)


@contextlib.contextmanager
def open_drafter(
    config: Config, judge: Engine, hidden: Sequence[Path], world: OutsideWorld, *, rehearse: bool
) -> Iterator[Drafter]:
    """Only the judge runs, in an empty box, so no code of any skill does."""
    with (
        open_session(
            config,
            [],
            judge,
            hidden=hidden,
            environ=world.environ,
            stopping=world.cancellation.stopping,
            say=world.progress.say,
            meter=Meter(config.max_cost),
        ) as session,
        world.cancellation.deferred(),
    ):
        yield Drafter(session, world, rehearse=rehearse)
