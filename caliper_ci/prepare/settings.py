"""Whose config applies. The base's does, so that a change cannot lower its own bar."""

from dataclasses import dataclass

from caliper_ci.agents.registry import parse_engine
from caliper_ci.config import TRUSTED_KEYS, Config, config_path, read_config
from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.git import GitTree


@dataclass(frozen=True)
class Settings:
    config: Config
    source: GitTree
    changed: bool
    notes: tuple[str, ...] = ()
    errors: tuple[Problem, ...] = ()


def read_settings(base_tip: GitTree, base: GitTree, head: GitTree, trusted: bool) -> Settings:
    """A `trusted` head is the user's own working tree."""
    versions = [tree.entry(config_path(tree) or "") for tree in (base, head)]
    changed = versions[0] != versions[1]
    (on_base, base_errors), (on_head, head_errors) = _try_config(base_tip), _try_config(head)
    errors = head_errors if changed or on_base is None else ()
    if on_base is not None:
        note = "This change edits the config. The base's version applies until it is merged."
        return Settings(on_base, base_tip, changed, (note,) if changed else (), errors)
    if on_head is not None:
        note = f"The base {'has a broken' if base_errors else 'has no'} config, so the head's applies."
        if refused := [key for key in TRUSTED_KEYS if key in on_head.model_fields_set and not trusted]:
            note += f" Its {', '.join(refused)} will apply once it is merged."
            on_head = Config.model_validate(on_head.model_dump(exclude_unset=True, exclude=set(refused)))
        return Settings(on_head, head, changed, (note,))
    return Settings(Config(), base_tip, changed, errors=errors)


def _try_config(tree: GitTree) -> tuple[Config | None, tuple[Problem, ...]]:
    path = config_path(tree)
    try:
        return (read_config(tree, path, parse_engine) if path else None), ()
    except BadInput as error:
        return None, error.problems
