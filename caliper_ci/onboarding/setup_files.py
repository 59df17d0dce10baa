"""The workflows and the config that `init` writes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from caliper_ci.config import Config

PLACEHOLDER_ACTION = "OWNER/caliper-ci@v1"
WORKFLOW_FOLDER = ".github/workflows"
CACHE_FOLDER = ".caliper-ci-cache"
# Not `caliper-ci`: a job and a status of one name would both have to pass.
JOB_NAME = "Skill evals"
_SPARE_MINUTES = 20


@dataclass(frozen=True)
class InitFlags:
    """The flags of `init`, which choose what the workflows do."""

    action: str = PLACEHOLDER_ACTION
    bot: bool = False
    merge_queue: bool = False
    seed_baseline: bool = False
    schedule: bool = False

    @property
    def action_is_pinned(self) -> bool:
        return re.fullmatch(r".+@[0-9a-f]{40}", self.action) is not None


def render_workflows(flags: InitFlags, branch: str, config: Config, keys: Sequence[str]) -> dict[str, str]:
    """Each workflow's text, by its path. `branch` is the default branch, and `keys` are secrets to pass."""
    # An attempt that starts as the budget ends still finishes.
    minutes = math.ceil(config.max_minutes + config.timeout / 60) + _SPARE_MINUTES
    names = ["caliper-ci.yml"]
    if flags.bot:
        names.append("caliper-ci-bot.yml")
    return {
        f"{WORKFLOW_FOLDER}/{name}": _render(name, flags=flags, branch=branch, minutes=minutes, keys=keys)
        for name in names
    }


def render_config(flags: InitFlags, budget: Config) -> str:
    has_usual_attempts = budget.max_attempts == Config().max_attempts
    max_attempts = None if has_usual_attempts else int(budget.max_attempts)
    return _render("config.yml", flags=flags, max_cost=f"{budget.max_cost:g}", max_attempts=max_attempts)


def _render(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("caliper_ci.onboarding"),
        undefined=jinja2.StrictUndefined,
        # GitHub's expressions have Jinja's usual braces.
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{name}.j2").render(cache=CACHE_FOLDER, job=JOB_NAME, **values)
