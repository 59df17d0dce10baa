"""The answer for a change that is far from every skill, without the imports that a plan needs."""

from pathlib import Path

from caliper_ci import __version__
from caliper_ci.changes.unrelated import is_unrelated
from caliper_ci.errors import ExpectedError
from caliper_ci.repo.git import open_repo


def quick_answer(folder: Path, base_ref: str, head_ref: str | None) -> str | None:
    """Word for word what the whole job would print. None leaves the change, or the error, to that job."""
    try:
        with open_repo(folder) as repo:
            base, head = repo.commit(base_ref), repo.commit(head_ref) if head_ref else None
            if repo.merge_base(base, head or "HEAD") != base:
                return None
            if not is_unrelated(repo.tree(base), repo.tree(head) if head else repo.working_tree()):
                return None
    except (ExpectedError, OSError):
        return None
    shown_head = head[:7] if head else "working tree"
    return f"⚪ No skill changed.\n{base[:7]} → {shown_head} · caliper-ci {__version__}"
