"""What the Actions runner tells a step: its event, inputs and files."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from caliper_ci.errors import BadInput, Problem
from caliper_ci.github.client import Api
from caliper_ci.jobs.job import Job, Sharding
from caliper_ci.prepare.request import OneSkill, Request, TwoCommits
from caliper_ci.repo.git import Remote

SETTING_INPUTS = (
    "model",
    "judge-model",
    "k",
    "workers",
    "timeout",
    "fail-fast",
    "sandbox",
    "network",
    "allow-unisolated",
    "confirm-gains",
    "blind",
    "max-attempts",
    "max-cost",
    "max-minutes",
    "regressions",
    "min-success",
    "min-checks",
    "min-activation",
    "min-lift",
    "max-drop",
    "max-token-increase",
    "max-wall-increase",
    "must-pass",
    "protect-tasks",
)
LIST_INPUTS = frozenset({"model", "must-pass"})
PAYLOAD_KEYS = {
    "pull_request": "pull_request",
    "merge_group": "merge_group",
    "workflow_run": "workflow_run",
    "issue_comment": "comment",
    "push": "after",
}
DEFAULT_OUT = "caliper-ci-out"


@dataclass(frozen=True)
class Step:
    environ: Mapping[str, str] = field(repr=False)

    def input(self, name: str) -> str:
        """The runner keeps hyphens. A shell in between drops such names, so underscores work too."""
        variable = f"INPUT_{name.upper()}"
        return (self.environ.get(variable) or self.environ.get(variable.replace("-", "_"), "")).strip()

    def switch(self, name: str) -> bool:
        value = self.input(name).lower()
        if value not in ("", "true", "false"):
            raise BadInput(Problem(f"The input '{name}' cannot be '{value}'.", "Write true or false."))
        return value == "true"

    def count(self, name: str) -> int | None:
        value = self.input(name)
        if value and not (value.isdecimal() and int(value) > 0):
            raise BadInput(Problem(f"The input '{name}' cannot be '{value}'.", "Write a whole number."))
        return int(value) if value else None

    def path(self, name: str) -> Path | None:
        return self.workspace / self.input(name) if self.input(name) else None

    def settings(self) -> dict[str, Any]:
        """The inputs that override the config, by config key."""
        given: dict[str, Any] = {name: value for name in SETTING_INPUTS if (value := self.input(name))}
        for name in given.keys() & LIST_INPUTS:
            given[name] = [line.strip() for line in given[name].splitlines() if line.strip()]
        return {name.replace("-", "_"): value for name, value in given.items()}

    def job(self, source: TwoCommits | OneSkill, *, from_a_stranger: bool = False) -> Job:
        """The job that the step's inputs ask for."""
        request = Request(
            source,
            self.settings(),
            rehearse=self.switch("rehearse"),
            cache=self.path("cache"),
            remote=self.remote,
            from_a_stranger=from_a_stranger,
        )
        sharding = Sharding(self.count("shards"), self.input("shard") or None, self.path("merge"))
        return Job(request, sharding=sharding)

    def file(self, variable: str) -> Path | None:
        return Path(self.environ[variable]) if self.environ.get(variable) else None

    @property
    def workspace(self) -> Path:
        return self.file("GITHUB_WORKSPACE") or Path.cwd()

    @property
    def out(self) -> str:
        return self.input("out") or DEFAULT_OUT

    @property
    def token(self) -> str:
        return self.input("github-token")

    @property
    def api(self) -> Api:
        url = self.environ.get("GITHUB_API_URL") or "https://api.github.com"
        return Api(url, self.token, self.environ.get("GITHUB_REPOSITORY", ""))

    @property
    def remote(self) -> Remote:
        return Remote((self.environ.get("GITHUB_SERVER_URL") or Remote.server).rstrip("/"), self.token)

    @property
    def name(self) -> str:
        """The name of the commit status, which is also in the comment's marker."""
        suffix = re.sub(r"[^\w.]+", "-", self.input("comment-id")).strip("-")[:64]
        return f"caliper-ci/{suffix}" if suffix else "caliper-ci"

    @property
    def marker(self) -> str:
        return f"<!-- {self.name} -->"

    @property
    def sets_status(self) -> bool:
        return self.input("status").lower() == "true"

    @property
    def is_partial(self) -> bool:
        """Whether this is the plan or a shard of a larger run."""
        return bool(self.input("shards") or self.input("shard"))

    @property
    def run_id(self) -> int:
        value = self.environ.get("GITHUB_RUN_ID", "")
        return int(value) if value.isdecimal() else 0

    @property
    def run_url(self) -> str:
        return f"{self.remote.server}/{self.api.repository}/actions/runs/{self.run_id}" if self.run_id else ""

    def event(self) -> tuple[str, dict[str, Any]]:
        self.switch("status")  # a mistake in it would leave the required check unset
        name = self.environ.get("GITHUB_EVENT_NAME", "")
        if not name:
            raise BadInput(
                Problem("`action` runs in a GitHub workflow.", "Locally, use `caliper-ci diff --base REF`.")
            )
        try:
            event = json.loads(Path(self.environ["GITHUB_EVENT_PATH"]).read_bytes())
        except (OSError, ValueError, KeyError):
            event = None
        if not isinstance(event, dict) or PAYLOAD_KEYS.get(name, "") not in {"", *event}:
            raise BadInput(Problem(f"GITHUB_EVENT_PATH holds no {name} event.", "Run this from a workflow."))
        return name, event
