"""What a skill may do without asking: its `allowed-tools`, its hooks and its inline commands."""

import fnmatch
import re
from collections.abc import Collection, Iterator

from caliper_ci.documents.document import as_list, as_mapping
from caliper_ci.errors import Problem
from caliper_ci.specs.inline_commands import inline_commands
from caliper_ci.specs.skill_md import SkillMd
from caliper_ci.text.shorten import clip, listed

GRANTS = "allowed-tools"
GRANT = re.compile(r"[^\s,()\[\]\"']+(?:\((?:[^()]|\([^()]*\))*\))?")
MOST_NAMED = 8
COMMAND_CHARACTERS = 120


def changed_powers(before: SkillMd | None, after: SkillMd) -> Iterator[Problem]:
    was, now = _grants(before) if before else [], _grants(after)
    line = after.line_of(GRANTS)
    if added := [grant for grant in now if not _is_covered(grant, was)]:
        cause = f"`{GRANTS}` now lets the skill use these without asking: {listed(added, MOST_NAMED)}."
        yield Problem(cause, "", after.path, line)
    if removed := [grant for grant in was if not _is_covered(grant, now)]:
        cause = f"`{GRANTS}` no longer grants {listed(removed, MOST_NAMED)}."
        yield Problem(
            f"{cause} No eval would notice, as attempts have every permission.", "", after.path, line
        )

    known_hooks = set(_hooks(before)) if before else set()
    for hook in _hooks(after):
        if hook not in known_hooks:
            event, action = hook[0], clip(hook[-1], COMMAND_CHARACTERS)
            yield Problem(f"A new {event} hook runs: {action}", "", after.path, after.line_of("hooks"))

    known_commands = {each.command for each in inline_commands(before.page)} if before else set()
    for each in inline_commands(after.page):
        if each.command not in known_commands:
            known_commands.add(each.command)
            cause = f"A new inline command runs as the skill loads: {clip(each.command, COMMAND_CHARACTERS)}"
            yield Problem(cause, "", after.path, each.line)


def _grants(skill: SkillMd) -> list[str]:
    """They may be a list, or one text with commas or spaces between them."""
    entries = (entry for entry in as_list(skill.front_matter.get(GRANTS)) if isinstance(entry, str))
    found = (grant for entry in entries for grant in GRANT.findall(entry))
    return list(dict.fromkeys(grant for grant in found if grant != "-"))  # a list in YAML that did not parse


def _is_covered(grant: str, others: Collection[str]) -> bool:
    """Whether another grant allows as much, as `Bash` and `Bash(git *)` do for `Bash(git log:*)`."""
    tool, rule = _parts(grant)
    for other_tool, other_rule in map(_parts, others):
        allows_the_rule = _matches(rule, other_rule) or _matches(f"{rule} ", other_rule)
        if _matches(tool, other_tool) and allows_the_rule:
            return True
    return False


def _parts(grant: str) -> tuple[str, str]:
    tool, _, rule = grant.partition("(")
    return tool, re.sub(r":\*$", " *", rule.removesuffix(")").strip()) or "*"


def _matches(text: str, pattern: str) -> bool:
    """Only `*` is a wildcard."""
    return fnmatch.fnmatchcase(text, re.sub(r"[?[]", r"[\g<0>]", pattern))


def _hooks(skill: SkillMd) -> Iterator[tuple[str, str, str]]:
    """Each hook's event, matcher and action."""
    for event, groups in as_mapping(skill.front_matter.get("hooks")).items():
        for group in map(as_mapping, as_list(groups)):
            for hook in map(as_mapping, as_list(group.get("hooks", group))):
                action = hook.get("command") or hook.get("url") or hook.get("prompt")
                if action:
                    words = [action, *as_list(hook.get("args"))]
                    yield str(event), str(group.get("matcher", "")), " ".join(map(str, words))
