"""Whose config applies. The base's does, so that a change cannot lower its own bar."""

from dataclasses import dataclass
from typing import Any

from caliper_ci.agents.registry import parse_engine
from caliper_ci.config import TRUSTED_KEYS, Config, config_path, read_config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.prepare.request import Request
from caliper_ci.repo.git_tree import GitTree


@dataclass(frozen=True)
class Settings:
    config: Config
    source: GitTree
    """The tree that the config is from, which also holds the files that it names."""
    changed: bool
    notes: tuple[str, ...] = ()
    errors: tuple[Problem, ...] = ()
    edit: tuple[Config, Config] | None = None
    """The config before and after a change that edits or removes it, while the base's applies."""


def read_settings(base_tip: GitTree, base: GitTree, head: GitTree, *, trusted: bool) -> Settings:
    """The base's config, or else the head's. A `trusted` head is the user's own working tree."""
    changed = base.entry(config_path(base) or "") != head.entry(config_path(head) or "")
    on_base, base_errors = _try_config(base_tip)
    if on_base is None and changed:  # one slip must not hand all the rest of the config to the change
        on_base, _ = _try_config(base_tip, despite_slips=True)
    on_head, head_errors = _try_config(head)
    if on_base and changed:
        note = "This change edits the config. The base's version applies until it is merged."
        # Against the tip, a branch would seem to undo other people's edits.
        before = on_base if base is base_tip else _try_config(base, despite_slips=True)[0]
        edit = (before, on_head or Config()) if before and not head_errors else None
        return Settings(on_base, base_tip, changed, (note,), head_errors, edit)
    if on_base:
        return Settings(on_base, base_tip, changed)
    if on_head is None:
        return Settings(Config(), base_tip, changed, errors=head_errors)
    note = f"The base {'has a broken' if base_errors else 'has no'} config, so the head's applies."
    given = {key for scope in (on_head, *on_head.skills.values()) for key in scope.model_fields_set}
    refused = [key for key in TRUSTED_KEYS if key in given]
    if refused and not trusted:
        note += f" Its {', '.join(refused)} will apply once it is merged."
        everywhere: dict[str, Any] = {**dict.fromkeys(refused, True), "skills": {"__all__": set(refused)}}
        on_head = Config.model_validate(on_head.model_dump(exclude_unset=True, exclude=everywhere))
    return Settings(on_head, head, changed, (note,))


def under_request(config: Config, request: Request) -> Config:
    """The config with the request's flags applied, and with the limits that a stranger's code gets."""
    config = config.overridden(request.flags)
    if request.from_a_stranger:
        config = config.model_copy(update={"sandbox": "docker", "pass_env": []})
    if request.keeps_a_stranger_offline:
        config = config.model_copy(update={"network": "none", "network_allow": []})
    return config


def _try_config(tree: GitTree, *, despite_slips: bool = False) -> tuple[Config | None, tuple[Problem, ...]]:
    path = config_path(tree)
    if path is None:
        return None, ()
    try:
        return read_config(tree, path, parse_engine, despite_slips=despite_slips), ()
    except BadInput as error:
        return None, error.problems
