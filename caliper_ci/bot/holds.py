"""Why a pull request's evals may have to wait."""

from dataclasses import replace

from caliper_ci.bot.step import Step
from caliper_ci.errors import ExitCode
from caliper_ci.github.pulls import PullRequest
from caliper_ci.prepare.request import Hold
from caliper_ci.proxy.upstream import PROVIDERS


def hold_for(step: Step, pull: PullRequest, from_outside: bool) -> Hold | None:
    # Where the job itself is the required check, passing it would let an unmeasured change merge.
    blocking = ExitCode.OK if step.sets_status else ExitCode.NOT_MEASURED
    keys = [variable for provider in PROVIDERS.values() for variable in provider.key_variables]
    if from_outside and not step.switch("rehearse") and not any(map(step.environ.get, keys)):
        hold = wait_for_a_maintainer(pull, blocking)
        needs_bot = " Commands need the workflows that `caliper-ci init --bot` writes."
        return hold if step.sets_status else replace(hold, why=hold.why + needs_bot)
    if (label := step.input("hold-label")) in pull.labels:
        return Hold(f"They run once the label '{label}' is removed.", blocking)
    if step.switch("hold-drafts") and pull.draft:
        return Hold("They run once the pull request is ready for review.")
    return None


def wait_for_a_maintainer(pull: PullRequest, exit_code: ExitCode = ExitCode.OK) -> Hold:
    why = "Pull requests from forks and Dependabot get no model key."
    return Hold(why, exit_code, command=f"/caliper run {pull.head}")
