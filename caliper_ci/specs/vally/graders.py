"""Reads a stimulus's graders as checks, and names each grader that is not run."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from caliper_ci.documents.document import as_flag, as_mapping
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.cases import prompt_as_name, unique
from caliper_ci.specs.fields import Fields, Unused
from caliper_ci.specs.unused_parts import quoted
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.prompt_grader import read_prompt_grader
from caliper_ci.specs.vally.static_graders import read_static
from caliper_ci.specs.vally.tool_calls import read_tool_calls
from caliper_ci.specs.vally.values import BadValue, NotRun, bad_value
from caliper_ci.vally_types import CallGrader, CommandGrader, FileGrader, SkillGrader, StaticGrader

SKILL_INVOCATION = "skill-invocation"
ANY_SKILL = "*"
"""Vally takes this for a name, but suites use it to keep their own skill from loading."""
OLD_CONSTRAINTS = {
    "expect_tools": ("tool-calls", "required"),
    "reject_tools": ("tool-calls", "disallowed"),
    "expect_skills": (SKILL_INVOCATION, "required"),
    "reject_skills": (SKILL_INVOCATION, "disallowed"),
}
"""Earlier versions of Vally had these in place of graders."""
ONLY_COMPARES = "It compares two runs, and grades no single one. `caliper-ci lift` does that."
NEEDS_A_JUDGE = "Vally does not grade it either. Add a grader of type `prompt`."
CANNOT_LOAD = "No such skill is installed, so it could never load. Correct the name, or add it to `skills`."
HIDDEN_FILES = "Files are not added for grading. Have the command itself make what it needs."


def grader_entries(stimulus: Fields) -> Iterator[Fields]:
    """Yields each grader as it is written, and then those that the old constraints stand for."""
    yield from (Fields(place, as_mapping(entry)) for place, entry in stimulus.items("graders"))
    constraints = Fields(stimulus.place_of("constraints"), as_mapping(stimulus.peek("constraints")))
    for key, (kind, role) in OLD_CONSTRAINTS.items():
        if names := constraints.peek(key):
            yield Fields(constraints.place_of(key), {"type": kind, "config": {role: names}})


@dataclass
class GraderReader:
    stimulus: Fields
    turns: int
    owner: str
    """The name of the skill that the suite belongs to."""
    installed_name: Callable[[str], str | None]
    """Returns None for a name that no installed skill has."""
    has_servers: bool
    has_hidden_files: bool
    instructions: list[str] = field(default_factory=list)
    """Those of its `prompt` graders that have a rubric."""
    _rubric: list[str] = field(default_factory=list)

    def checks(self, weights: Mapping[str, float]) -> list[Check]:
        """Raises BadValue. A type's weight is shared by its graders, and a grader's by its checks."""
        self._rubric = [text.strip() for text in values.texts(self.stimulus, "rubric")]
        graders = [(entry, checks) for entry in self._entries() if (checks := self._checks_if_run(entry))]
        if self._rubric:
            self.stimulus.unused.append(
                Unused(self.stimulus.place_of("rubric"), "`rubric`", NEEDS_A_JUDGE, True)
            )
        of_type = Counter(entry.text("type") for entry, _ in graders)
        found = []
        for entry, checks in graders:
            kind = entry.text("type") or ""
            weight = weights.get(kind, 0) / of_type[kind] if weights else 1
            found += [replace(check, weight=weight / len(checks)) for check in checks]
        names = unique(check.name for check in found)
        return [replace(check, name=name) for check, name in zip(found, names, strict=True)]

    def _entries(self) -> Iterator[Fields]:
        yield from grader_entries(self.stimulus)
        # dotnet/skills and its forks mark a prompt that must leave the skill alone in this way.
        if as_flag(self.stimulus.get("expect_activation")) is False:
            silence = {"type": SKILL_INVOCATION, "config": {"disallowed": [self.owner]}}
            yield Fields(self.stimulus.place_of("expect_activation"), silence)

    def _checks_if_run(self, entry: Fields) -> list[Check]:
        kind = values.text(entry, "type")
        what = f"the grader {quoted(kind)}"
        if kind == "pairwise":
            self.stimulus.unused.append(Unused(entry.place, what, ONLY_COMPARES))
            return []
        try:
            return self._checks_of(entry, kind)
        except NotRun as error:
            what = f"{what} {error.what}".strip()
            self.stimulus.unused.append(Unused(entry.place, what, error.fix, is_check=True))
            return []

    def _checks_of(self, entry: Fields, kind: str) -> list[Check]:
        name, config, turn = entry.text("name") or "", values.mapping(entry, "config"), self._turn_of(entry)
        entry.used.add("description")
        values.refuse_other_keys(entry)
        if kind == "prompt":
            checks, instructions = read_prompt_grader(config, name, self._rubric, turn)
            values.refuse_other_keys(config)
            self._rubric = []  # a second grader is there for instructions of its own
            self.instructions.append(instructions)
            return checks
        grader, subject = self._static(kind, config, turn)
        values.refuse_other_keys(config)
        if self.has_hidden_files and isinstance(grader, FileGrader | CommandGrader):
            raise NotRun("beside a `grading_environment`", HIDDEN_FILES)
        label = f"{kind} {subject}".strip()
        if config.peek("negate") is not None and as_flag(config.peek("negate")) != ("-not-" in kind):
            label += " (negated)"
        return [Check(name or prompt_as_name(label), CheckKind.GRADER, (label,), grader=grader)]

    def _static(self, kind: str, config: Fields, turn: int | None) -> tuple[StaticGrader, str]:
        grader: SkillGrader | CallGrader
        if kind == SKILL_INVOCATION:
            grader = self._skill_grader(config, turn)
            wanted = list(grader.required)
        elif kind == "tool-calls":
            grader = read_tool_calls(config, turn, has_servers=self.has_servers)
            wanted = [str(match) for match in (*grader.required, *grader.sequence)]
        else:
            return read_static(kind, config, turn, self.turns - 1)
        return grader, ", ".join([*wanted, *(f"not {each}" for each in grader.disallowed)])

    def _turn_of(self, entry: Fields) -> int | None:
        turn = values.number(entry, "turn", most=self.turns - 1)
        return None if turn is None or self.turns == 1 else int(turn)

    def _skill_grader(self, config: Fields, turn: int | None) -> SkillGrader:
        required, disallowed = (values.texts(config, key) for key in ("required", "disallowed"))
        disallowed = [self.owner if name == ANY_SKILL else name for name in disallowed]
        if not (required or disallowed):
            raise BadValue(config.place, "the grader names no skill", "Give it `required` or `disallowed`.")
        for name in required:
            if self.installed_name(name) is None:
                flaw = f"names '{name}', which is no skill of this repository"
                raise bad_value(config, "required", flaw, "Correct the name.")
        for name in disallowed:
            if self.installed_name(name) is None:
                what = f"{quoted(name)} under `disallowed`"
                self.stimulus.unused.append(Unused(config.place_of("disallowed"), what, CANNOT_LOAD))
        return SkillGrader(
            tuple(filter(None, map(self.installed_name, required))),
            tuple(filter(None, map(self.installed_name, disallowed))),
            turn,
        )
