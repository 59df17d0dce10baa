"""The image that attempts run in: ours or the user's, with any extra packages."""

import hashlib
from collections.abc import Callable, Sequence

import docker

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.sandbox.docker.engine import DockerEngine
from caliper_ci.text.shorten import clip

LOCAL_IMAGE = "caliper-ci"
"""This image is never pulled, since on a registry the name is not ours."""
EXTENDED_IMAGE = "caliper-ci-sandbox"
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
INSTALL_SECONDS = 900
INSTALL = (
    "apt-get update -qq; DEBIAN_FRONTEND=noninteractive"
    ' apt-get install --yes -qq --no-install-recommends "$@" && apt-get clean'
)


def find_image(engine: DockerEngine, named: str | None, own: str | None, say: Callable[[str], None]) -> str:
    """Returns the id of the `named` image, or else of the one that we run in, or else of LOCAL_IMAGE."""
    if found := _id_of(engine, named or own or LOCAL_IMAGE):
        return found
    if not named:
        fix = f"Run `docker build --tag {LOCAL_IMAGE} .` in a clone of caliper-ci, or set `sandbox_image`."
        raise CannotMeasure(Problem(f"The docker sandbox needs the image `{LOCAL_IMAGE}`.", fix))
    say(f"Pulling {named}")
    try:
        reason = "".join(step.get("error", "") for step in engine.api.pull(named, stream=True, decode=True))
    except docker.errors.APIError as error:
        reason = str(error.explanation)
    if found := _id_of(engine, named):
        return found
    cause = f"The `sandbox_image` {named} cannot be pulled: {clip(reason, 400)}"
    raise CannotMeasure(Problem(cause, "Check its name. Pull a private image beforehand."))


def with_packages(
    engine: DockerEngine, image: str, packages: Sequence[str], say: Callable[[str], None]
) -> str:
    """Returns the id of the image with the packages added. It stays on the engine for later runs."""
    if not packages:
        return image
    tag = hashlib.sha256(" ".join([image, *sorted(packages)]).encode()).hexdigest()[:16]
    if found := _id_of(engine, f"{EXTENDED_IMAGE}:{tag}"):
        return found
    say(f"Installing {', '.join(packages)}")
    argv = ["sh", "-c", INSTALL, "sh", *packages]
    host = {"log_config": {"type": "json-file"}, "network_mode": engine.network}
    with engine.container(image, argv, host, user="0:0") as name:
        engine.api.start(name)
        if engine.api.wait(name, timeout=INSTALL_SECONDS)["StatusCode"]:
            log = engine.api.logs(name, tail=5).decode(errors="replace").strip()
            cause = f"The `sandbox_packages` cannot be installed: {clip(log, 600)}"
            raise CannotMeasure(Problem(cause, "Name Debian packages, for an image that has apt-get."))
        return str(engine.api.commit(name, EXTENDED_IMAGE, tag)["Id"])


def search_path_of(engine: DockerEngine, image: str) -> str:
    settings = engine.api.inspect_image(image).get("Config") or {}
    for variable in settings.get("Env") or []:
        if variable.startswith("PATH="):
            return str(variable.removeprefix("PATH="))
    return DEFAULT_PATH


def _id_of(engine: DockerEngine, name: str) -> str | None:
    try:
        return str(engine.api.inspect_image(name)["Id"])
    except docker.errors.NotFound:
        return None
