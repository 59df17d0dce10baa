"""Which failures of GitHub's API are worth another try, and how long to wait first."""

import time
from collections.abc import Callable

import requests
from github import GithubException, RateLimitExceededException
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential_jitter

MAX_TRIES = 5
MAX_SECONDS = 120
# GitHub asks for at least a minute when a rate limit names no time.
_UNSTATED_LIMIT_SECONDS = 60
_BROKEN_TRANSPORT = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def retrying(sleep: Callable[[float], None]) -> Retrying:
    """Retries outages and rate limits, then raises the last error. A wait too long to help is not begun."""
    return Retrying(
        retry=retry_if_exception(is_transient), wait=_wait, stop=_should_stop, sleep=sleep, reraise=True
    )


def is_transient(error: BaseException) -> bool:
    if isinstance(error, GithubException):
        return error.status >= 500 or is_rate_limit(error)
    return isinstance(error, _BROKEN_TRANSPORT)


def is_rate_limit(error: GithubException) -> bool:
    if error.status == 429 or isinstance(error, RateLimitExceededException):
        return True
    headers = error.headers or {}
    return error.status == 403 and ("retry-after" in headers or headers.get("x-ratelimit-remaining") == "0")


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if not (isinstance(error, GithubException) and is_rate_limit(error)):
        return wait_exponential_jitter()(state)
    headers = error.headers or {}
    retry_after, reset = str(headers.get("retry-after")), str(headers.get("x-ratelimit-reset"))
    if retry_after.isdecimal():
        return int(retry_after)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return _UNSTATED_LIMIT_SECONDS


def _should_stop(state: RetryCallState) -> bool:
    # `idle_for` is the larger only when the sleep is a stand-in that takes no time.
    spent = max(state.seconds_since_start or 0, state.idle_for)
    return state.attempt_number >= MAX_TRIES or spent + state.upcoming_sleep > MAX_SECONDS
