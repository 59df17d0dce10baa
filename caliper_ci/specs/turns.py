"""Reads what the user says in a case: the prompt, the turns that came before it, and those that follow."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from caliper_ci.documents.document import Keys, as_text, decode, first
from caliper_ci.errors import BadInput
from caliper_ci.model import Check, CheckKind, PastTurn
from caliper_ci.repo.tree import is_secret, is_under
from caliper_ci.specs import spellings
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.case_checks import read_checks
from caliper_ci.specs.case_lists import holds_a_chat
from caliper_ci.specs.fields import Fields, Unused, is_nothing

SPEAKERS = {**dict.fromkeys(("user", "human"), True), **dict.fromkeys(("assistant", "agent", "ai"), False)}
"""Whether each role is the user's."""
ROLE_KEYS = ("role", "speaker", "from")
SAID_KEYS = ("content", "text", "message", *spellings.PROMPT_KEYS)
AS_A_TURN = "Write a turn as text, or as `role` and `content` with the role `user` or `assistant`."
ON_THE_CASE = "Say it in words, or move it to the case, whose checks grade the whole conversation."


class _Said(NamedTuple):
    turn: PastTurn
    fields: Fields


@dataclass
class Conversation:
    prompt: str
    history: tuple[PastTurn, ...] = ()
    follow_ups: tuple[str, ...] = ()
    checks: list[Check] = field(default_factory=list)
    """Those that the file gives with one turn."""


def prompt_holder(case: Fields) -> Fields:
    """The mapping with the prompt: the case itself, or one such as its `input`."""
    if not case.has_text(*spellings.PROMPT_KEYS):
        for key in spellings.PROMPT_HOLDERS:
            inner = case.peek(key)
            if isinstance(inner, dict) and Fields([], inner).has_text(*spellings.PROMPT_KEYS):
                return case.part(case.place_of(key), case.get(key))
    return case


def prompt_from_file(case: Fields, eval_file: str, skill: str, context: Context) -> tuple[str, str] | None:
    """Returns the path and the text of the file that holds the prompt, if the case names one."""
    written = case.text(*spellings.PROMPT_FILE_KEYS)
    if written is None:
        return None
    folders = (posixpath.dirname(eval_file), skill, context.root)
    path = first(context.tree.find_file(folder, written) for folder in folders)
    if path is None or is_secret(path) or not is_under(path, context.root):
        raise Unrunnable(f"its file '{written}' is not in the repository", "Correct the path.")
    try:
        return path, decode(path, context.tree.peek(path)).strip()
    except BadInput as error:
        raise Unrunnable.because_of(error.problems[0]) from None


def read_conversation(case: Fields, prompt: str | None) -> Conversation:
    """What the file scripts of the assistant's side is history, and the user's turns after it are sent."""
    said = [each for key in spellings.HISTORY_KEYS for each in _turns(case, key)]
    earlier = len(said)
    listed = [each for key in spellings.CONVERSATION_KEYS for each in _turns(case, key)]
    if holds_a_chat(case):
        listed += _turns(case, spellings.CHAT_KEY)
    if prompt and PastTurn(True, prompt) not in (each.turn for each in listed):
        # A script that ends with the assistant leads up to the prompt. Any other goes on from it.
        comes_last = bool(listed) and listed[0].turn.by_user and not listed[-1].turn.by_user
        listed.insert(len(listed) if comes_last else 0, _Said(PastTurn(True, prompt), Fields([], {})))
    said += listed
    said += [each for key in spellings.FOLLOW_UP_KEYS for each in _turns(case, key)]
    while said and not said[-1].turn.by_user:
        what = "the assistant's last turn"
        case.unused.append(
            Unused(said.pop().fields.place, what, "Move it to `expected_output`.", is_check=True)
        )
    start = max([earlier, *(index + 1 for index, each in enumerate(said) if not each.turn.by_user)])
    if start >= len(said) or not listed:
        raise Unrunnable("it has no prompt", "Add `prompt`, as text.")
    opening, *later = (each.turn.text for each in said[start:])
    checks = [check for number, each in enumerate(said[start:], 1) for check in _checks(each.fields, number)]
    return Conversation(opening, tuple(each.turn for each in said[:start]), tuple(later), checks)


def _turns(case: Fields, key: str) -> Iterator[_Said]:
    value = case.peek(key)
    # Under these keys, a text may be a description or a file's name, and a number a count.
    if not isinstance(value, list) and not (
        key in spellings.FOLLOW_UP_KEYS and isinstance(value, str | dict)
    ):
        return
    for place, item in case.items(key):
        if is_nothing(item):
            continue
        found = list(_in_item(case, place, item))
        if not found:
            case.unused.append(Unused(place, "a turn", AS_A_TURN))
        yield from found


def _in_item(case: Fields, place: Keys, item: object) -> Iterator[_Said]:
    if text := as_text(item):
        yield _Said(PastTurn(True, text), Fields(place, {}))
        return
    fields = case.part(place, item)
    fields.used.update(("turn", "step", "index"))
    by_user = SPEAKERS.get((fields.text(*ROLE_KEYS) or "user").lower())
    if by_user is not None and (text := fields.text(*SAID_KEYS)):
        yield _Said(PastTurn(by_user, text), fields)
    for role, is_users in SPEAKERS.items():  # {user: …, assistant: …}
        if text := fields.text(role):
            yield _Said(PastTurn(is_users, text), fields)


def _checks(turn: Fields, number: int) -> Iterator[Check]:
    """Only a judge can tell one reply from another."""
    if not turn.data:
        return
    checks, _ = read_checks(turn)
    for check in checks:
        if check.kind is CheckKind.JUDGED:
            statement = f"In the reply to the user's message {number}: {check.operands[0]}"
            yield replace(check, name=f"Turn {number}: {check.name}", operands=(statement,))
        else:
            turn.unused.append(Unused(turn.place, "a typed check on one turn", ON_THE_CASE, is_check=True))
