"""What a report says when the sandbox's network may be why attempts failed."""

from collections.abc import Iterable, Iterator

from caliper_ci.config import CONFIG_FILE, Config
from caliper_ci.model import Attempt
from caliper_ci.text.redact import listed


def network_notes(
    attempts: Iterable[Attempt], config: Config, *, from_a_stranger: bool = False
) -> Iterator[str]:
    hosts = list(dict.fromkeys(host for attempt in attempts for host in attempt.refused))
    if not hosts:
        return
    if from_a_stranger and config.network == "none":
        fix = "A fork's code gets no network, unless the workflow sets the input `network`."
    else:
        fix = f"To allow a host, list it with its port under `network_allow` in the base's {CONFIG_FILE}."
    yield f"Under `network: {config.network}`, failing attempts could not connect to {listed(hosts)}. {fix}"
