"""Real agent CLIs from .tools, run through the real sandbox and key proxy against the scripted model."""

import contextlib
import json
import os
import re
import shutil
import threading

import psutil

from caliper_ci.agents.install import check_needs, installed_path
from caliper_ci.agents.registry import agent_for
from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.model import Arm, File, Skill, Suite, Usage
from caliper_ci.proxy.calls import Calls
from caliper_ci.rehearsal.server import RehearsalServer
from caliper_ci.rehearsal.wire import tokens
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.fault_rules import find_fault
from caliper_ci.runner.session import open_session
from caliper_ci.sandbox.installs import own_python
from tests.support.cli import ROOT
from tests.support.requirements import unavailable

TOOLS = (ROOT / ".tools").resolve()
PYTHON_IN_A_BOX = str(own_python().executable)
KEY = "sk-dummy-fedcba9876543210"


def search_path(agent):
    """A PATH with our own install of the agent and what it needs, for use only where there is no network."""
    executable = installed_path(agent, TOOLS)
    if not executable.exists():
        unavailable(f"{agent.NAME} is not installed: run scripts/setup dev")
    if any(stats.isup for name, stats in psutil.net_if_stats().items() if name != "lo"):
        unavailable("agents run only with no network: use scripts/test")
    node = shutil.which("node", path=f"{TOOLS}/node/bin:{os.environ['PATH']}") or "/usr/bin/node"
    path = f"{executable.parent}:{os.path.dirname(node)}:/usr/bin:/bin"
    try:
        check_needs(agent, {"PATH": path})
    except CannotMeasure as error:
        unavailable(str(error))
    return path


def fault_in(transcript):
    """By the CLI's own report alone."""
    return find_fault(transcript, Calls(), upstream=None, timeout=None, cut_short=False)


class Model(RehearsalServer):
    """Keeps what it was asked, and can give another model's name once it has ordered an `echo`."""

    def __init__(self):
        super().__init__(key=KEY)
        self.reset()

    def reset(self):
        self.requests, self.outages, self.switches = [], 0.0, False
        self.model, self.billed = RehearsalServer.model, Usage(0, 0)

    def reply_to(self, path, request):
        self.requests.append(request)
        reply = super().reply_to(path, request)
        if self.switches and b"echo" in reply[1]:
            self.model = "another-model"
        if len(request.get("tools") or ()) != 1:  # Grok asks for a title on the side, and does not count it
            self._bill(request, reply[1])
        return reply

    def _bill(self, request, reply):
        fresh = tokens((request.get("messages") or request["input"])[-1])
        output = int(re.search(rb'"(?:output|completion)_tokens": (\d+)', reply)[1])
        so_far = self.billed
        self.billed = Usage(
            so_far.input + fresh, so_far.output + output, so_far.cache_read + tokens(request) - fresh
        )

    def fail_with(self, status):
        self.outages, self.outage_status = 1.0, status

    @property
    def heard(self):
        return json.dumps(self.requests)


class Bench:
    def __init__(self, engine, session, model):
        self.engine, self.session, self.model = engine, session, model

    def attempt(self, task, skills, **suite):
        """`skills` holds the text of each SKILL.md, by name."""
        installed = tuple(
            Skill(name, name, (File("SKILL.md", text.encode()),)) for name, text in skills.items()
        )
        suite = Suite("a.eval.yaml", "caliper", (task,), tuple(skills), **suite)
        arm = Arm("head", self.engine, installed)
        return run_attempt(self.session, Assignment(suite, task, arm, (), installed))


@contextlib.contextmanager
def open_bench(engine, environ, declared_urls=()):
    environ = {"PATH": environ.get("PATH") or search_path(agent_for(engine)), **environ}
    config, stopping = Config(sandbox="local", timeout=300, allow_unisolated=True), threading.Event()
    with (
        Model() as model,
        open_session(
            config,
            [engine],
            engine,
            hidden=[],
            environ=model.environment(environ),
            stopping=stopping,
            say=print,
            declared_urls=declared_urls,
        ) as session,
    ):
        yield Bench(engine, session, model)
