"""What the load check says of a skill that does not load."""

from caliper_ci.errors import Problem
from caliper_ci.specs.skill_md import SkillMd

STOP_QUOTING = (
    "The CLI takes an exclamation mark before a backtick for a command, even in an example. "
    "Reword it, or move it to a reference file."
)
GRANT_IT = "Grant the command in `allowed-tools`, or have the agent run it as a step."
MEND_IT = "Fix the command, or have the agent run it as a step."
MAY_BE_THE_BOX = "The check has no network, project files, arguments or extra tools, so it may load for you."
FAILS_ANYWAY = "It also needs something that the check lacks, so it may load with your settings."


def fails_to_load(skill: SkillMd, agent: str, line: int, fix: str, *, is_sure: bool) -> Problem:
    cause = f"{agent} cannot load {skill.name}." if is_sure else f"{agent} could not load {skill.name} here."
    return Problem(cause, fix, skill.path, line)


def not_listed(skill: SkillMd, agent: str, *, has_its_name: bool) -> Problem:
    cause = f"{agent} does not list {skill.name}, so no agent will choose it."
    if has_its_name:
        cause = (
            f"{agent} lists {skill.name} without its description, so an agent cannot tell when to load it."
        )
    # These say what our own reading of the file found wrong, which is the likely cause.
    flaw = next(iter(skill.warnings), None)
    fix = f"{flaw.cause} {flaw.fix}" if flaw else "Check its `name` and `description`."
    return Problem(cause, fix, skill.path, flaw.line if flaw else 1)


def no_plugin(skill: SkillMd, agent: str) -> Problem:
    return Problem(f"{agent} cannot load the plugin that {skill.name} needs.", "", skill.path, 1)


def hidden(skill: SkillMd) -> Problem:
    key = "disable-model-invocation"
    cause = f"With `{key}`, {skill.name} is no longer listed for the agent to choose."
    return Problem(cause, "", skill.path, skill.line_of(key))
