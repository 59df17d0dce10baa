"""An agent that has no module of its own, run from a declaration of its command line and skills folder."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from caliper_ci.agents.base import Call, Feature, Launch, Package, as_argument, ask_for_skill
from caliper_ci.agents.reading import EventReader
from caliper_ci.documents.loose_json import MAX_TEXT, mapping, mappings, text
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Api, Declaration, Engine, File, Skill, Transcript
from caliper_ci.system.process import Finished

COMMAND = "command"
PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|model|effort|url|token|home)\}")
ARGUMENT_KEYS = ("args", "arguments", "input", "parameters")
NAME_KEYS = ("name", "tool", "tool_name", "toolName")
ANSWER_KEYS = ("result", "response", "final", "text")
MAX_DEPTH = 5


class Declared:
    FEATURES: tuple[Feature, ...] = ()

    def __init__(
        self, name: str, declaration: Declaration, package: Package | None = None, efforts: Iterable[str] = ()
    ) -> None:
        self.NAME, self.PACKAGE, self.EFFORTS = name, package, tuple(efforts)
        self.EXECUTABLE, self.SKILLS_FOLDER = declaration.command[0], declaration.skills_folder
        self.declaration = declaration
        self.shows_tool_calls = declaration.output == "json"

    def api(self, engine: Engine) -> Api | None:
        return None if self.declaration.api == "none" else Api(self.declaration.api)

    def check(self, engine: Engine) -> None:
        """Refuses a model or an effort that is missing, or that would be reported but never used."""
        declared = self.declaration
        required = _placeholders(dict(declared.files).values())
        used = required | _placeholders((*declared.command, *dict(declared.env).values()))
        for name, value in (("model", engine.model), ("effort", engine.effort)):
            if value and name not in used:
                cause = f"The declared agent has no place for the {name} '{value}'."
                raise BadInput(Problem(cause, f"Put {{{name}}} in its `command`, `env` or `files`."))
            if not value and name in required:
                cause = f"{self.NAME} needs to be given its {name}."
                raise BadInput(Problem(cause, f"Write {self.NAME}:model[@effort]."))

    def name_skill(self, skill: Skill, prompt: str) -> tuple[str, bool]:
        return ask_for_skill(skill, prompt)[0], not self.shows_tool_calls

    def launch(self, call: Call) -> Launch:
        declared, url, token = self.declaration, call.endpoint.url, call.endpoint.token
        values = {"prompt": as_argument(call), "url": url, "token": token, "home": call.home}
        values |= {"model": call.engine.model or "", "effort": call.engine.effort or ""}

        def fill(template: str) -> str:
            return PLACEHOLDER.sub(lambda match: values[match[1]], template)

        def has_its_values(template: str) -> bool:
            return all(values[name] for name in _placeholders([template]))

        env = {
            "openai": {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": token},
            "anthropic": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": token},
        }.get(declared.api, {})
        files = (File(path, fill(content).encode(errors="replace")) for path, content in declared.files)
        prompt_is_argument = "prompt" in _placeholders(declared.command)
        return Launch(
            tuple(fill(word) for word in declared.command[1:] if has_its_values(word)),
            env | {name: fill(value) for name, value in declared.env if has_its_values(value)},
            stdin="" if prompt_is_argument else call.prompt,
            home_files=tuple(files),
            model=call.engine.model,
            prompt_is_argument=prompt_is_argument,
        )

    def Reader(self, executable: str) -> EventReader:
        return JsonLines(executable) if self.shows_tool_calls else PlainText(executable)


def declared_agent(declaration: Declaration) -> Declared:
    package = None
    if declaration.package and "==" in declaration.package:
        name, _, version = declaration.package.rpartition("==")
        package = Package(name, version, "pip")
    elif declaration.package:
        name, _, version = declaration.package.rpartition("@")
        package = Package(name, version, "npm")
    return Declared(COMMAND, declaration, package)


def _placeholders(templates: Iterable[str]) -> set[str]:
    return {name for template in templates for name in PLACEHOLDER.findall(template)}


class PlainText(EventReader):
    """Takes all that the agent prints as its answer."""

    _printed = ""

    def feed(self, line: str) -> None:
        self._printed += f"{line}\n"
        if len(self._printed) > 2 * MAX_TEXT:
            self._printed = text(self._printed)

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        self.say(text(self._printed.strip()))
        return super().transcript(finished, files)


class JsonLines(EventReader):
    """Takes any object that holds arguments as a tool call, and the last of ANSWER_KEYS as the answer."""

    _last_call: tuple[str, dict[str, Any]] | None = None
    _final = ""

    def read(self, event: dict[str, Any]) -> None:
        for tool, arguments, output in _calls("tool", event, MAX_DEPTH):
            if arguments is not None:
                self._read_call(tool, arguments)
            if output is not None:
                self.log.result(text(output if isinstance(output, str) else json.dumps(output)))
        for holder in (event, mapping(event.get("result"))):
            self._final = _first_text(holder, ANSWER_KEYS) or self._final

    def _read_call(self, tool: str, arguments: dict[str, Any]) -> None:
        if (tool, arguments) != self._last_call:  # a call is often reported at its start and at its end
            self.log.call(tool, arguments)
        self._last_call = tool, arguments
        if "skill" in tool.lower():
            self.loaded.add(text(arguments.get("skill") or arguments.get("name")))

    def transcript(self, finished: Finished, files: Mapping[str, bytes]) -> Transcript:
        self.say(self._final)
        return super().transcript(finished, files)


def _calls(key: str, value: dict[str, Any], depth: int) -> Iterator[tuple[str, Any, object]]:
    """Yields each tool's name, arguments and output. Arguments and output may come in separate events."""
    arguments = next((value[name] for name in ARGUMENT_KEYS if isinstance(value.get(name), dict)), None)
    tool = _first_text(value, NAME_KEYS)
    if arguments is not None or (tool and "output" in value):
        yield tool or text(key), arguments, value.get("result", value.get("output"))
    elif depth:
        for inner_key, inner in value.items():
            for item in mappings(inner if isinstance(inner, list) else [inner]):
                yield from _calls(inner_key, item, depth - 1)


def _first_text(holder: dict[str, Any], keys: Iterable[str]) -> str:
    return next(filter(None, (text(holder.get(key)) for key in keys)), "")
