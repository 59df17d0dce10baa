"""Why a pull request's evals may have to wait."""

from caliper_ci.bot.step import Step
from caliper_ci.github.pulls import PullRequest
from caliper_ci.proxy.upstream import PROVIDERS
from caliper_ci.verdict.exit_code import Hold

NO_KEY = "Pull requests from forks and Dependabot get no model key."
NEEDS_THE_BOT = "Commands need the workflows that `caliper-ci init --bot` writes."


def hold_for(step: Step, pull: PullRequest, *, from_outside: bool) -> Hold | None:
    keys = [variable for provider in PROVIDERS.values() for variable in provider.key_variables]
    if from_outside and not step.switch("rehearse") and not any(map(step.environ.get, keys)):
        if step.sets_status:
            return wait_for_a_maintainer(pull)
        return wait_for_a_maintainer(pull, f"{NO_KEY} {NEEDS_THE_BOT}", blocks=True)
    if (label := step.input("hold-label")) in pull.labels:
        return Hold(f"They run once the label '{label}' is removed.", blocks=not step.sets_status)
    if step.switch("hold-drafts") and pull.draft:
        return Hold("They run once the pull request is ready for review.")
    return None


def wait_for_a_maintainer(pull: PullRequest, why: str = NO_KEY, *, blocks: bool = False) -> Hold:
    return Hold(why, blocks=blocks, command=f"/caliper run {pull.head}")
