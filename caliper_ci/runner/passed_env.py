"""The variables that `pass_env` lets into a box."""

from collections.abc import Iterator, Mapping, Sequence

from caliper_ci.sandbox.base import box_environment

SET_BY_THE_BOX = frozenset(box_environment("", "", ""))


def passed_variables(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in names if environ.get(name) and name not in SET_BY_THE_BOX}


def passing_notes(names: Sequence[str], passed: Mapping[str, str]) -> Iterator[str]:
    if passed:
        yield f"Through pass_env, this change's code could read {', '.join(passed)}."
    if left_out := [name for name in names if name not in passed]:
        yield f"Not passed, being unset or the sandbox's own: {', '.join(left_out)}."


def sparing_loopback(env: Mapping[str, str]) -> dict[str, str]:
    """Given the user's HTTP proxy, an agent would ask it for our key proxy too."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in env):
        return dict(env)
    exempt = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return {**env, "NO_PROXY": exempt, "no_proxy": exempt}
