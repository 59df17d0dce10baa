"""Run a repository's own workflows through act. GitHub's actions are those in stand-ins/."""

import re
from pathlib import Path

from caliper_ci.onboarding.setup_files import PLACEHOLDER_ACTION
from tests.container.act import ROOT, TOKEN, act, copy_action
from tests.support.engine import CACHE
from tests.support.git_remote import git, make_merge_commit, serve_repository
from tests.support.github_fake import NUMBER, issue_comment_event, pull_request_event

STAND_INS = Path(__file__).with_name("stand-ins")
SHARDED = ".github/workflows/sharded.yml"


class Hosted:
    """`repo` has a pull request from `change` into `main`. `store` keeps caches and artifacts."""

    def __init__(self, engine, repo, github, model, store):
        self.engine, self.repo, self.github, self.model, self.store = engine, repo, github, model, store
        self.run_id = 0
        self.volumes = f"--volume {store}:/store"
        copy_action(store / "action")
        (store / "action" / SHARDED).parent.mkdir(parents=True)
        # act leaves `strategy.job-index` empty (nektos/act#5976).
        sharded = (ROOT / SHARDED).read_text().replace("strategy.job-index", "matrix.shard")
        (store / "action" / SHARDED).write_text(sharded)

    def provide_agents(self):
        """Spares each job the install, which takes longer than its attempts."""
        self.volumes += f" --volume {CACHE}/agents:/opt/agents"

    def open_pull(self, **pull):
        """Returns its head and its base."""
        head, base = git(self.repo, "rev-parse", "change", "main").split()
        make_merge_commit(self.repo, number=NUMBER, base=base, head=head)
        self.github.add_pull(head_sha=head, base_sha=base, **pull)
        return head, base

    def push(self):
        return self.run("pull_request", pull_request_event(*self.open_pull()), f"refs/pull/{NUMBER}/merge")

    def edit_title(self):
        event = pull_request_event(*self.open_pull())
        event.update(action="edited", changes={"title": {"from": "An old title"}})
        return self.run("pull_request", event, f"refs/pull/{NUMBER}/merge")

    def comment(self, body, login="maintainer"):
        self.github.permissions.update(maintainer="write", stranger="read")
        comment = self.github.add_comment(body, login=login)
        return self.run("issue_comment", issue_comment_event(comment))

    def run(self, name, payload, ref="refs/heads/main"):
        """Whether every job passed."""
        self.run_id += 1
        flags = [
            *("--no-skip-checkout", "--container-daemon-socket", self.engine.url),
            *("--container-options", self.volumes),
            *(f"--env=GITHUB_RUN_ID={self.run_id}", f"--env=GITHUB_REF={ref}"),
            *(f"--local-repository={action}={folder}" for action, folder in self._actions().items()),
        ]
        with serve_repository(self.repo, TOKEN) as server:
            addresses = {"api": self.github.url, "server": server, "model": self.model.url}
            return act(self.engine, self.repo, (name, payload), flags, **addresses).returncode == 0

    def artifact(self, name):
        """The last run's."""
        return self.store / "artifacts" / str(self.run_id) / name

    def _actions(self):
        files = [ROOT / SHARDED, *self.repo.glob(".github/workflows/*.yml")]
        used = re.findall(r"uses: actions/([\w-]+)\S*@(\w+)", "".join(file.read_text() for file in files))
        theirs = {f"actions/{name}@{ref}": STAND_INS / name for name, ref in used}
        return theirs | {PLACEHOLDER_ACTION: self.store / "action"}
