"""Evals that a model wrote, and the files that hold them in skill-creator's formats."""

import json
import posixpath
from dataclasses import dataclass

EVALS_FILE = "evals/evals.json"
TRIGGERS_FILE = "evals/trigger-evals.json"


@dataclass(frozen=True)
class DraftedTask:
    prompt: str
    expected_output: str
    expectations: tuple[str, ...]


@dataclass(frozen=True)
class Draft:
    model: str
    tasks: tuple[DraftedTask, ...] = ()
    should_load: tuple[str, ...] = ()
    near_misses: tuple[str, ...] = ()

    @property
    def queries(self) -> list[tuple[str, bool]]:
        """Each with whether it should load the skill."""
        return [(query, query in self.should_load) for query in (*self.should_load, *self.near_misses)]

    def files(self, skill_name: str, folder: str = "") -> dict[str, str]:
        """The text of each file that has cases, by its path if the skill is in `folder`."""
        note = f"Model-written: drafted by {self.model} through caliper-ci."
        evals = [
            {
                "id": number,
                "prompt": task.prompt,
                "expected_output": task.expected_output,
                "expectations": task.expectations,
            }
            for number, task in enumerate(self.tasks, 1)
        ]
        contents: dict[str, object] = {}
        if evals:
            contents[EVALS_FILE] = {"skill_name": skill_name, "note": note, "evals": evals}
        if self.queries:  # skill-creator wants a bare list, so each entry carries the note
            contents[TRIGGERS_FILE] = [
                {"query": query, "should_trigger": loads, "note": note} for query, loads in self.queries
            ]
        return {
            posixpath.join(folder, path): json.dumps(content, indent=2, ensure_ascii=False) + "\n"
            for path, content in contents.items()
        }
