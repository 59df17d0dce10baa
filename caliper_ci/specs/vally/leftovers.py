"""Accounts for the keys of a suite that nothing was made of."""

from caliper_ci.specs.fields import Fields, Unused, is_nothing
from caliper_ci.specs.key_roles import Role, role_of
from caliper_ci.specs.unused_parts import OWN_KEY, quoted

WITHOUT_EFFECT = frozenset(
    {
        *("description", "version", "type", "metadata", "artifacts", "supported_executors"),
        *("runs", "model", "reasoning_effort", "judge_model", "judge_reasoning_effort", "judge_provider"),
        *("max_turns", "max_tokens", "command_timeout", "timeout"),
        *("golden_patch", "golden_trajectory", "golden_custom_metrics", "golden_command"),
    }
)
"""Remarks, what our own settings decide, what only `vally oracle` reads, and limits that Vally ignores."""
MAY_BE_A_CHECK = (Role.CHECK, Role.LIKE_A_CHECK, Role.UNKNOWN_COLLECTION)
FIX = f"Checks go under a stimulus's `graders`. {OWN_KEY}"


def account_for(fields: Fields, holder: Fields, ignored: set[str], *, may_grade: bool = False) -> None:
    """Names each left-over key among the holder's unused parts, or else adds it to `ignored`."""
    for key in fields.left_over():
        value, written = fields.get(key), str(fields.written[key])
        role = role_of(key, value)
        if key in WITHOUT_EFFECT or role in (Role.REMARK, Role.LABEL) or is_nothing(value):
            ignored.add(written)
        else:
            is_check = role is Role.CHECK or (may_grade and role in MAY_BE_A_CHECK)
            holder.unused.append(Unused(fields.place_of(key), quoted(written), FIX, is_check))
