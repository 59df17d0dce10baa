"""The base of what is stored.

Later releases read what this one wrote, so a new field needs a default and none is ever renamed.
"""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config: ClassVar[ConfigDict] = ConfigDict(frozen=True, defer_build=True)
