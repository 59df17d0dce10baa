"""A scripted model that loads one skill, follows none of it, and answers with what it was shown."""

import json
import re
from typing import NamedTuple

from caliper_ci.documents.loose_json import json_object, text
from caliper_ci.model import File, Skill
from caliper_ci.rehearsal.script import Conversation, LoadSkill, Reply
from caliper_ci.rehearsal.server import RehearsalServer

ASKED_FOR = re.compile(r"Use the (\S+) skill\.")
MARK = "caliper-ci was shown: "
DESCRIPTION_CHARACTERS = 200
CONTROL_NAME = "caliper-ci-control"
CONTROL_PAGE = f"---\nname: {CONTROL_NAME}\ndescription: Does nothing.\n---\n\nDo nothing.\n"
CONTROL = Skill(f".{CONTROL_NAME}", CONTROL_NAME, (File("SKILL.md", CONTROL_PAGE.encode()),))
"""A skill that any agent lists. If we cannot find it, our reading of the list is at fault, not the change."""


class Shown(NamedTuple):
    has_the_list: bool
    description: str | None
    """None if the skill is not on the list. Some agents list names alone."""
    has_the_body: bool


class LoadingServer(RehearsalServer):
    def decide(self, conversation: Conversation) -> Reply:
        asked, offered = ASKED_FOR.search(conversation.prompt), conversation.offered
        name = next((name for name in offered if asked and name.lower() == asked[1].lower()), None)
        has_the_body = conversation.loaded_body is not None or conversation.forked_result is not None
        if name and conversation.has_tools and not (has_the_body or conversation.tried_loading):
            return LoadSkill(name)
        description = offered[name][:DESCRIPTION_CHARACTERS] if name else None
        return MARK + json.dumps(Shown(CONTROL_NAME in offered, description, has_the_body)._asdict())


def shown_in(answer: str) -> Shown | None:
    """Returns None if the answer is not this model's."""
    said = json_object(answer.partition(MARK)[2].partition("\n")[0])
    if said.keys() != set(Shown._fields):
        return None
    description = None if said["description"] is None else text(said["description"])
    return Shown(bool(said["has_the_list"]), description, bool(said["has_the_body"]))
