"""Reads the workflow's event, and chooses what to evaluate for it and where to report."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from caliper_ci.bot.bot import STATUS_STATES, Bot, Target
from caliper_ci.bot.commands import on_comment, run_command
from caliper_ci.bot.edits import is_text_edit, repeat_verdict
from caliper_ci.bot.step import Checkout, Step
from caliper_ci.errors import BadInput, CannotMeasure, ExpectedError, Problem
from caliper_ci.github.client import GitHubError
from caliper_ci.github.pulls import DEPENDABOT, PullRequest, open_pulls_at, read_pull
from caliper_ci.jobs.job import Job
from caliper_ci.results.result import Result, Verdict
from caliper_ci.runner.access import has_any_credential
from caliper_ci.verdict.exit_code import Hold
from caliper_ci.verdict.without_a_plan import error_result

Event = dict[str, Any]
REQUIRED_KEY = {"issue_comment": "comment", "push": "after"}
REQUIRED_KEY |= {name: name for name in ("pull_request", "merge_group", "workflow_run")}
NO_KEY_FOR_FORKS = "Pull requests from forks get no model key."
NO_KEY_FOR_DEPENDABOT = "Dependabot's runs get a model key only from a Dependabot secret."
SHARDS_HAVE_A_KEY = "CALIPER_CI_SHARDS_HAVE_A_KEY"
"""Tells the jobs that plan and merge a sharded run, which are given no key themselves."""
NEEDS_THE_BOT = "Commands need the workflows that `caliper-ci init --bot` writes."


def handle_event(bot: Bot) -> Result | None:
    """Returns None if the event asks for no run."""
    try:
        name, event = _read_event(bot.step)
        if name not in HANDLERS:
            cause = f"This action does not run on '{name}' events."
            raise BadInput(Problem(cause, f"Use one of: {', '.join(HANDLERS)}."))
        return HANDLERS[name](bot, event)
    except GitHubError as error:
        return bot.report(Target(), error_result(CannotMeasure(Problem(str(error)))))
    except ExpectedError as error:
        return bot.report(Target(), error_result(error))


def _read_event(step: Step) -> tuple[str, Event]:
    step.switch("status")  # a mistake in it would leave the required check unset
    name = step.environ.get("GITHUB_EVENT_NAME", "")
    if not name:
        fix = "Locally, use `caliper-ci diff --base REF`."
        raise BadInput(Problem("`action` runs in a GitHub workflow.", fix))
    try:
        event = json.loads(Path(step.environ["GITHUB_EVENT_PATH"]).read_bytes())
    except (OSError, ValueError, KeyError):
        event = None
    if not isinstance(event, dict) or (name in REQUIRED_KEY and REQUIRED_KEY[name] not in event):
        raise BadInput(Problem(f"GITHUB_EVENT_PATH holds no {name} event.", "Run this from a workflow."))
    return name, event


def _on_pull_request(bot: Bot, event: Event) -> Result:
    pull = read_pull(event["pull_request"])
    # Dependabot's runs get secrets of their own, whoever opened the pull request.
    outside = pull.from_fork or bot.step.environ.get("GITHUB_ACTOR", pull.author) == DEPENDABOT
    has_key = has_any_credential(bot.step.environ) or bot.step.environ.get(SHARDS_HAVE_A_KEY) == "true"
    lacks_a_key = outside and not has_key and not bot.step.switch("rehearse")

    def make_job(checkout: Checkout) -> Job:
        # A fork's code may run here, since a private repository can choose to send its secrets to forks.
        from_a_stranger = pull.from_fork and not bot.step.switch("rehearse")
        job = bot.step.job_for_pull(pull, checkout.of_pull(pull, pull.head), from_a_stranger=from_a_stranger)
        return replace(job, hold=_hold_for(bot.step, pull, lacks_a_key=lacks_a_key))

    if is_text_edit(bot.step, event):
        return repeat_verdict(bot, pull, make_job, lacks_a_key=lacks_a_key)
    thread = bot.thread(pull.number, pull.base_branch)
    approved = outside and has_key and not pull.from_fork  # by whoever gave Dependabot the key
    return bot.evaluate(Target(pull.head, thread, read_only=outside, approved=approved), make_job)


def _why_no_key(pull: PullRequest) -> str:
    return NO_KEY_FOR_FORKS if pull.from_fork else NO_KEY_FOR_DEPENDABOT


def _hold_for(step: Step, pull: PullRequest, *, lacks_a_key: bool) -> Hold | None:
    if lacks_a_key:
        why = _why_no_key(pull) if step.sets_status else f"{_why_no_key(pull)} {NEEDS_THE_BOT}"
        return Hold(why, blocks=not step.sets_status, command=run_command(pull))
    if (label := step.input("hold-label")) in pull.labels:
        return Hold(f"They run once the label '{label}' is removed.", blocks=not step.sets_status)
    if step.switch("hold-drafts") and pull.draft:
        return Hold("They run once the pull request is ready for review.")
    return None


def _on_merge_group(bot: Bot, event: Event) -> Result:
    group = event["merge_group"]
    # Only the queue's branch names the pull request, whose acceptances must hold here too.
    number = re.search(r"/pr-(\d+)-[0-9a-f]+$", group.get("head_ref", ""))
    base, head = group["base_sha"], group["head_sha"]
    target = Target(head, bot.thread(int(number[1])) if number else None, posts_comment=False)
    return bot.evaluate(target, lambda checkout: bot.step.job(checkout.between(base, head)))


def _on_push(bot: Bot, event: Event) -> Result | None:
    if event.get("deleted"):
        return None

    def make_job(checkout: Checkout) -> Job:
        base, head = event["before"], checkout.fetched(event["after"])
        if not base.strip("0"):  # the branch is new
            base = next(iter(checkout.repo.parents(head)), None)
        return bot.step.job(replace(checkout.between(base, head), head_only=True))

    return bot.evaluate(Target(event["after"], head_only=True), make_job)


def _on_schedule_or_dispatch(bot: Bot, event: Event) -> Result:
    """Runs every suite with fresh attempts, since cached ones would hide a change in the model."""
    target = Target(bot.step.environ.get("GITHUB_SHA"), head_only=True)
    return bot.evaluate(target, lambda repo: replace(bot.step.job(repo.between(None, "HEAD")), fresh=True))


def _on_workflow_run(bot: Bot, event: Event) -> Result | None:
    """Reports for a pull request whose own run could not write. That run's artifacts are not trusted."""
    run = event["workflow_run"]
    if run["event"] != "pull_request" or not run.get("head_repository"):
        return None
    by_dependabot = (run.get("actor") or {}).get("login") == DEPENDABOT
    pulls = open_pulls_at(bot.step.api, run["head_sha"], run["head_repository"]["full_name"])
    results = [_report_for(bot, pull) for pull in pulls if pull.from_fork or by_dependabot]
    return next(filter(None, reversed(results)), None)


def _report_for(bot: Bot, pull: PullRequest) -> Result | None:
    """Returns None where a run that had a key has reported: Dependabot's own, or a command's."""
    thread = bot.thread(pull.number, pull.base_branch)
    state = thread.state
    acceptance_may_have_lapsed = pull.from_fork and state.verdict is Verdict.ACCEPTED
    if state.is_about(pull) and state.approved and not acceptance_may_have_lapsed:
        if state.verdict in STATUS_STATES:
            bot.blocked_commits.add(pull.head)
        return None
    target, hold = Target(pull.head, thread), Hold(_why_no_key(pull), command=run_command(pull))

    def make_job(checkout: Checkout) -> Job:
        job = bot.step.job_for_pull(pull, checkout.of_pull(pull, pull.head), from_a_stranger=pull.from_fork)
        return replace(job, hold=hold)

    return bot.evaluate(target, make_job)


HANDLERS: dict[str, Callable[[Bot, Event], Result | None]] = {
    "pull_request": _on_pull_request,
    "merge_group": _on_merge_group,
    "push": _on_push,
    "schedule": _on_schedule_or_dispatch,
    "workflow_dispatch": _on_schedule_or_dispatch,
    "issue_comment": on_comment,
    "workflow_run": _on_workflow_run,
}
