"""The Docker engine, and the containers that one run has on it."""

import contextlib
import secrets
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker
import requests

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.sandbox.base import BoxBroken
from caliper_ci.text.shorten import clip

LABEL = "caliper-ci.run"
CALL_SECONDS = 60
REMOVAL_SECONDS = 2
"""How long we wait for a removal. The engine finishes it without us, and a cancelled run has only 7 s."""
NOT_LOCAL = "The docker sandbox needs an engine on this machine, and DOCKER_HOST names no Unix socket."
FAILURES = (docker.errors.DockerException, requests.RequestException)


class DockerEngine:
    def __init__(self, url: str) -> None:
        if not url.startswith("unix://"):
            raise CannotMeasure(Problem(NOT_LOCAL, "Write it as unix:///path, or use `--sandbox local`."))
        self._path = path = Path(url.removeprefix("unix://"))
        self._run = secrets.token_hex(6)
        try:
            self.api = docker.APIClient(f"unix://{path}", version="auto", timeout=CALL_SECONDS)
            self._hasty = docker.APIClient(f"unix://{path}", self.api.api_version, timeout=REMOVAL_SECONDS)
            self.info = self.api.info()
            has_bridge = any(network["Name"] == "bridge" for network in self.api.networks())
        except FAILURES as error:
            raise self._unreachable(error) from None
        self.network = "bridge" if has_bridge else "none"
        """The network for a container that may reach whatever the engine can."""

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Translates the SDK's errors. A refusal breaks one box; a dead engine or full disk ends the run."""
        try:
            yield
        except docker.errors.APIError as error:
            reason = clip(str(error.explanation), 400)
            if "no space left" in reason.lower():
                cause = f"The Docker engine's disk is full: {reason}"
                raise CannotMeasure(Problem(cause, "Free some space, and run again.")) from None
            raise BoxBroken(f"The Docker engine refused: {reason}") from None
        except FAILURES as error:
            raise self._unreachable(error) from None

    @contextlib.contextmanager
    def container(self, image: str, argv: list[str], host: dict[str, Any], **settings: Any) -> Iterator[str]:
        """Creates a container and gives its name. We choose that, to remove it even if no reply comes."""
        name = f"caliper-ci-{self._run}-{secrets.token_hex(4)}"
        try:
            self.api.create_container(
                image,
                entrypoint=argv,
                name=name,
                labels={LABEL: self._run},
                healthcheck={"test": ["NONE"]},
                host_config=self.api.create_host_config(**host),
                use_config_proxy=False,
                **settings,
            )
            yield name
        finally:
            self._remove(name)

    @contextlib.contextmanager
    def attached(self, name: str) -> Iterator[socket.socket]:
        stream = self.api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        # The SDK gives a read-only wrapper, which the HTTP response keeps open.
        with stream._sock as connection, contextlib.closing(stream._response):
            yield connection

    def close(self) -> None:
        """Waits for the last removals, and repeats any that failed."""
        deadline = time.monotonic() + REMOVAL_SECONDS
        ours = {"label": f"{LABEL}={self._run}"}
        with contextlib.suppress(*FAILURES), self.api, self._hasty:
            while time.monotonic() < deadline and (left := self._hasty.containers(all=True, filters=ours)):
                self._remove(left[0]["Id"])
                time.sleep(0.02)

    def _remove(self, name: str) -> None:
        with contextlib.suppress(*FAILURES):
            self._hasty.remove_container(name, v=True, force=True)

    def _unreachable(self, error: BaseException) -> CannotMeasure:
        while cause := error.__cause__ or error.__context__:
            error = cause
        reason = clip(getattr(error, "strerror", None) or str(error), 200)
        fix = "Start it, name its socket in DOCKER_HOST, or use `--sandbox local`."
        return CannotMeasure(Problem(f"The Docker engine at {self._path} does not answer ({reason}).", fix))
