"""What a change does to the config, as `result.json` holds it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ConfigChange:
    """One setting that will differ once the change is merged."""

    key: str
    skills: str = ""
    """The folders of the skills that it applies to, unless that is all of them."""
    how: str
    """In words, as in "fail → not set"."""
    loosens: bool = False
    """Whether the check will then let more through, or give a pull request's code more."""
