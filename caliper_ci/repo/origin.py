"""Fetches from a checkout's remote, with the checkout's settings, into a repository of our own."""

import base64
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from caliper_ci.repo.command import Git
from caliper_ci.text.redact import LOGIN_IN_A_URL
from caliper_ci.text.shorten import clip

HOW_TO_CONNECT = re.compile(
    r"(http|url|credential|protocol|ssh)\..*|core\.(sshcommand|gitproxy|askpass)"
    r"|remote\..*\.(url|uploadpack|proxy|proxyauthmethod|vcs)"
)
REMOTE_KEY = re.compile(r"remote\.(.*)\.(url|promisor)")
WITHOUT_FILES = "blob:none"


@dataclass(frozen=True)
class Remote:
    """A GitHub server, and a token that is sent to it alone."""

    server: str = "https://github.com"
    token: str = field(default="", repr=False)


class FetchFailed(Exception):
    """Its text says why, and holds no credential."""


class Origin:
    def __init__(self, checkout: Git, ours: Git, remote: Remote) -> None:
        self._ours = ours
        settings, seen_anyway = checkout.settings(), set(ours.settings())
        self._name = _name_of_origin(settings)
        own = (setting for setting in settings if setting not in seen_anyway)
        self._settings = [(key, value) for key, value in own if HOW_TO_CONNECT.fullmatch(key)]
        if remote.token:
            login = base64.b64encode(f"x-access-token:{remote.token}".encode()).decode()
            key = f"http.{remote.server}/.extraheader"
            # The empty value drops the header that actions/checkout left: two are refused.
            self._settings += [(key, ""), (key, f"AUTHORIZATION: basic {login}")]

    def fetch_commits(self, refs: Iterable[str], *, depth: int | None, with_files: bool) -> None:
        options = [f"--depth={depth}"] if depth else []
        self._fetch(refs, options, [], is_filtered=not with_files)

    def fetch_objects(self, ids: Iterable[str]) -> None:
        """Fetches blobs, or trees with the trees below them, as git does for a partial clone."""
        # If we named the commits that we have, the server would take it that we have their files.
        self._fetch(ids, [], [("fetch.negotiationAlgorithm", "noop")], is_filtered=True)

    def _fetch(
        self, wanted: Iterable[str], options: list[str], settings: list[tuple[str, str]], *, is_filtered: bool
    ) -> None:
        if self._name is None:
            raise FetchFailed("the checkout has no remote")
        options = [*options, "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--stdin"]
        settings = [*self._settings, *settings]
        if is_filtered:
            options.append(f"--filter={WITHOUT_FILES}")
            # Without these git would save them, and later commands would fetch each missing file alone.
            settings.append((f"remote.{self._name}.promisor", "true"))
            settings.append((f"remote.{self._name}.partialclonefilter", WITHOUT_FILES))
        git = self._ours.with_variables(**_as_variables(settings))
        lines = os.fsencode("".join(f"{each}\n" for each in wanted))
        finished = git.attempt("fetch", *options, "--end-of-options", self._name, stdin=lines)
        if finished.exit_code != 0:
            said = " ".join(LOGIN_IN_A_URL.sub("", finished.message).split())
            raise FetchFailed(clip(said.removeprefix("fatal: ").rstrip("."), 300))


def _name_of_origin(settings: list[tuple[str, str]]) -> str | None:
    """The remote that a partial clone came from, or else `origin`, or else the first."""
    keys = [match.groups() for key, _ in settings if (match := REMOTE_KEY.fullmatch(key))]
    names = [name for name, key in keys if key == "url"]
    return max(names, key=lambda name: ((name, "promisor") in keys, name == "origin"), default=None)


def _as_variables(settings: list[tuple[str, str]]) -> dict[str, str]:
    """Settings hold tokens. In the environment, they are neither on disk nor on a command line."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
