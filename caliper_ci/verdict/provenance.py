"""The hashes and settings that tie a result to what was measured."""

from caliper_ci.changes.fingerprint import digest, task_key
from caliper_ci.model import BASE, HEAD
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Provenance


def provenance(prepared: Prepared) -> Provenance:
    protocol: dict[str, str] = {}
    skills: dict[str, dict[str, str]] = {}
    for planned in prepared.plan.suites:
        name = planned.suite.path + " (protected)" * planned.is_protected
        protocol[name] = digest([task_key(planned, task) for task in planned.suite.tasks])
        for arm in (*[BASE] * planned.baseline.is_run, *planned.controls, HEAD):
            hashes = skills.setdefault(arm, {})
            hashes.update(
                {s.folder: digest(s.files) for s in planned.skills_of(arm) if s.folder not in hashes}
            )
    return Provenance(protocol, skills, prepared.config.model_dump(mode="json"))
