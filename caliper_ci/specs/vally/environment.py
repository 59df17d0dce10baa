"""Reads what a stimulus starts with: its own environment, on top of its file's."""

import posixpath
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from caliper_ci.documents.document import as_mapping
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.fields import Fields
from caliper_ci.specs.placing import MAX_PATH_LENGTH
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.project import PROJECT_FILE
from caliper_ci.specs.vally.values import BadValue, bad_value

KEYS = ("agent_environment", "environment")
OUR_FILES_FIX = "List what the agent needs under `files`, or make it with `commands`."


@dataclass(frozen=True)
class Environment:
    skills: tuple[str, ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """Each source, from the eval file's folder, with its place in the working folder."""
    commands: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    servers: tuple[str, ...] = ()
    obstacle: BadValue | Unrunnable | None = None
    """Why no stimulus can run in it."""

    def over(self, shared: "Environment") -> "Environment":
        return Environment(
            tuple(dict.fromkeys((*shared.skills, *self.skills))),
            (*shared.files, *self.files),
            tuple(dict.fromkeys((*shared.commands, *self.commands))),
            {**shared.variables, **self.variables},
            tuple(dict.fromkeys((*shared.servers, *self.servers))),
            shared.obstacle or self.obstacle,
        )

    @property
    def setup(self) -> str | None:
        """Each command has a shell of its own, and the first that fails ends them all."""
        return " &&\n".join(f"sh -c {shlex.quote(command)}" for command in self.commands) or None


def read_environment(
    holder: Fields, named: Callable[[], Mapping[str, Any]], account_for: Callable[[Fields], None]
) -> Environment:
    """`named` returns the project's environments, or raises Unrunnable."""
    skills: tuple[str, ...] = ()
    try:
        fields = _fields_of(holder, named)
        skills = tuple(values.texts(fields, "skills"))
        if fields.get("git"):
            raise Unrunnable("its environment is a `git` checkout", OUR_FILES_FIX, is_flaw=False)
        entries = [Fields(place, as_mapping(entry)) for place, entry in fields.items("files")]
        environment = Environment(
            skills,
            tuple(map(_file_of, entries)),
            tuple(values.texts(fields, "commands")),
            values.variables(fields, "env"),
            tuple(map(str, values.mapping(fields, "mcp_servers").data)),
        )
    except (BadValue, Unrunnable) as error:
        return Environment(skills, obstacle=error)  # its skills still say whose stimulus is skipped
    for part in (fields, *entries):
        account_for(part)
    return environment


def _fields_of(holder: Fields, named: Callable[[], Mapping[str, Any]]) -> Fields:
    given = [key for key in KEYS if holder.get(key) is not None]
    if len(given) > 1:
        raise bad_value(holder, KEYS[1], f"is the old name of `{KEYS[0]}`", "Keep one of them.")
    key = given[0] if given else KEYS[0]
    name = holder.peek(key)
    if not isinstance(name, str):
        return values.mapping(holder, key)
    if not isinstance(named().get(name), dict):
        fix = f"Correct the name, or add it under `environments` in {PROJECT_FILE}."
        raise bad_value(holder, key, f"names '{name}', which {PROJECT_FILE} does not have", fix)
    return Fields(holder.place_of(key), named()[name])  # so its parts are named at the line that uses it


def _file_of(entry: Fields) -> tuple[str, str]:
    source, written = (values.text(entry, key).replace("\\", "/") for key in ("src", "dest"))
    if entry.get("dest_root") not in (None, "workdir"):
        raise Unrunnable("a file of its environment has a `dest_root`", OUR_FILES_FIX, is_flaw=False)
    place = posixpath.normpath(written.lstrip("/") or ".")
    if place.partition("/")[0] == ".." or len(place) > MAX_PATH_LENGTH:
        raise bad_value(entry, "dest", "is no path in the working folder", "Correct it.")
    return source, "" if place == "." else place
