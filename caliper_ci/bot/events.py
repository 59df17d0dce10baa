"""What each event does."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from caliper_ci.bot.bot import Bot, Target
from caliper_ci.bot.commands import on_comment
from caliper_ci.bot.commits import Commits
from caliper_ci.bot.holds import hold_for, wait_for_a_maintainer
from caliper_ci.errors import BadInput, CannotMeasure, ExpectedError, Problem
from caliper_ci.github.client import GitHubError
from caliper_ci.github.pulls import DEPENDABOT, PullRequest, open_pulls_at, read_pull
from caliper_ci.jobs.job import Job
from caliper_ci.results.result import Result
from caliper_ci.verdict.without_a_plan import error_result

Event = dict[str, Any]


def handle_event(bot: Bot) -> Result | None:
    """Returns None if the event asks for no run."""
    try:
        name, event = bot.step.event()
        if name not in HANDLERS:
            cause = f"This action does not run on '{name}' events."
            raise BadInput(Problem(cause, f"Use one of: {', '.join(HANDLERS)}."))
        return HANDLERS[name](bot, event)
    except GitHubError as error:
        return bot.report(Target(), error_result(CannotMeasure(Problem(str(error)))))
    except ExpectedError as error:
        return bot.report(Target(), error_result(error))


def _on_pull_request(bot: Bot, event: Event) -> Result:
    pull = read_pull(event["pull_request"])
    # Dependabot's runs get no secrets, whoever opened the pull request.
    outside = pull.from_fork or bot.step.environ.get("GITHUB_ACTOR", pull.author) == DEPENDABOT

    def job(commits: Commits) -> Job:
        # A private repository can choose to send its secrets to forks.
        from_a_stranger = pull.from_fork and not bot.step.switch("rehearse")
        made = bot.step.job(commits.of_pull(pull, pull.head), from_a_stranger=from_a_stranger)
        return replace(made, hold=hold_for(bot.step, pull, from_outside=outside))

    return bot.evaluate(Target(pull.head, bot.thread(pull.number), read_only=outside), job)


def _on_merge_group(bot: Bot, event: Event) -> Result:
    group = event["merge_group"]
    # Only the queue's branch names the pull request, whose acceptances must hold here too.
    number = re.search(r"/pr-(\d+)-[0-9a-f]+$", group.get("head_ref", ""))
    base, head = group["base_sha"], group["head_sha"]
    target = Target(head, bot.thread(int(number[1])) if number else None, posts=False)
    return bot.evaluate(target, lambda commits: bot.step.job(commits.between(base, head)))


def _on_push(bot: Bot, event: Event) -> Result | None:
    if event.get("deleted"):
        return None

    def job(commits: Commits) -> Job:
        head = commits.have(event["after"])
        is_new_branch = not event["before"].strip("0")
        base = next(iter(commits.repo.parents(head)), None) if is_new_branch else event["before"]
        return bot.step.job(replace(commits.between(base, head), head_only=True))

    return bot.evaluate(Target(event["after"], head_only=True), job)


def _on_request_for_everything(bot: Bot, event: Event) -> Result:
    """Runs every suite with fresh attempts, since cached ones would hide the drift that this is for."""
    target = Target(bot.step.environ.get("GITHUB_SHA"), head_only=True)
    return bot.evaluate(
        target, lambda commits: replace(bot.step.job(commits.between(None, "HEAD")), fresh=True)
    )


def _on_workflow_run(bot: Bot, event: Event) -> Result | None:
    """Reports for a pull request that could not. The fork wrote that run's artifacts, so none is read."""
    run = event["workflow_run"]
    if run["event"] != "pull_request" or not run.get("head_repository"):
        return None
    by_dependabot = (run.get("actor") or {}).get("login") == DEPENDABOT
    pulls = open_pulls_at(bot.step.api, run["head_sha"], run["head_repository"]["full_name"])
    results = [_report_for(bot, pull) for pull in pulls if pull.from_fork or by_dependabot]
    return results[-1] if results else None


def _report_for(bot: Bot, pull: PullRequest) -> Result:
    def job(commits: Commits) -> Job:
        return replace(bot.step.job(commits.of_pull(pull, pull.head)), hold=wait_for_a_maintainer(pull))

    return bot.evaluate(Target(pull.head, bot.thread(pull.number)), job)


HANDLERS: dict[str, Callable[[Bot, Event], Result | None]] = {
    "pull_request": _on_pull_request,
    "merge_group": _on_merge_group,
    "push": _on_push,
    "schedule": _on_request_for_everything,
    "workflow_dispatch": _on_request_for_everything,
    "issue_comment": on_comment,
    "workflow_run": _on_workflow_run,
}
