"""`/caliper` comments. This event has the key and a write token, so it answers only to writers."""

import re
from dataclasses import dataclass, replace
from typing import Any

from caliper_ci.bot.bot import Bot, Target
from caliper_ci.bot.command_line import HELP, parse_command
from caliper_ci.bot.commits import Commits
from caliper_ci.bot.holds import wait_for_a_maintainer
from caliper_ci.bot.state import Accept, Rerun
from caliper_ci.bot.thread import Thread
from caliper_ci.github.comments import react, upsert_comment
from caliper_ci.github.pulls import PullRequest, get_pull, may_write
from caliper_ci.jobs.job import Job, RerunOf
from caliper_ci.prepare.request import OneSkill, SkillInPullRequest
from caliper_ci.report.comment import render_comment
from caliper_ci.report.escape import code, prose
from caliper_ci.results.result import Result, Verdict


def on_comment(bot: Bot, event: dict[str, Any]) -> Result | None:
    comment, api = event["comment"], bot.step.api
    command = parse_command(comment.get("body") or "")
    if command is None or event.get("action") != "created" or "pull_request" not in event["issue"]:
        return None
    number, login = int(event["issue"]["number"]), comment["user"]["login"]
    if not may_write(api, login):
        return None
    with bot.tolerating("The command was not acknowledged."):
        react(api, number, comment["id"], "eyes")
    asked = _Asked(bot, get_pull(api, number), bot.thread(number), comment["id"], login)
    actions = {"run": asked.run, "rerun": asked.rerun, "lift": asked.lift, "accept": asked.accept}
    if command.name not in actions:
        asked.reply(HELP if command.name == "help" else f"There is no command {code(command.name)}. {HELP}")
    elif not asked.pull.is_open:
        asked.reply("This pull request is closed, so nothing was done.")
    else:
        return actions[command.name](command.argument)
    return None


@dataclass(frozen=True)
class _Asked:
    """A writer's command on a pull request. Each public method carries out the command of its name."""

    bot: Bot
    pull: PullRequest
    thread: Thread
    comment_id: int
    login: str

    def reply(self, text: str) -> None:
        marker = f"<!-- {self.bot.step.name} reply {self.comment_id} -->"
        with self.bot.tolerating("The reply was not posted."):
            upsert_comment(self.bot.step.api, self.pull.number, marker, lambda current: f"{marker}\n{text}")

    def run(self, commit: str) -> Result | None:
        # An author can make two commits that share a short prefix, and show the harmless one.
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit := commit.lower()):
            self.reply(
                f"Name the whole SHA of the commit that you have read. The newest is {self.pull.head}."
            )
            return None
        is_newest = commit == self.pull.head
        target = Target(
            commit, self.thread, posts=is_newest, approves=True, note=f"Run at the request of {self.login}."
        )
        result = self.bot.evaluate(target, lambda commits: self._job(commits, commit, from_a_stranger=True))
        if not is_newest and result.verdict is not Verdict.CANCELLED:
            self.reply(
                render_comment(result, f"For {commit}, which is not the newest commit:\n", size=60_000)
            )
        return result

    def rerun(self, skill: str) -> Result | None:
        pull, state = self.pull, self.thread.state
        if self._refuses_unread_commit():
            return None
        known = sorted({suite.skill for suite in state.result.suites}) if state.result else []
        if skill and known and skill not in known:
            self.reply(f"This pull request runs no skill {code(skill)}. It runs {prose(', '.join(known))}.")
            return None

        def job(commits: Commits) -> Job:
            made = self._job(commits, pull.head, from_a_stranger=pull.from_outside)
            return replace(made, fresh=True, rerun=RerunOf(skill or None))

        note = f"{self.login} asked for fresh attempts{f' on {skill}' if skill else ''}."
        rerun = Rerun(comment=self.comment_id, skill=skill or None)
        return self.bot.evaluate(Target(pull.head, self.thread, rerun=rerun, note=note), job)

    def lift(self, skill: str) -> Result | None:
        pull, step = self.pull, self.bot.step
        if step.input("shard") or step.input("merge"):  # the job that plans has answered
            return None
        if self._refuses_unread_commit():
            return None

        def job(commits: Commits) -> Job:
            source = OneSkill(SkillInPullRequest(commits.of_pull(pull, pull.head), skill or None))
            request = step.job(source, from_a_stranger=pull.from_outside).request
            return Job(replace(request, cache=None))

        # With no commit and no thread to report to, the check and its comment stay as they are.
        result = self.bot.evaluate(Target(), job)
        if result.verdict is not Verdict.CANCELLED:
            self.reply(render_comment(result, "", size=60_000))
        return result

    def accept(self, reason: str) -> Result | None:
        pull, state = self.pull, self.thread.state
        if not reason:
            self.reply("Say why, as in `/caliper accept the shorter answer is intended`.")
        elif state.head != pull.head or not state.keys:
            self.reply("There is no report on the newest commit's skills yet, so there is nothing to accept.")
        elif self.thread.changed_since(self.comment_id):
            self.reply("The report changed after you wrote that. Read it again, then repeat the command.")
        else:
            target = Target(pull.head, self.thread, accept=Accept(comment=self.comment_id, keys=state.keys))
            # The base may have moved and brought other suites in. Accepting never starts a run.
            hold = wait_for_a_maintainer(pull, "They came in after the report that was accepted.")
            return self.bot.evaluate(
                target, lambda commits: replace(self._job(commits, pull.head), hold=hold)
            )
        return None

    def _refuses_unread_commit(self) -> bool:
        pull, state = self.pull, self.thread.state
        unread = pull.from_outside and not (state.approved and state.head == pull.head)
        if unread:
            self.reply(f"Nobody has run this commit yet. Read it, then comment `/caliper run {pull.head}`.")
        return unread

    def _job(self, commits: Commits, commit: str, *, from_a_stranger: bool = False) -> Job:
        job = self.bot.step.job(commits.of_pull(self.pull, commit), from_a_stranger=from_a_stranger)
        return replace(job, writes_cache=False)  # what this event saves, every pull request can read
