"""The words for what a reader should know about how a run went. They are stored in the result's `notes`."""

from collections.abc import Iterable, Sequence

from caliper_ci.config import CONFIG_FILE, Config
from caliper_ci.grading.judge import Trial
from caliper_ci.model import Attempt, Engine, Skill, Suite
from caliper_ci.report.problems import JUDGE_DOUBTS, PATHS_ADVICE
from caliper_ci.text.shorten import listed

RERUN_STANDS = "The verdict of the last `/caliper rerun` stands, since nothing that it measured has changed."
NO_CUSTOMIZATIONS = "the spec asks for user customizations; only `run --user-customizations` loads them."
RAN_ONCE = "Tasks that ran once cannot show whether they are flaky."


def suite_notes(suite: Suite, *, has_customizations: bool = False) -> tuple[str, ...]:
    if suite.asks_for_customizations and not has_customizations:
        return (NO_CUSTOMIZATIONS, *suite.notes)
    return suite.notes


def obstacles(attempts: Sequence[Attempt], config: Config, *, from_a_stranger: bool) -> list[str]:
    """Says what the box kept failing attempts from doing."""
    return [*_refused_hosts(attempts, config, from_a_stranger=from_a_stranger), *_missing_commands(attempts)]


def _missing_commands(attempts: Iterable[Attempt]) -> list[str]:
    names = list(dict.fromkeys(name for attempt in attempts for name in attempt.missing_commands))
    if not names:
        return []
    return [
        f'Failing attempts met "command not found" for {listed(names)}. If a skill needs such a tool, list '
        f"its Debian package under `sandbox_packages` in the base's {CONFIG_FILE}. "
        "Outside the docker sandbox, install it system-wide."
    ]


def _refused_hosts(attempts: Iterable[Attempt], config: Config, *, from_a_stranger: bool) -> list[str]:
    hosts = list(dict.fromkeys(host for attempt in attempts for host in attempt.refused))
    if not hosts:
        return []
    if from_a_stranger and config.network == "none":
        fix = "A fork's code gets no network, unless the workflow sets the input `network`."
    else:
        fix = f"To allow a host, list it with its port under `network_allow` in the base's {CONFIG_FILE}."
    cause = f"Under `network: {config.network}`, failing attempts could not connect to {listed(hosts)}."
    return [f"{cause} {fix}"]


def unseen_evidence(attempts: Iterable[Attempt]) -> list[str]:
    """Names the output that the judge did not see whole, since a regression in it would go unnoticed."""
    unseen = list(dict.fromkeys(name for attempt in attempts for name in attempt.unseen))
    if not unseen:
        return []
    cause = "Evidence was cut to fit or could not be shown, so the judge did not see all of"
    return [f"{cause}: {listed(unseen)}. An `assert` can check such output whole."]


def cut_short(config: Config, limit: str, fewest_rounds: int | None) -> str:
    """`fewest_rounds` is given if some task that ran got fewer than `k`."""
    sentence = f"The run was cut short by {limit} ({getattr(config, limit):g})"
    return f"{sentence}, so k was lowered to {fewest_rounds}." if fewest_rounds else f"{sentence}."


def pairs_cost_more(settings: Sequence[str], k: int, attempts: int, head_first: int) -> str:
    names = " and ".join(f"`{key}`" for key in settings)
    return (
        f"With {names}, each task runs {k} times on each arm: {attempts} attempts in place of {head_first}."
    )


def fewer_shards(count: int) -> str:
    return f"To keep to the budget, there are no more shards than {count}."


def no_price(models: Sequence[str], config: Config) -> str:
    what = listed(models, 3) if models else "this agent's calls"
    limits = f"max_attempts ({config.max_attempts}) and max_minutes ({config.max_minutes:g})"
    return f"No price is known for {what}, so max_cost does not count it. The limits that hold are {limits}."


def judge_doubts(trial: Trial | None) -> list[str]:
    return [str(JUDGE_DOUBTS[trial])] if trial in JUDGE_DOUBTS else []


def cache_not_written(error: OSError) -> str:
    return f"The cache could not be written: {error.strerror}."


def body_not_tested(skill: str) -> str:
    return f"No graded attempt loaded {skill}, so the change to its body was not tested."


def never_offered(skill: Skill, engine: Engine) -> str:
    if skill.needs_paths:
        return f"{engine.backend} never offered {skill.name}, since it has `paths`. {PATHS_ADVICE}"
    return f"{engine.backend} would not load the head's {skill.name}. Check its front matter."


def wrong_skills_loaded(wanted: list[str], loaded: list[str], called_in_vain: list[str]) -> str:
    sentence = f"Expected {', '.join(wanted) or 'no skill'} to load"
    sentence += f"; the agent loaded {', '.join(loaded) or 'no skill'}"
    if called_in_vain:
        sentence += f", and called for {', '.join(called_in_vain)} in vain"
    return f"{sentence}."
