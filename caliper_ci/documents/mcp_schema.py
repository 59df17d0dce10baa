"""The keys of an MCP server, as a Caliper spec and the config both write one."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from caliper_ci.documents.schema import Strict

ServerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class ServerSpec(Strict):
    type: Literal["stdio", "http", "sse"] = "stdio"
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.type == "stdio" and (not self.command or self.url or self.headers):
            raise ValueError("Give a stdio server `command`, and no `url` or `headers`")
        if self.type != "stdio" and (not self.url or self.command or self.args or self.env):
            raise ValueError("Give a remote server `url`, and no `command`, `args` or `env`")
        return self
