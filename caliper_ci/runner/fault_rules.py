"""Decides whether an agent's run met a fault, from what the key proxy saw and the CLI reported.

A run with no fault is graded, or counts as the skill's timeout. `gate/pair_outcomes.py` may still count
some faults against the skill, if the other arm of the pair did not meet one.
"""

import re

from caliper_ci.faults import Fault, FaultKind, Mishap
from caliper_ci.model import Role, Transcript
from caliper_ci.proxy.calls import Calls
from caliper_ci.proxy.replies import Failure, Trouble
from caliper_ci.proxy.server import OVER_BUDGET
from caliper_ci.proxy.upstream import Upstream

STALL_SECONDS = 90
"""A timeout is the provider's if it kept the agent waiting this long, or for a quarter of the time."""
SPENDING_CAP = re.compile(
    r"credit balance|(?<!not your )usage limit|spend(ing)? (limit|cap)|insufficient.quota", re.I
)
PLAN_LIMIT = re.compile(r"\bhit your (?!.{0,30}(rate|spend))[\w. -]{0,30}limit", re.I)
"""As in "You've hit your weekly limit"."""
RATE_LIMIT = re.compile(r"rate.?limit|too many requests|overloaded|slow.down", re.I)
TRY_AGAIN = re.compile(r"rate.limit|try again|retry", re.I)
OVERFLOW = re.compile(
    r"(prompt|input) is too long|context.(window|length|size|limit)|output token max|too large"
    r"|maximum number of tokens",
    re.I,
)
FILTERED = re.compile(r"content.(filter|policy|management policy)|invalid_prompt|usage polic", re.I)
UNKNOWN_MODEL = re.compile(
    r"model.not.found|\bmodel\b.{0,200}\b(does not exist|not found)|^model: |model identifier is invalid",
    re.I,
)
UNSUPPORTED = re.compile(r"does not support|requires --jinja", re.I)
TEMPORARY_STATUSES = (408, 409, 424, 425, 499)
KINDS = {
    Mishap.ABORT: FaultKind.ABORT,
    Mishap.CRASH: FaultKind.CLI,
    Mishap.REFUSAL: FaultKind.REFUSAL,
    Mishap.MODEL_SWITCH: FaultKind.PROVIDER,
    Mishap.MISSING_PROGRAM: FaultKind.SANDBOX,
    Mishap.PLAN_USED_UP: FaultKind.PLAN_LIMIT,
}


def find_fault(
    transcript: Transcript, calls: Calls, upstream: Upstream | None, timeout: float | None, *, cut_short: bool
) -> Fault | None:
    """Returns the failure outside the skill that spoiled an agent's run, if there was one.

    `timeout` is given if the run reached it. `cut_short` says that we ended it, having seen enough.
    """
    if calls.over_budget:
        return Fault(FaultKind.BUDGET, OVER_BUDGET)
    # CLIs retry in silence, exit with 0 on an error, and carry on without a subagent that met one.
    was_left_failed = (calls.ended_in_failure and not cut_short) or transcript.subagent_failed
    if calls.latest_failure and upstream and was_left_failed:
        return _providers_fault(calls.latest_failure, calls, upstream)
    if error := transcript.error:
        if error.mishap is Mishap.API_ERROR:
            return Fault(kind_of_error(error.status, error.message), error.message)
        return Fault(KINDS[error.mishap], error.message)
    if timeout is not None:
        lost = seconds_waited(transcript, calls) + calls.silence
        if lost > min(timeout / 4, STALL_SECONDS):
            return Fault(FaultKind.PROVIDER, f"The provider sent nothing of use for {lost:.0f} s.")
    elif _no_model_answered(transcript, calls):
        kind = _kind_of_limit(transcript.answer) or FaultKind.PROVIDER
        return Fault(kind, f"No model answered. The CLI said: {transcript.answer or 'nothing'}")
    return None


def seconds_waited(transcript: Transcript, calls: Calls) -> float:
    """Returns the time lost to the provider's failures, which does not count against the skill."""
    return max(calls.waited, transcript.retry_seconds)


def _no_model_answered(transcript: Transcript, calls: Calls) -> bool:
    """Whether no tokens were used, and no call or tool use shows that the server only omits its counts."""
    if not transcript.used_no_tokens or calls.answered > calls.answered_without_tokens:
        return False
    return not any(turn.role is Role.TOOL_USE for turn in transcript.turns)


def kind_of_error(status: int | None, message: str) -> FaultKind:
    """Classifies a provider's error. Providers share statuses between causes, so its words count too."""
    # A plain rate limit may point to the billing page too.
    about_billing = "billing" in message.lower() and not TRY_AGAIN.search(message)
    if limit := _kind_of_limit(message):
        return limit
    if about_billing or status == 402:
        return FaultKind.SPENDING_CAP
    if status in (401, 403):
        return FaultKind.KEY
    if status in (429, 503, 529) or RATE_LIMIT.search(message):
        return FaultKind.THROTTLED
    if status == 404 or UNKNOWN_MODEL.search(message):
        return FaultKind.MODEL
    if status == 413 or OVERFLOW.search(message):
        return FaultKind.OVERFLOW
    if FILTERED.search(message):
        return FaultKind.REFUSAL
    return FaultKind.PROVIDER


def _kind_of_limit(message: str) -> FaultKind | None:
    if SPENDING_CAP.search(message):
        return FaultKind.SPENDING_CAP
    return FaultKind.PLAN_LIMIT if PLAN_LIMIT.search(message) else None


def _providers_fault(failure: Failure, calls: Calls, upstream: Upstream) -> Fault:
    if failure.trouble is Trouble.PLAN_USED_UP:
        return Fault(FaultKind.PLAN_LIMIT, failure.message)
    said = f"{failure.status}: {failure.message}" if failure.status else failure.message
    with_address = f"{upstream.address}: {said}"
    if not calls.server_has_answered and (fix := _fix_for_address(failure, upstream)):
        return Fault(FaultKind.ADDRESS, with_address, fix)
    kind = kind_of_error(failure.status, f"{failure.message} {failure.code}")
    wait = failure.seconds_to_wait
    if kind is FaultKind.THROTTLED or (kind is FaultKind.PROVIDER and wait):
        if wait and failure.is_too_long_a_wait:
            return Fault(FaultKind.REQUEST, with_address, f"Run again in {wait / 60:.0f} min.")
        return Fault(FaultKind.THROTTLED, said, retry_after=wait)
    refused_for_good = not failure.is_retried and failure.status not in TEMPORARY_STATUSES
    if kind is FaultKind.PROVIDER and not calls.answered and (refused_for_good or UNSUPPORTED.search(said)):
        fix = "Choose a model and a server that take this agent's calls, tools included, or another agent."
        return Fault(FaultKind.REQUEST, with_address, fix)
    if kind is FaultKind.KEY:
        return Fault(kind, with_address, upstream.provider.fix_for_key)
    if kind.is_lasting or kind is FaultKind.OVERFLOW:
        return Fault(kind, with_address)
    return Fault(kind, said)


def _fix_for_address(failure: Failure, upstream: Upstream) -> str | None:
    """Returns what to do if the failure shows that the base URL is wrong, and otherwise None."""
    variable = upstream.provider.url_variable
    if failure.trouble is Trouble.UNREACHABLE:
        return f"Start the server, or correct {variable}. In the action, localhost is its own container."
    if failure.trouble is Trouble.TLS:
        return f"If the server has no TLS, start {variable} with http://. Else name its CA in SSL_CERT_FILE."
    no_such_route = failure.status in (404, 405) and not UNKNOWN_MODEL.search(failure.message)
    is_no_api = failure.trouble is Trouble.NO_API and (no_such_route or (failure.status or 200) < 400)
    if (no_such_route or is_no_api) and (likely := upstream.likely_address) != upstream.address:
        return f"Set {variable} to {likely}{', with its query' if '?' in upstream.url else ''}."
    if is_no_api:
        return f"Set {variable} to the address of the provider's API."
    return None
