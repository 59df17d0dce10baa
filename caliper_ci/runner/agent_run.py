"""The steps around an agent's run that some CLIs need."""

import re
import threading

from caliper_ci.agents.base import Agent, Launch
from caliper_ci.sandbox.base import HOME, PYTHON, Box, Command, Sandbox

STEP_SECONDS = 120
VERSION = re.compile(r"\d+\.\d+[\w.+-]{0,40}")


class Versions:
    """Asks each CLI once, in an empty box."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: dict[str, str | None] = {}

    def of(self, agent: Agent, sandbox: Sandbox) -> str | None:
        with self._lock:
            if agent.NAME not in self._known:
                with sandbox.open([]) as box:
                    finished = box.run(Command([*box.tool(agent.NAME), "--version"], STEP_SECONDS))
                found = VERSION.search(finished.message) if finished.exit_code == 0 else None
                self._known[agent.NAME] = found[0] if found else None
            return self._known[agent.NAME]


def read_back(box: Box, launch: Launch) -> dict[str, bytes]:
    if launch.export:
        box.run(Command([*box.tool(PYTHON), "-I", "-c", launch.export], STEP_SECONDS))
    return {file.path: file.content for file in box.read(HOME, launch.read_back)} if launch.read_back else {}
