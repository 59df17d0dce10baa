"""Output folders of any size, from made-up results and transcripts."""

from dataclasses import dataclass, field

from caliper_ci.errors import ExitCode
from caliper_ci.jobs.save_reports import save_reports
from caliper_ci.model import BASE, HEAD, Role, Suite, Task, Transcript, Turn
from caliper_ci.results.result import (
    Cause,
    Diagnosis,
    Provenance,
    Result,
    Status,
    SuiteResult,
    Tally,
    TaskResult,
    Verdict,
)
from caliper_ci.store.out_folder import OutFolder, SuiteRun
from tests.support.results import failing, passing

FAILING_ARM = {Status.REGRESSED: HEAD, Status.UNCONFIRMED: HEAD, Status.IMPROVED: BASE}
ANSWERS = {BASE: "Hello from greet.", HEAD: "Go away."}


def call(tool="Bash", **arguments):
    return Turn(Role.TOOL_USE, tool_name=tool, tool_input=arguments)


def output(text):
    return Turn(Role.TOOL_RESULT, text)


def prose(text):
    return Turn(Role.ASSISTANT, text)


@dataclass
class MadeTask:
    name: str = "Greets"
    status: Status = Status.REGRESSED
    answers: dict = field(default_factory=ANSWERS.copy)
    """By arm. An arm with none has no transcript."""
    turns: dict = field(default_factory=dict)
    rounds: int = 1
    reason: str = "It was rude."


@dataclass
class MadeSuite:
    tasks: list
    skill: str = "greet"
    model: str = "claude-code"
    thresholds: tuple = ()

    @property
    def spec(self):
        return f"skills/{self.skill}/{self.skill}.eval.yaml"


def write_run(path, suites, **fields):
    """Saves the suites' attempts and reports in `path`. `fields` go to the result."""
    out = OutFolder(path)
    for suite in suites:
        _save_attempts(out, suite)
    results = list(map(_suite_result, suites))
    verdict = {"exit_code": ExitCode.OK, "verdict": Verdict.PASSED}
    if any(suite.regressed for suite in results):
        verdict = {"exit_code": ExitCode.BAR_MISSED, "verdict": Verdict.FAILED}
    provenance = Provenance({suite.spec: "0" * 64 for suite in suites}, {}, {})
    save_reports(out, Result(suites=results, provenance=provenance, **verdict | fields))
    return path


def _save_attempts(out, made):
    suite = Suite(made.spec, "caliper", tuple(Task(t.name, f"Prompt of {t.name}") for t in made.tasks))
    run = SuiteRun(f"{made.spec} {made.model}", made.spec, made.model)
    for task, script in zip(suite.tasks, made.tasks, strict=True):
        for arm, answer in script.answers.items():
            attempt = failing(script.reason) if arm == FAILING_ARM.get(script.status) else passing()
            transcript = Transcript(tuple(script.turns.get(arm, ())), answer)
            for number in range(1, script.rounds + 1):
                out.save_attempt(run, suite, task, number, arm, attempt, transcript)


def _suite_result(made):
    return SuiteResult(
        skill=made.skill,
        spec=made.spec,
        key=made.spec,
        model=made.model,
        tasks=[_task_result(task, made.skill) for task in made.tasks],
        total_tasks=len(made.tasks),
        regressed=any(task.status is Status.REGRESSED for task in made.tasks),
        thresholds=made.thresholds,
    )


def _task_result(made, skill):
    failing_arm = FAILING_ARM.get(made.status)
    base, head = (
        Tally(passed=0 if arm == failing_arm else made.rounds, usable=made.rounds, unusable=0)
        for arm in (BASE, HEAD)
    )
    diagnosis = Diagnosis(cause=Cause.BODY, reason=made.reason, skills=(skill,), reproduce="caliper-ci diff")
    return TaskResult(
        name=made.name,
        status=made.status,
        delta=(head.passed - base.passed) / made.rounds,
        base=base,
        head=head,
        diagnosis=diagnosis if failing_arm == HEAD else None,
    )
