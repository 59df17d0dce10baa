"""What the environment says about where we run."""

import os
from collections.abc import Mapping
from pathlib import Path

from caliper_ci.errors import CannotMeasure, Problem

DEFAULT_ENGINE = "unix:///var/run/docker.sock"
CLOUD_CREDENTIAL_PATHS = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
)


def in_ci(environ: Mapping[str, str]) -> bool:
    values = [environ.get(name, "").strip().lower() for name in ("CI", "GITHUB_ACTIONS")]
    return any(value not in ("", "0", "false", "no", "off") for value in values)


def sockets_volume(environ: Mapping[str, str]) -> Path | None:
    """Returns the volume for the doors' sockets if we run in our own image, and otherwise None."""
    folder = environ.get("CALIPER_CI_SOCKETS")
    return Path(folder) if folder else None


def engine_socket(environ: Mapping[str, str]) -> Path:
    url = environ.get("DOCKER_HOST") or DEFAULT_ENGINE
    if not url.startswith("unix://"):
        cause = "The docker sandbox needs an engine on this machine, and DOCKER_HOST names no Unix socket."
        raise CannotMeasure(Problem(cause, "Write it as unix:///path, or use `--sandbox local`."))
    return Path(url.removeprefix("unix://"))


def engine_sockets(environ: Mapping[str, str]) -> list[Path]:
    """Returns the Docker sockets that exist, whether or not we would use them."""
    urls = (environ.get("DOCKER_HOST", ""), DEFAULT_ENGINE)
    paths = [Path(url.removeprefix("unix://")) for url in urls if url.startswith("unix://")]
    return [path for path in paths if os.path.exists(path)]


def private_paths(environ: Mapping[str, str]) -> list[Path]:
    """Returns where the user's files, their cloud credentials and the runner's tokens lie."""
    names = ("GITHUB_WORKSPACE", "RUNNER_TEMP", "HOME", *CLOUD_CREDENTIAL_PATHS)
    given = (environ.get(name, "") for name in names)
    return [Path(path).resolve() for path in given if path not in ("", "/", os.devnull)]
