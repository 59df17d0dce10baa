"""One evaluation on GitHub, from the pending status to the comment. Every event goes through here."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from caliper_ci.bot import publish
from caliper_ci.bot.commits import Commits
from caliper_ci.bot.state import Accept, Rerun, state_of
from caliper_ci.bot.step import Step
from caliper_ci.bot.thread import Thread
from caliper_ci.errors import ExpectedError
from caliper_ci.github.client import GitHubError
from caliper_ci.github.pulls import StatusState, set_status
from caliper_ci.github.workflow import annotation
from caliper_ci.prepare.request import Request
from caliper_ci.repo.git import open_repo
from caliper_ci.report.escape import one_line
from caliper_ci.report.headline import headline
from caliper_ci.results.result import Result, Verdict
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.exit_code import error_result

STATUS_STATES: dict[Verdict, StatusState] = {
    Verdict.FAILED: "failure",
    Verdict.BAD_INPUT: "failure",
    Verdict.NOT_MEASURED: "error",
    Verdict.HELD: "pending",
}


@dataclass(frozen=True)
class Target:
    """Where a result is reported."""

    commit: str | None = None
    """Gets the status."""
    thread: Thread | None = None
    """Is read for acceptances."""
    posts: bool = True
    """Whether the thread gets the comment."""
    read_only: bool = False
    """The token is a fork's, so failing to write is expected."""
    head_only: bool = False
    """Nothing was compared, so the status has a name of its own, and cannot clear a pull request."""
    approves: bool = False
    accept: Accept | None = None
    rerun: Rerun | None = None
    note: str = ""


@dataclass(frozen=True)
class Bot:
    step: Step
    diff: Callable[[Request, OutFolder], Result]
    emit: Callable[[str], None]
    """Prints a workflow command."""
    not_cleared: set[str | None] = field(default_factory=set)

    def thread(self, number: int) -> Thread:
        thread = Thread(self.step.api, number, self.step.marker)
        with self.tolerating("Earlier comments were not read."):
            thread.load()
        return thread

    def evaluate(self, target: Target, make_request: Callable[[Commits], Request]) -> Result:
        started, out = time.time(), None
        try:
            out = publish.open_out_folder(self.step)
            with open_repo(self.step.workspace) as repo:
                request = self._with_history(make_request(Commits(repo, self.step)), target)
            if not (request.hold or request.shard or request.merge):
                self._set_status(target, "pending", "Running")
            result = self.diff(request, out)
        except ExpectedError as error:
            result = error_result(error)
        except Exception:
            self._set_status(target, "error", "caliper-ci crashed; see the job's log")
            raise
        if target.note:
            result = result.model_copy(update={"notes": (*result.notes, target.note)})
        return self.report(target, result, out, started)

    def report(
        self, target: Target, result: Result, out: OutFolder | None = None, started: float = 0
    ) -> Result:
        with self.tolerating("The summary or the output files were not written."):
            publish.write_reports(self.step, result, out)
        url = None
        # A run is mostly cancelled because a newer one has started, whose report must stand.
        if result.verdict is not Verdict.CANCELLED and not self.step.is_partial:
            for line in publish.annotations(result):
                self.emit(line)
            url = self._post(target, result, started)
            newer = target.thread.newer if target.thread else None
            verdict: Verdict = result.verdict
            sentence = headline(result).sentence
            if newer and newer.head == target.commit:  # its status may be hidden under our "Running"
                verdict, sentence = (
                    newer.verdict,
                    headline(newer.result).sentence if newer.result else "See the comment",
                )
            state = STATUS_STATES.get(verdict, "success")
            # Pull requests can share a commit, and a harmless one must not clear the other.
            if state != "success":
                self.not_cleared.add(target.commit)
            if state != "success" or target.commit not in self.not_cleared:
                self._set_status(target, state, sentence, url)
        publish.set_outputs(self.step, result, url)
        return result

    @contextlib.contextmanager
    def tolerating(self, consequence: str, expected: bool = False) -> Iterator[None]:
        """Failing to report keeps the verdict's exit code."""
        try:
            yield
        except (GitHubError, OSError) as error:
            self.emit(annotation("notice" if expected else "warning", f"{consequence} {error}"))

    def _with_history(self, request: Request, target: Target) -> Request:
        if target.thread is None:
            return request
        accepts = [*target.thread.state.accepts, *filter(None, [target.accept])]
        with self.tolerating("Acceptances could not be checked, and do not count.", target.read_only):
            request = replace(request, acceptances=target.thread.acceptances(accepts))
        return replace(request, previous=target.thread.state.result, reruns=target.thread.state.reruns)

    def _post(self, target: Target, result: Result, started: float) -> str | None:
        if target.thread and target.commit and target.posts:
            state = state_of(result, target.commit, self.step.run_id, started)
            accepts = (target.accept,) if target.accept else ()
            reruns = target.rerun.suites_in(result) if target.rerun else {}
            state = state.model_copy(
                update={"approved": target.approves, "accepts": accepts, "reruns": reruns}
            )
            with self.tolerating(
                "The comment was not posted; the report is in the job summary.", target.read_only
            ):
                return target.thread.post(result, state)
        return None

    def _set_status(
        self, target: Target, state: StatusState, description: str, url: str | None = None
    ) -> None:
        if target.commit and self.step.sets_status:
            with self.tolerating("The commit status was not set.", target.read_only):
                set_status(
                    self.step.api,
                    target.commit,
                    state,
                    context=self.step.name + "/head" * target.head_only,
                    description=one_line(description, 140),
                    url=url or self.step.run_url,
                )
