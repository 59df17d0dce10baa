"""One result from the results of a plan's shards."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from caliper_ci.errors import BadInput
from caliper_ci.proxy.meter import sum_of_known
from caliper_ci.results.changed_skills import ChangedSkill, LoadState
from caliper_ci.results.result import Result, Verdict
from caliper_ci.verdict.exit_code import decide, still_matter

Item = TypeVar("Item")


def combine(parts: Sequence[Result]) -> Result:
    """The first part says what was compared, and how."""
    suites = tuple(sorted(chain.from_iterable(part.suites for part in parts), key=lambda suite: suite.spec))
    unsettled = _joined(part.unsettled for part in parts)
    problems = [problem for problem in _joined(part.problems for part in parts) if problem not in unsettled]
    problems += still_matter(unsettled, suites)
    has_bad_input = any(part.verdict is Verdict.BAD_INPUT for part in parts)
    skills = _changed_skills(parts)
    stopped_by = BadInput() if has_bad_input else None
    verdict, exit_code = decide(suites, problems, stopped_by=stopped_by, skills=skills)
    read = _joined(part.read_files for part in parts)
    templates = [part.shard.comment_template if part.shard else part.comment_template for part in parts]
    return Result(
        exit_code=exit_code,
        verdict=verdict,
        attempts=sum(part.attempts for part in parts),
        cost=total_cost(part.cost for part in parts),
        tokens=sum(part.tokens or 0 for part in parts) or None,
        cost_is_estimate=any(part.cost_is_estimate for part in parts),
        seconds=max(part.seconds for part in parts),
        saved_attempts=sum(part.saved_attempts for part in parts),
        saved_cost=total_cost(part.saved_cost for part in parts),
        suites=suites,
        changed_skills=skills,
        setup=replace(parts[0].setup, scripted=any(part.setup.scripted for part in parts)),
        untested=_joined(part.untested for part in parts),
        deleted=_joined(part.deleted for part in parts),
        inert=_joined(part.inert for part in parts),
        removed_suites=_joined(part.removed_suites for part in parts),
        config_changes=_joined(part.config_changes for part in parts),
        skipped=_joined(part.skipped for part in parts),
        unused=_joined(part.unused for part in parts),
        other_tools={path: tool for part in parts for path, tool in part.other_tools.items()},
        unread_files=tuple(path for path in _joined(part.unread_files for part in parts) if path not in read),
        read_files=read,
        faults=dict(sum((Counter(part.faults) for part in parts), Counter())),
        problems=tuple(problems),
        warnings=_joined(part.warnings for part in parts),
        notes=_joined(part.notes for part in parts),
        cautions=_joined(part.cautions for part in parts),
        unsettled=unsettled,
        comment_template=next((template for template in templates if template is not None), None),
        diffs={spec: diffs for part in parts for spec, diffs in part.diffs.items()},
        provenance=next((part.provenance for part in parts if part.provenance), None),
    )


def _changed_skills(parts: Sequence[Result]) -> tuple[ChangedSkill, ...]:
    """Every part has them all. Each is taken from one that could load it, or else from one that tried."""
    versions: dict[str, list[ChangedSkill]] = {}
    for skill in chain.from_iterable(part.changed_skills for part in parts):
        versions.setdefault(skill.folder, []).append(skill)

    def knowledge(skill: ChangedSkill) -> tuple[int, int]:
        return sum(load.state is not LoadState.UNCHECKED for load in skill.loads), len(skill.loads)

    return tuple(max(each, key=knowledge) for each in versions.values())


def _joined(lists: Iterable[Iterable[Item]]) -> tuple[Item, ...]:
    """Every item once, in order."""
    return tuple(dict.fromkeys(chain.from_iterable(lists)))


def total_cost(amounts: Iterable[float | None]) -> float | None:
    total = sum_of_known(*amounts)
    return None if total is None else round(total, 4)
