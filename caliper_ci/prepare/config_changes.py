"""Lists what a change does to the config. The base's version applies, so no run would show it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from caliper_ci.config import Config, PerSkill, Thresholds
from caliper_ci.results.config_change import ConfigChange
from caliper_ci.text.shorten import listed

CEILINGS = ("max_drop", "max_token_increase", "max_wall_increase")
BUDGETS = ("max_attempts", "max_cost", "max_minutes", "k")
LOOSEST_FIRST: dict[str, tuple[object, ...]] = {
    "regressions": (None, "warn", "fail"),
    "protect_tasks": (False, True),
    "untested": ("list", "draft", "fail"),
    "network": ("open", "public", "none"),
    "sandbox": ("local", "auto", "docker"),
    "allow_unisolated": (True, False),
}
LOOSER_WITH_MORE = ("ignore", "skip", "pass_env", "network_allow", "allow_tools")
LOOSER_WITH_FEWER = ("must_pass", "held_out", "evals", "watch", "neighbours", "evals_repo")
NEVER_QUOTED = ("must_pass", "held_out", "evals_repo", "agent", "mcp", "start_folder", "rubric")
"""They may name a held-out task, hold a password or be long."""
MAX_NAMES = 5

Values = dict[str, Any]


def config_changes(before: Config, after: Config, folders: Iterable[str]) -> tuple[ConfigChange, ...]:
    """Those that loosen the check come first. `folders` are those of the repository's skills."""
    shared = list(_differences(_shared_values(before), _shared_values(after)))
    covered: dict[ConfigChange, list[str]] = {}
    for folder in sorted(folders):
        if before.entries_for(folder) or after.entries_for(folder):
            for difference in _differences(_values_for(before, folder), _values_for(after, folder)):
                if difference not in shared:
                    covered.setdefault(_change(*difference), []).append(folder or ".")
    found = [_change(*difference) for difference in shared]
    found += [replace(change, skills=listed(names, MAX_NAMES)) for change, names in covered.items()]
    return tuple(sorted(found, key=lambda change: not change.loosens))


def _shared_values(config: Config) -> Values:
    return config.thresholds.model_dump() | config.model_dump(exclude={"skills", "thresholds"})


def _values_for(config: Config, folder: str) -> Values:
    """All that applies to one skill, so that moving a threshold from one entry to another is no change."""
    merged, entries = config.for_skill(folder), config.entries_for(folder)
    values = merged.model_dump(include=set(PerSkill.model_fields) - {"thresholds"})
    values["evals"] = [place for entry in entries for place in entry.evals]
    values["watch"] = [place for entry in entries for place in entry.watch]
    return merged.thresholds.model_dump() | values


def _differences(before: Values, after: Values) -> Iterator[tuple[str, Any, Any]]:
    return ((key, before[key], after[key]) for key in before if before[key] != after[key])


def _change(key: str, old: Any, new: Any) -> ConfigChange:
    return ConfigChange(key=key, how=_in_words(key, old, new), loosens=_loosens(key, old, new))


def _loosens(key: str, old: Any, new: Any) -> bool:
    if order := LOOSEST_FIRST.get(key):
        return order.index(new) < order.index(old)
    if key == "model":  # one that replaces another is measured
        return len(new) < len(old)
    if key in LOOSER_WITH_MORE:
        return bool(_items(new) - _items(old))
    if key in LOOSER_WITH_FEWER:
        return new != "all" and bool(_items(old) - _items(new))
    if key in CEILINGS:
        return old is not None and (new is None or new > old)
    if key in Thresholds.model_fields or key in BUDGETS:
        return old is not None and (new is None or new < old)
    return False


def _items(value: Any) -> set[str]:
    if value in (None, "none"):
        return set()
    return set(value) if isinstance(value, list) else {str(value)}


def _in_words(key: str, old: Any, new: Any) -> str:
    if key in NEVER_QUOTED:
        if old and new:
            return "edited"
        return "added" if new else "removed"
    if key != "model" and all(isinstance(value, list | None) for value in (old, new)):
        parts = {"adds": _items(new) - _items(old), "drops": _items(old) - _items(new)}
        moves = [f"{verb} {listed(sorted(items), MAX_NAMES)}" for verb, items in parts.items() if items]
        return "; ".join(moves) or "reordered"
    return f"{_shown(key, old)} → {_shown(key, new)}"


def _shown(key: str, value: Any) -> str:
    if value is None:
        return "not set"
    if isinstance(value, list):
        return listed(value, MAX_NAMES)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value * 100:g}%" if key in Thresholds.model_fields else f"{value:g}"
    return str(value)
