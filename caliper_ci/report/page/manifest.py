"""`manifest.json`: what was measured, how, and the hash of each file that says so."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from caliper_ci.report.page.content import Evidence
from caliper_ci.results.result import FORMAT

PROTOCOL_SETTINGS = ("model", "judge_model", "k", "timeout", "sandbox_image", "sandbox_packages", "pass_env")
TASK_LISTS = ("held_out", "must_pass")


def protocol_hash(evidence: Evidence) -> str:
    """Equal for two runs that asked the same questions in the same way, whatever their skills."""
    suites, _, settings = evidence.provenance
    protocol = [suites, [settings.get(key) for key in PROTOCOL_SETTINGS]]
    return hashlib.sha256(json.dumps(protocol, sort_keys=True).encode()).hexdigest()


def render_manifest(evidence: Evidence, artifacts: Mapping[str, str]) -> str:
    suites, skills, settings = evidence.provenance
    manifest = {
        "format": FORMAT,
        "protocol_hash": protocol_hash(evidence) if suites else None,
        "suites": suites,
        "skills": skills,
        "versions": evidence.versions,
        "settings": _without_task_names(settings),
        "exclusions": evidence.exclusions,
        "artifacts": dict(sorted(artifacts.items())),
    }
    return json.dumps(manifest, indent=2) + "\n"


def _without_task_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Any of them may be a held-out task's, so each list gives way to its length."""
    shown = dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping):
            shown[key] = _without_task_names(value)
        elif key in TASK_LISTS:
            shown[key] = len(value or ())
    return shown
