"""Any other agent, from a declaration of its command line and skills folder."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from caliper_ci.agents.base import Call, Launch, Package, Reader, as_argument, ask_for_skill
from caliper_ci.agents.declared_output import JsonLines, PlainText
from caliper_ci.config import DeclaredAgent
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Api, Declaration, Engine, File, Skill

COMMAND = "command"
PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|model|effort|url|token|home)\}")


@dataclass(frozen=True)
class Declared:
    NAME: str
    declaration: Declaration
    PACKAGE: Package | None = None
    EFFORTS: tuple[str, ...] = ()
    FEATURES: tuple[str, ...] = ()

    @property
    def EXECUTABLE(self) -> str:
        return self.declaration.command[0]

    @property
    def SKILLS_FOLDER(self) -> str:
        return self.declaration.skills_folder

    @property
    def shows_tool_calls(self) -> bool:
        return self.declaration.output == "json"

    def api(self, engine: Engine) -> Api | None:
        return None if self.declaration.api == "none" else Api(self.declaration.api)

    def check(self, engine: Engine) -> None:
        """A model or an effort that went nowhere would be reported as if it had been used."""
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

        def is_wanted(template: str) -> bool:
            return all(values[name] for name in _placeholders([template]))

        env = {
            "openai": {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": token},
            "anthropic": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": token},
        }.get(declared.api, {})
        return Launch(
            tuple(map(fill, filter(is_wanted, declared.command[1:]))),
            env | {name: fill(value) for name, value in declared.env if is_wanted(value)},
            stdin="" if "prompt" in _placeholders(declared.command) else call.prompt,
            home_files=tuple(
                File(path, fill(text).encode(errors="replace")) for path, text in declared.files
            ),
            model=call.engine.model,
            prompt_is_argument="prompt" in _placeholders(declared.command),
        )

    def reader(self) -> Reader:
        return JsonLines(self.EXECUTABLE) if self.shows_tool_calls else PlainText(self.EXECUTABLE)


def declaration_of(agent: DeclaredAgent) -> Declaration:
    env, files = tuple(agent.env.items()), tuple(agent.files.items())
    return Declaration(
        tuple(agent.command), agent.skills_folder, agent.api, agent.output, env, files, package=agent.package
    )


def declared_agent(declaration: Declaration) -> Declared:
    if declaration.package is None:
        return Declared(COMMAND, declaration)
    from_pypi = "==" in declaration.package
    name, _, version = declaration.package.rpartition("==" if from_pypi else "@")
    return Declared(COMMAND, declaration, Package(name, version, "pip" if from_pypi else "npm"))


def _placeholders(templates: Iterable[str]) -> set[str]:
    return {name for template in templates for name in PLACEHOLDER.findall(template)}
