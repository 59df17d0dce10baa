"""Finds the few skills whose prompts a new or changed description is most likely to take."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.probes import probe_for
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.model import Suite, Task
from caliper_ci.specs.plugin_eval.subjects import graders_of_skill_calls, is_named_by, skills_of
from caliper_ci.specs.plugins import is_plugin

MOST_SKILLS = 3
MOST_PROMPTS = 3
"""For each description, and for each of those skills."""
LEAST_SHARED_WORDS = 2
LEAST_SHARE = 0.15
"""Of a prompt's weight, that a description has to share."""
STEM_LETTERS = 6
UNSPACED = "\u3040-\u9fff\uac00-\ud7af"
WORD = rf"[{UNSPACED}](?=([{UNSPACED}]))|[^\W\d_{UNSPACED}]{{3,}}"
"""Scripts without spaces are taken as pairs of characters. It is slow to compile, and seldom needed."""
COMMON_WORD = re.compile(
    "about|all|also|and|any|are|asks?|but|can|could|does|for|from|get|give|has|have|help|here|how|into|its"
    "|just|like|make|more|need|not|one|our|out|please|should|skill|some|that|the|their|them|then|there|these"
    "|they|this|use|used|user|using|wants?|was|what|when|where|which|why|will|with|would|you|your"
)


class Prompt(NamedTuple):
    """A task whose prompt is meant to load one skill."""

    suite: Suite
    task: Task
    skill: str
    words: frozenset[str]


class Contest(NamedTuple):
    """The skills to install beside a suite, and the probes that show whether they take its prompts."""

    rivals: tuple[str, ...] = ()
    probes: tuple[Task, ...] = ()


def find_contests(head: Catalog, redescribed: Iterable[SkillChange]) -> dict[str, Contest]:
    """By the suite's path. Only skills that leave `neighbours` unset are defended so."""
    offered = [change for change in redescribed if change.after.offered_description]
    if not offered:
        return {}
    suites = (reading.suite for reading in head.all_readings() if reading.suite)
    prompts = [prompt for suite in suites for prompt in _prompts_of(suite, head)]
    by_word: dict[str, list[int]] = {}
    for index, prompt in enumerate(prompts):
        for word in prompt.words:
            by_word.setdefault(word, []).append(index)
    # A word that many skills' prompts have says little about any of them.
    skills = len({prompt.skill for prompt in prompts})
    weights = {w: math.log(1 + skills / len({prompts[i].skill for i in at})) for w, at in by_word.items()}
    contests: dict[str, Contest] = {}
    for change in offered:
        words = _words(f"{change.after.name} {change.after.offered_description}")
        shared = Counter(index for word in words for index in by_word.get(word, ()))
        near = (prompts[index] for index in sorted(shared) if shared[index] >= LEAST_SHARED_WORDS)
        for prompt in _most_alike(change, words, [p for p in near if _can_lose_to(change, p, head)], weights):
            rivals, probes = contests.get(prompt.suite.path, Contest())
            contests[prompt.suite.path] = Contest(
                tuple(dict.fromkeys((*rivals, change.folder))),
                tuple(dict.fromkeys((*probes, probe_for(prompt.task, prompt.skill)))),
            )
    return contests


def with_rivals(suite: Suite, contest: Contest, *, runs_anyway: bool) -> Suite:
    """A suite that has no other reason to run is cut down to the probes."""
    skills = (*suite.skills, *contest.rivals)
    if not runs_anyway:
        return replace(suite, skills=skills, tasks=contest.probes, notes=(), unused=())
    # A task that lets the agent choose already shows whether its prompt is taken.
    covered = {task for task in suite.tasks if task.names is None}
    probes = (each for each in contest.probes if each.made_from not in covered and each not in covered)
    return replace(suite, skills=skills, tasks=(*suite.tasks, *probes))


def _prompts_of(suite: Suite, head: Catalog) -> Iterator[Prompt]:
    if not suite.skills or suite.git_skills or head.config.for_skill(suite.skills[0]).neighbours is not None:
        return
    for task in suite.tasks:
        skill = _skill_wanted(task, suite, head)
        is_named = task.prompt.startswith("/") or task.history or (task.rules and task.rules.log)
        if skill is not None and not is_named and not head.skills[skill].loads_only_when_named:
            yield Prompt(suite, task, skill, _words(task.prompt))


def _skill_wanted(task: Task, suite: Suite, head: Catalog) -> str | None:
    if task.trigger:
        return min(task.trigger.required, default=None)
    if task.rules is None:
        return suite.skills[0]
    own, graders = skills_of(suite), graders_of_skill_calls(task)
    wanted = [grader for grader in graders if grader.least]
    if graders and not wanted:  # it asks for silence
        return None
    named = (folder for grader in wanted for folder in own if is_named_by(grader, folder, head.skills))
    words = _words(task.prompt)
    # If this guess is wrong, the probe fails on both arms alike.
    likeliest = max(own, key=lambda f: len(words & _words(head.skills[f].offered_description)), default=None)
    return next(named, likeliest)


def _can_lose_to(change: SkillChange, prompt: Prompt, head: Catalog) -> bool:
    """A declared neighbour is met anyway, and a copy under the same name is no rival."""
    if change.folder in prompt.suite.plugin_parts and prompt.task.names is None:
        return False
    declared = (head.skills[folder] for folder in prompt.suite.skills if not is_plugin(folder))
    return all(skill.install_name.lower() != change.after.install_name.lower() for skill in declared)


def _most_alike(
    change: SkillChange, words: frozenset[str], prompts: Sequence[Prompt], weights: dict[str, float]
) -> list[Prompt]:
    """Ranks by the weight of the words that a prompt shares. Those that the change adds count double."""
    old = _words(f"{change.before.name} {change.before.offered_description}") if change.before else set()

    def weight(of_words: Iterable[str]) -> float:
        return math.fsum(weights[word] for word in of_words)

    def resemblance(prompt: Prompt) -> float:
        shared = prompt.words & words
        return (weight(shared) + weight(shared - old)) / math.sqrt(weight(prompt.words))

    by_skill: dict[str, list[Prompt]] = {}
    for prompt in sorted(prompts, key=resemblance, reverse=True):
        if weight(prompt.words & words) >= LEAST_SHARE * weight(prompt.words):
            by_skill.setdefault(prompt.skill, []).append(prompt)
    return [prompt for own in list(by_skill.values())[:MOST_SKILLS] for prompt in own[:MOST_PROMPTS]]


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    found = (match[0] + (match[1] or "") for match in re.finditer(WORD, text.lower()))
    return frozenset(
        word.removesuffix("s")[:STEM_LETTERS] for word in found if not COMMON_WORD.fullmatch(word)
    )
