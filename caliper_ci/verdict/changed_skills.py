"""What the free checks come to for one changed skill, and whether it fails the check."""

from collections.abc import Mapping

from caliper_ci.changes.fingerprint import digest, skills_key
from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.proxy.estimates import tokens_in_text
from caliper_ci.results.changed_skills import Acceptance, ChangedSkill, Load, LoadState, Tokens
from caliper_ci.stages import Plan


def changed_skill(
    skill: ReviewedSkill, loads: tuple[Load, ...], plan: Plan, acceptances: Mapping[str, Acceptance]
) -> ChangedSkill:
    before, after = skill.change.before, skill.change.after
    settings = plan.config.for_skill(skill.configured_as)
    is_broken = any(load.state is LoadState.BROKEN for load in loads)
    missed = []
    if settings.thresholds.regressions == "fail" and is_broken:
        missed.append("regressions")
    if settings.untested == "fail" and skill.configured_as in plan.impact.untested_folders:
        missed.append("untested")
    key = digest("skill", skills_key(skill.arms.head[:1]))[:24]
    return ChangedSkill(
        name=after.name,
        folder=after.folder,
        key=key,
        description_tokens=_tokens(before.offered_description if before else None, after.offered_description),
        body_tokens=_tokens(before.body if before else None, after.body),
        findings=skill.findings,
        loads=loads,
        missed=tuple(missed),
        accepted=acceptances.get(key) if missed or is_broken else None,
    )


def _tokens(base: str | None, head: str) -> Tokens:
    return Tokens(base=None if base is None else _estimate(base), head=_estimate(head))


def _estimate(text: str) -> int:
    """By bytes, since a character of a script such as Chinese takes about a token."""
    return tokens_in_text(len(text.strip().encode(errors="replace")))
