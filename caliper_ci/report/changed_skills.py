"""The words for what the free checks found in each changed skill."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from caliper_ci.errors import Problem
from caliper_ci.report.numbers import plural
from caliper_ci.results.changed_skills import ChangedSkill, Load, LoadState, Tokens
from caliper_ci.results.result import Result
from caliper_ci.text.shorten import listed

MAX_NAMES = 3
LOAD_CELLS = {
    LoadState.BROKEN: "❌ no",
    LoadState.NOT_IN_THE_BOX: "⚠️ not here",
    LoadState.HIDDEN: "⚠️ hidden from the agent",
    LoadState.AS_ON_THE_BASE: "⚪ not here, nor did the base",
    LoadState.UNCHECKED: "⚪ not checked",
    LoadState.LOADS: "✅ yes",
}


class SkillRow(NamedTuple):
    name: str
    loads: str
    findings: str
    description: str
    body: str


def skill_rows(skills: Sequence[ChangedSkill]) -> list[SkillRow]:
    """The worst come first, so that a cut never hides bad news."""
    order = list(LoadState)
    return [
        SkillRow(
            skill.name,
            LOAD_CELLS[_worst_load(skill)],
            str(len(skill.findings) or "none"),
            _change_in(skill.description_tokens),
            _change_in(skill.body_tokens),
        )
        for skill in sorted(skills, key=lambda skill: (order.index(_worst_load(skill)), -len(skill.findings)))
    ]


def _worst_load(skill: ChangedSkill) -> LoadState:
    states = {load.state for load in skill.loads}
    return next((state for state in LoadState if state in states), LoadState.UNCHECKED)


def _change_in(tokens: Tokens) -> str:
    if tokens.base is None:
        return f"{tokens.head:,} (new)"
    if tokens.base == tokens.head:
        return f"{tokens.head:,}"
    return f"{tokens.base:,} → {tokens.head:,} ({tokens.head - tokens.base:+,})".replace("-", "−")


def failed_loads(skills: Sequence[ChangedSkill]) -> list[Load]:
    """Those that the change broke come first."""
    loads = [load for skill in skills for load in skill.loads if load.problem]
    return sorted(loads, key=lambda load: load.state is not LoadState.BROKEN)


def other_warnings(result: Result) -> list[Problem]:
    """Without the changed skills' own, which a report shows with their loads and findings."""
    shown = {warning for skill in result.changed_skills for warning in skill.warnings}
    return [warning for warning in result.warnings if warning not in shown]


def agents_of(skills: Sequence[ChangedSkill]) -> str:
    return ", ".join(dict.fromkeys(load.agent for skill in skills for load in skill.loads))


def does_not_load(skills: Sequence[ChangedSkill]) -> str:
    """The start of a headline, or nothing."""
    broken = [skill for skill in skills if skill.is_broken]
    if not broken:
        return ""
    names = listed([skill.name for skill in broken], MAX_NAMES)
    agents = (load.agent for skill in broken for load in skill.loads if load.state is LoadState.BROKEN)
    return f"This change keeps {names} from loading in {', '.join(dict.fromkeys(agents))}"


def lacks_evals(skills: Sequence[ChangedSkill]) -> str:
    names = [skill.name for skill in skills if skill.fails and "untested" in skill.missed]
    return f"No evals can run for {listed(names, MAX_NAMES)}, and `untested` is `fail`" if names else ""


def what_was_checked(skills: Sequence[ChangedSkill]) -> str:
    """What a reader can rely on where no evals ran."""
    if not skills:
        return ""
    count = sum(len(skill.findings) for skill in skills)
    its, it_loads = ("its", "It loads") if len(skills) == 1 else ("their", "They load")
    found = (
        f"checks of {its} files found {plural(count, 'thing') + ' to look at' if count else 'nothing new'}."
    )
    if all(_worst_load(skill) is LoadState.LOADS for skill in skills):
        return f"{it_loads} in {agents_of(skills)}, and the {found}"
    return f"The {found}"


def load_remarks(skills: Sequence[ChangedSkill]) -> Iterator[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for skill in skills:
        for load in skill.loads:
            if load.state is LoadState.UNCHECKED:
                names.setdefault((load.agent, load.error), []).append(skill.name)
    for (agent, why), unchecked in names.items():
        which = listed(unchecked, MAX_NAMES)
        yield f"Whether {agent} loads {which} was not checked, which fails nothing. {why}"
