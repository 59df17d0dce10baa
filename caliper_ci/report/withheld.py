"""Says which of the user's files were kept from the agent, and how to hand one over."""

from collections.abc import Collection, Iterator, Mapping

from caliper_ci.errors import Problem
from caliper_ci.repo.tree import Tree, Withheld, is_under
from caliper_ci.text.shorten import listed

WHY_AND_FIX = {
    Withheld.IGNORED: ("Left out, being ignored by git", "If one is needed, `git add -f` it."),
    Withheld.CREDENTIAL: (
        "Left out, being untracked and looking like a credential",
        "If one is needed and is no secret, `git add` it.",
    ),
}


def withheld_problems(withheld: Mapping[str, Withheld]) -> Iterator[Problem]:
    for reason, (why, fix) in WHY_AND_FIX.items():
        if paths := sorted(path for path in withheld if withheld[path] is reason):
            yield Problem(f"{why}: {listed(paths)}.", fix)


def withheld_notes(withheld: Mapping[str, Withheld]) -> list[str]:
    return [str(problem) for problem in withheld_problems(withheld)]


def withheld_in(tree: Tree, places: Collection[str]) -> dict[str, Withheld]:
    """The files that a tree withholds at or under any of `places`."""
    return {
        path: reason
        for path, reason in tree.withheld.items()
        if any(is_under(path, place) for place in places)
    }
