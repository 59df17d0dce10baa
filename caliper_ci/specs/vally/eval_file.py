"""Reads what all the stimuli of a file share: its defaults, scoring, environment and parameters."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from caliper_ci.documents.document import Document, as_list, as_mapping, as_text
from caliper_ci.errors import BadInput
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.caliper_fixtures import files_at
from caliper_ci.specs.fields import Case, Fields, Unused
from caliper_ci.specs.unused_parts import quoted
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.environment import Environment, read_environment
from caliper_ci.specs.vally.leftovers import account_for
from caliper_ci.specs.vally.parameters import Parameters, parameters_file_of
from caliper_ci.specs.vally.project import load_settings, project_file_of

OWN_EXECUTORS = (None, "copilot-sdk", "mock")
OUR_AGENT_RUNS = "The agent in `model` runs the stimuli, without what this executor adds."
GOLDEN_KEYS = ("golden_patch", "golden_trajectory", "golden_custom_metrics")


class EvalFile:
    def __init__(self, document: Document, context: Context) -> None:
        """Raises BadValue or BadInput for a flaw that concerns every stimulus."""
        self.document, self.context = document, context
        self.ignored: set[str] = set()
        self._project_file = project_file_of(document.path, context)
        self._parameters_file = context.tree.find_file(parameters_file_of(document.path))
        self.parameters = Parameters(self._parameter_values())
        self.top = top = Fields([], self.parameters.filled(document.data))
        self.stimuli = [Case(place, as_mapping(item), groups=(top,)) for place, item in top.items("stimuli")]
        self.environment = self.environment_of(top)

        defaults = values.mapping(top, "defaults" if "defaults" in top.written else "config")
        is_filled = tuple(defaults.place_of("timeout")) not in self.parameters.unfilled
        self.seconds = values.seconds(defaults, "timeout") if is_filled else None
        executor = defaults.get("executor")
        executor = as_text(as_mapping(executor).get("name", executor))
        self.has_own_executor = executor not in OWN_EXECUTORS
        if self.has_own_executor:
            what = f"the executor {quoted(executor)}"
            top.unused.append(Unused(defaults.place_of("executor"), what, OUR_AGENT_RUNS))

        scoring = values.mapping(top, "scoring")
        self.threshold = values.number(scoring, "threshold", most=1)
        weights = values.mapping(scoring, "weights")
        self.weights = {str(kind): values.number(weights, key) or 0 for key, kind in weights.written.items()}

        self.has_hidden_files = bool(top.get("grading_environment"))
        top.used.add("name")
        self.note_tags(top)
        for fields in (top, defaults, scoring):
            account_for(fields, top, self.ignored)

    def environment_of(self, holder: Fields) -> Environment:
        account = partial(account_for, holder=holder, ignored=self.ignored)
        return read_environment(holder, self._named_environments, account)

    def note_tags(self, holder: Fields) -> None:
        """Tags are labels, but a project's own executor may take orders in them, written as JSON."""
        for key, value in as_mapping(holder.get("tags")).items():
            self.ignored.add("tags")
            if self.has_own_executor and isinstance(value, str) and value.lstrip().startswith(("{", "[")):
                place = [*holder.place_of("tags"), str(key)]
                holder.unused.append(Unused(place, f"the tag {quoted(key)}", OUR_AGENT_RUNS))

    def answer_key(self) -> frozenset[str]:
        tree, folder = self.context.tree, posixpath.dirname(self.document.path)
        places = (tree.resolve(folder, path) for path in self._paths_of_answers() if isinstance(path, str))
        answers = (file for place in places if place and tree.exists(place) for file in files_at(tree, place))
        shared = filter(None, (self._project_file, self._parameters_file))
        return frozenset({self.document.path, *shared, *answers})

    def _paths_of_answers(self) -> Iterator[object]:
        for holder in (self.top, *self.stimuli):
            yield from (as_mapping(holder.peek(key)).get("path") for key in GOLDEN_KEYS)
            hidden = as_list(as_mapping(holder.peek("grading_environment")).get("files"))
            yield from (as_mapping(entry).get("src") for entry in hidden)

    def _settings(self, path: str | None, key: str) -> Mapping[str, Any]:
        return as_mapping(as_mapping(load_settings(path, self.context).data).get(key)) if path else {}

    def _parameter_values(self) -> Mapping[str, Any]:
        if "${" not in str(self.document.data):
            return {}
        return {
            **self._settings(self._project_file, "params"),
            **self._settings(self._parameters_file, "params"),
        }

    def _named_environments(self) -> Mapping[str, Any]:
        try:
            return self._settings(self._project_file, "environments")
        except BadInput as error:
            raise Unrunnable.because_of(error.problems[0]) from None
