"""`/caliper` comments. This event has the key and a write token, so it answers only to writers."""

import re
from dataclasses import dataclass, replace
from typing import Any

from caliper_ci.bot.bot import Bot, Target
from caliper_ci.bot.step import Checkout
from caliper_ci.bot.thread import Accept, Thread, parse_command
from caliper_ci.github.comments import react, upsert_comment
from caliper_ci.github.pulls import PullRequest, get_pull, may_write
from caliper_ci.jobs.job import Job, RerunOf
from caliper_ci.prepare.request import OneSkill, SkillInPullRequest
from caliper_ci.report.comment import render_comment
from caliper_ci.report.escape import code, prose
from caliper_ci.results.result import Result, Verdict
from caliper_ci.verdict.exit_code import Hold

HELP = """\
People with write access can start a comment with:

| Command | What it does |
|---|---|
| `/caliper run SHA` | Evaluates exactly that commit, a fork's too. Read it first, and give the whole SHA. |
| `/caliper rerun [skill]` | Measures again with fresh attempts: everything, or one skill. |
| `/caliper lift [skill]` | Replies with how the skill does against having none. It gates nothing. |
| `/caliper accept REASON` | Stops the skills from gating, until one changes or a run finds it deleted. |
| `/caliper help` | Shows this. |
"""


def run_command(pull: PullRequest) -> str:
    return f"/caliper run {pull.head}"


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
    pull = get_pull(api, number)
    commands = _Commands(bot, pull, bot.thread(number, pull.base_branch), comment["id"], login)
    actions = {"run": commands.run, "rerun": commands.rerun, "lift": commands.lift, "accept": commands.accept}
    if command.name == "help":
        commands.reply(HELP)
    elif command.name not in actions:
        commands.reply(f"There is no command {code(command.name)}. {HELP}")
    elif not pull.is_open:
        commands.reply("This pull request is closed, so nothing was done.")
    else:
        return actions[command.name](command.argument)
    return None


@dataclass(frozen=True)
class _Commands:
    """Answers one writer's comment on a pull request. Each command has a method of its name."""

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
        commit, newest = commit.lower(), self.pull.head
        # An author can make two commits that share a short prefix, and show the harmless one.
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
            self.reply(f"Name the whole SHA of the commit that you have read. The newest is {newest}.")
            return None
        note = f"Run at the request of {self.login}."
        target = Target(commit, self.thread, posts_comment=commit == newest, approved=True, notes=(note,))
        result = self._evaluate(target, commit, from_a_stranger=True)
        if commit != newest:
            self._reply_with(result, f"For {commit}, which is not the newest commit:\n")
        return result

    def rerun(self, skill: str) -> Result | None:
        pull, state = self.pull, self.thread.state
        if self._refuses_unread_commit():
            return None
        known = sorted({suite.skill for suite in state.result.suites}) if state.result else []
        if skill and known and skill not in known:
            self.reply(f"This pull request runs no skill {code(skill)}. It runs {prose(', '.join(known))}.")
            return None
        scope = f" on {skill}" if skill else ""
        note, rerun = f"{self.login} asked for fresh attempts{scope}.", RerunOf(skill or None)
        target = Target(pull.head, self.thread, rerun=rerun, rerun_comment=self.comment_id, notes=(note,))
        return self._evaluate(target, pull.head, from_a_stranger=pull.from_outside)

    def lift(self, skill: str) -> Result | None:
        pull, step = self.pull, self.bot.step
        if step.input("shard") or step.input("merge"):  # of a sharded workflow, only the planning job answers
            return None
        if self._refuses_unread_commit():
            return None

        def make_job(checkout: Checkout) -> Job:
            source = OneSkill(SkillInPullRequest(checkout.of_pull(pull, pull.head), skill or None))
            request = step.job(source, from_a_stranger=pull.from_outside).request
            return Job(replace(request, cache=None))

        # With no commit and no thread to report to, the check and its comment stay as they are.
        result = self.bot.evaluate(Target(), make_job)
        self._reply_with(result)
        return result

    def accept(self, reason: str) -> Result | None:
        pull, state = self.pull, self.thread.state
        if not reason:
            self.reply("Say why, as in `/caliper accept the shorter answer is intended`.")
        elif state.head != pull.head or self.thread.is_for_another_base or not state.keys:
            self.reply("There is no report on the newest commit's skills yet, so there is nothing to accept.")
        elif self.thread.changed_since(self.comment_id):
            self.reply("The report changed after you wrote that. Read it again, then repeat the command.")
        else:
            accept = Accept(comment=self.comment_id, keys=state.keys, base_branch=pull.base_branch)
            # The base may have moved and brought other suites in. Accepting never starts a run.
            hold = Hold("They came in after the report that was accepted.", command=run_command(pull))
            target = Target(pull.head, self.thread, accepts=(accept,))
            return self._evaluate(target, pull.head, from_a_stranger=pull.from_fork, hold=hold)
        return None

    def _refuses_unread_commit(self) -> bool:
        pull, state = self.pull, self.thread.state
        unread = pull.from_outside and not (state.approved and state.head == pull.head)
        if unread:
            self.reply(f"Nobody has run this commit yet. Read it, then comment `{run_command(pull)}`.")
        return unread

    def _evaluate(
        self, target: Target, commit: str, *, from_a_stranger: bool = False, hold: Hold | None = None
    ) -> Result:
        def make_job(checkout: Checkout) -> Job:
            commits = checkout.of_pull(self.pull, commit)
            job = self.bot.step.job_for_pull(self.pull, commits, from_a_stranger=from_a_stranger)
            # Every pull request could read a cache that this event saved.
            return replace(job, writes_cache=False, fresh=target.rerun is not None, hold=hold)

        return self.bot.evaluate(target, make_job)

    def _reply_with(self, result: Result, opening: str = "") -> None:
        if result.verdict is not Verdict.CANCELLED:
            self.reply(render_comment(result, opening, size=60_000))
