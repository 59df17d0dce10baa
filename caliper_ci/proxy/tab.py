"""Charges each call of one agent run, once, to that run and to the meter."""

import threading
from dataclasses import dataclass, field

from caliper_ci.proxy.meter import Charges, Meter
from caliper_ci.proxy.prices import price_of
from caliper_ci.proxy.token_counts import TokenCounter
from caliper_ci.proxy.upstream import Upstream

UNNAMED = "a model with no name"


@dataclass(eq=False)
class UnpaidCall:
    requested_model: str
    estimated_input: int
    counter: TokenCounter = field(default_factory=TokenCounter)
    """Empty until a reply begins."""


class Tab:
    """Only the first `charge` or `waive` of a call has any effect."""

    def __init__(self, meter: Meter, upstream: Upstream, served_models: dict[str, str]) -> None:
        """`served_models` is shared with other tabs: for each model asked for, the last one that answered."""
        self.total = Charges()
        self._meter, self._upstream, self._served_models = meter, upstream, served_models
        self._lock = threading.RLock()
        self._unpaid: set[UnpaidCall] = set()
        self._is_closed = False

    def admit(self, call: UnpaidCall) -> bool:
        """Returns False if the agent's run has ended, so that nothing would count the call."""
        with self._lock:
            if not self._is_closed:
                self._unpaid.add(call)
            return not self._is_closed

    def waive(self, call: UnpaidCall) -> None:
        """Drops a call that the provider refused, or never got."""
        with self._lock:
            self._unpaid.discard(call)

    def charge(self, call: UnpaidCall) -> None:
        with self._lock:
            if call in self._unpaid:
                self._unpaid.remove(call)
                charges = self._charges_for(call)
                self.total += charges
                self._meter.add(charges)

    def close(self) -> None:
        """Charges the calls that are still open, as a provider does. After this, `total` is final."""
        with self._lock:
            self._is_closed = True
            for call in list(self._unpaid):
                self.charge(call)

    def _charges_for(self, call: UnpaidCall) -> Charges:
        counter, answered_by = call.counter, self._model_of(call)
        charges = Charges(1, int(counter.states_a_count), estimated_calls=int(not counter.is_exact))
        includes_cache = self._upstream.provider.input_includes_cache
        for item in counter.items(call.estimated_input, input_includes_cache=includes_cache):
            model = item.model or answered_by
            dollars = price_of(item, model, counter.tier, self._upstream)
            unpriced = (model,) if dollars is None and item.usage.total else ()
            charges += Charges(usage=item.usage, dollars=dollars, unpriced_models=unpriced)
        return charges

    def _model_of(self, call: UnpaidCall) -> str:
        if call.counter.model:
            self._served_models[call.requested_model] = call.counter.model
            return call.counter.model
        # A local server that is asked for Claude must not cost Claude's price when a call is cut early.
        return self._served_models.get(call.requested_model) or call.requested_model or UNNAMED
