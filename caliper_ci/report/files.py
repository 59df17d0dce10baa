"""The reports in the output folder, and the manifest, which says how they were made and has their hashes."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from caliper_ci.report.comment import render_comment
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.report_names import COMMENT_FILE, JUNIT_FILE, RESULT_FILE
from caliper_ci.results.result import FORMAT, Provenance, Result, Status
from caliper_ci.text.redact import shown_url

PROTOCOL_SETTINGS = ("model", "judge_model", "k", "timeout", "sandbox_image", "sandbox_packages", "pass_env")
TASK_LISTS = ("held_out", "must_pass")
NO_PROVENANCE = Provenance({}, {}, {})
NO_TESTS = """\
<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="caliper-ci" tests="0" failures="0" errors="0" skipped="0" />
"""


def report_files(result: Result) -> dict[str, str]:
    junit = NO_TESTS  # spares most pull requests the import of the XML library
    if result.suites or result.problems or result.skipped or result.changed_skills:
        from caliper_ci.report.junit import render_junit

        junit = render_junit(result)
    return {
        RESULT_FILE: json.dumps(to_json_data(result), indent=2, ensure_ascii=False) + "\n",
        COMMENT_FILE: render_comment(result),
        JUNIT_FILE: junit,
    }


def protocol_hash(result: Result) -> str:
    """Two runs get the same hash if they asked the same questions in the same way, of any skills."""
    suites, _, settings = result.provenance or NO_PROVENANCE
    protocol = [suites, [settings.get(key) for key in PROTOCOL_SETTINGS]]
    return hashlib.sha256(json.dumps(protocol, sort_keys=True).encode()).hexdigest()


def render_manifest(result: Result, artifacts: Mapping[str, str]) -> str:
    suites, skills, settings = result.provenance or NO_PROVENANCE
    versions = {"caliper_ci": result.version, **vars(result.setup)}
    if result.lift and result.lift.subject:
        versions["subject"] = vars(result.lift.subject)
    manifest = {
        "format": FORMAT,
        "protocol_hash": protocol_hash(result) if suites else None,
        "suites": suites,
        "skills": skills,
        "versions": versions,
        "settings": _fit_to_show(settings),
        "exclusions": _exclusions(result),
        "artifacts": dict(sorted(artifacts.items())),
    }
    return json.dumps(manifest, indent=2) + "\n"


def _exclusions(result: Result) -> dict[str, Any]:
    tasks = [task for suite in result.suites for task in suite.tasks]
    found = {
        "void_attempts": result.faults,
        "unmeasured_tasks": sum(task.status is Status.UNMEASURED for task in tasks),
        "tasks_not_sampled": sum(suite.total_tasks for suite in result.suites) - sum(t.size for t in tasks),
        "held_out_tasks": sum(task.held_out for task in tasks),
        "attempts_from_cache": result.saved_attempts,
        "skipped_cases": list(map(str, result.skipped)),
        "unused_eval_parts": list(map(str, result.unused)),
        "untested_skills": result.untested,
        "inert_skills": result.inert,
        "other_tools": result.other_tools,
    }
    return {kind: value for kind, value in found.items() if value}


def _fit_to_show(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with no login in a URL. A list of tasks gives its length, as it may name held-out ones."""
    shown = dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping):
            shown[key] = _fit_to_show(value)
        elif key in TASK_LISTS:
            shown[key] = len(value or ())
        elif key in ("repo", "url") and value:
            shown[key] = shown_url(value)
    return shown
