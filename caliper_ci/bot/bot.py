"""One evaluation on GitHub, from the pending status to the comment. Every event goes through here."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from caliper_ci.bot import publish
from caliper_ci.bot.step import Checkout, Step
from caliper_ci.bot.thread import Accept, Thread, state_of
from caliper_ci.errors import Cancelled, ExpectedError
from caliper_ci.github.client import GitHubError
from caliper_ci.github.pulls import StatusState, set_status
from caliper_ci.github.workflow import annotation
from caliper_ci.jobs.job import History, Job, RerunOf
from caliper_ci.repo.git import open_repo
from caliper_ci.report.escape import one_line
from caliper_ci.report.headline import headline
from caliper_ci.results.result import Result, Verdict
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.without_a_plan import error_result

STATUS_STATES: dict[Verdict, StatusState] = {
    Verdict.FAILED: "failure",
    Verdict.BAD_INPUT: "failure",
    Verdict.NOT_MEASURED: "error",
    Verdict.HELD: "pending",
}


@dataclass(frozen=True)
class Target:
    """Where a result is reported, and what the `/caliper` command that asked for it adds."""

    commit: str | None = None
    """The commit that gets the status."""
    thread: Thread | None = None
    """The pull request's comments, which are read for acceptances."""
    posts_comment: bool = True
    read_only: bool = False
    """The token is a fork's, so failing to write is expected."""
    head_only: bool = False
    """Nothing was compared, so the status has a name of its own, and cannot clear a pull request."""
    approved: bool = False
    """Whether a maintainer has read this commit, and asked for it to be run."""
    accepts: tuple[Accept, ...] = ()
    rerun: RerunOf | None = None
    rerun_comment: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bot:
    step: Step
    run: Callable[[Job, OutFolder], Result]
    emit: Callable[[str], None]
    """Prints a workflow command."""
    blocked_commits: set[str | None] = field(default_factory=set)
    """Those whose status is not green. A harmless pull request that shares one must not turn it green."""
    running_commits: set[str | None] = field(default_factory=set)
    """Those whose status waits for this step's verdict."""

    def thread(self, number: int, base_branch: str = "") -> Thread:
        thread = Thread(self.step.api, number, f"<!-- {self.step.name} -->", base_branch)
        with self.tolerating("Earlier comments were not read."):
            thread.load()
        return thread

    def evaluate(self, target: Target, make_job: Callable[[Checkout], Job]) -> Result:
        """Makes the job, runs it and reports it. An expected error in any of that is reported too."""
        started = time.time()
        try:
            result, out = self._measure(target, make_job)
            result = self.report(target, result, out, started)
        except Cancelled:
            self._end_cancelled_status(target, started)
            raise
        except Exception:
            self._set_status(target, "error", "caliper-ci crashed; see the job's log")
            raise
        if result.verdict is Verdict.CANCELLED:
            self._end_cancelled_status(target, started)
        return result

    def job_for(self, target: Target, make_job: Callable[[Checkout], Job]) -> Job:
        with open_repo(self.step.workspace, self.step.remote) as repo:
            job = make_job(Checkout(repo, self.step))
        return replace(job, history=self._history(target), rerun=target.rerun, notes=target.notes)

    def _measure(
        self, target: Target, make_job: Callable[[Checkout], Job]
    ) -> tuple[Result, OutFolder | None]:
        out = None
        try:
            out = publish.open_out_folder(self.step)
            job = self.job_for(target, make_job)
            if not (job.hold or job.sharding.shard or job.sharding.merge):
                self.running_commits.add(target.commit)
                self._set_status(target, "pending", "Running")
            return self.run(job, out), out
        except ExpectedError as error:
            return error_result(error, target.notes), out

    def report(
        self, target: Target, result: Result, out: OutFolder | None = None, started: float = 0
    ) -> Result:
        if not result.links.run:  # a verdict that is only repeated links to the run that measured it
            result = replace(result, links=self.step.links)
        with self.tolerating("The summary or the output files were not written."):
            publish.write_reports(self.step, result, out)
        url = None
        # A run is mostly cancelled because a newer one has started, whose report must stand.
        if result.verdict is not Verdict.CANCELLED and not self.step.is_partial:
            for line in publish.annotations(result):
                self.emit(line)
            url = self._post(target, result, started)
            self._set_final_status(target, result, url)
        publish.set_outputs(self.step, result, url)
        return result

    @contextlib.contextmanager
    def tolerating(self, consequence: str, *, expected: bool = False) -> Iterator[None]:
        """Turns a failure to report into an annotation, so that the verdict keeps its exit code."""
        try:
            yield
        except (GitHubError, OSError) as error:
            self.emit(annotation("notice" if expected else "warning", f"{consequence} {error}"))

    def _history(self, target: Target) -> History:
        if target.thread is None:
            return History()
        state, acceptances = target.thread.state, {}
        consequence = "Acceptances could not be checked, and do not count."
        with self.tolerating(consequence, expected=target.read_only):
            acceptances = target.thread.acceptances(state.accepts + target.accepts)
        previous = None if target.thread.is_for_another_base else state.result
        return History(previous, acceptances, state.reruns)

    def _post(self, target: Target, result: Result, started: float) -> str | None:
        """Returns the comment's address, if there is one."""
        if not (target.thread and target.commit and target.posts_comment):
            return None
        keys = [suite.key for suite in result.suites if target.rerun and target.rerun.covers(suite.skill)]
        reruns = dict.fromkeys(keys, target.rerun_comment)
        state = state_of(result, target.commit, self.step.run_id, started)
        state = replace(state, approved=target.approved, accepts=target.accepts, reruns=reruns)
        consequence = "The comment was not posted; the report is in the job summary."
        with self.tolerating(consequence, expected=target.read_only):
            return target.thread.post(result, state)
        return None

    def _set_final_status(self, target: Target, result: Result, url: str | None) -> None:
        verdict, sentence = result.verdict, headline(result).sentence
        newer = target.thread.newer if target.thread else None
        if newer and newer.head == target.commit:  # its status may be hidden under our "Running"
            verdict = newer.verdict
            sentence = headline(newer.result).sentence if newer.result else "See the comment"
        state = STATUS_STATES.get(verdict, "success")
        if state != "success":
            self.blocked_commits.add(target.commit)
        if state != "success" or target.commit not in self.blocked_commits:
            self._set_status(target, state, sentence, url)
        self.running_commits.discard(target.commit)

    def _end_cancelled_status(self, target: Target, started: float) -> None:
        """No later run may come to replace "Running", as when the job ran out of time."""
        if not (self.step.sets_status and target.commit in self.running_commits):
            return
        if target.thread:
            with self.tolerating("Earlier comments were not read."):
                target.thread.load()
            if target.thread.state.head == target.commit and target.thread.state.started > started:
                return  # a newer run has set the status since
        self._set_status(target, "error", "Cancelled before a verdict; run it again")

    def _set_status(self, target: Target, state: StatusState, sentence: str, url: str | None = None) -> None:
        if not (target.commit and self.step.sets_status):
            return
        name = f"{self.step.name}/head" if target.head_only else self.step.name
        text, url = one_line(sentence), url or self.step.run_url
        with self.tolerating("The commit status was not set.", expected=target.read_only):
            set_status(self.step.api, target.commit, state, context=name, description=text, url=url)
