"""The files of each arm, and the fixtures that both share."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.fingerprint import files_key, skill_key
from caliper_ci.changes.installed import installed_files, is_shareable, too_large_files
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.model import MAX_FILE_MIB, File, Skill, Suite
from caliper_ci.repo.tree import relative_to
from caliper_ci.text.patterns import search
from caliper_ci.text.redact import listed


def make_arms(
    base: Catalog, head: Catalog, suite: Suite, changes: Mapping[str, SkillChange]
) -> tuple[tuple[Skill, ...], tuple[Skill, ...]]:
    """The base's skills and the head's. They differ only where a change can matter."""
    head_skills = [load_skill(head, folder, folder, suite) for folder in suite.skills]
    base_skills = []
    for skill in head_skills:
        change = changes.get(skill.folder)
        if change is None:
            base_skills.append(skill)
        elif change.before:
            old = load_skill(base, change.before.folder, skill.folder, suite)
            files = [file for file in old.files if file.path in change.files]
            files += [file for file in skill.files if file.path not in change.files]
            base_skills.append(replace(old, files=tuple(sorted(files, key=lambda file: file.path))))
    return tuple(base_skills), tuple(head_skills)


def load_fixtures(source: Catalog, head: Catalog, suite: Suite) -> tuple[File, ...]:
    """Without the skills' own files, which each arm brings in its own version."""
    own = {posixpath.join(folder, path) for folder in suite.skills for path in installed_files(head, folder)}
    wanted = suite.fixtures - suite.answer_key - (own if source is head else set())
    paths = [path for path in sorted(wanted) if is_shareable(source, path)]
    source.tree.preload(paths)
    return tuple(file for path in paths if (file := source.tree.file(path, path)))


def load_skill(catalog: Catalog, folder: str, head_folder: str, suite: Suite) -> Skill:
    paths, header = installed_files(catalog, folder), catalog.skills[folder]
    catalog.tree.preload(paths.values())
    files = [file for path, real in sorted(paths.items()) if (file := catalog.tree.file(real, path))]
    allowed = (f for f in files if not _is_forbidden(suite, f.path, relative_to(paths[f.path], folder)))
    return Skill(
        head_folder,
        header.install_name,
        tuple(allowed),
        header.user_invocable,
        key=skill_key(header, files),
        description=header.offered_description,
        needs_paths=bool(header.front_matter.get("paths")),
        too_large=too_large_files(catalog, folder),
        watched=files_key(catalog.tree, catalog.watched_by(folder)),
    )


def size_notes(skills: Iterable[Skill]) -> Iterator[str]:
    for skill in skills:
        if skill.too_large:
            yield f"{skill.name} ran without its files over {MAX_FILE_MIB} MiB: {listed(skill.too_large)}."


def _is_forbidden(suite: Suite, *paths: str) -> bool:
    spellings = {prefix + path for path in paths for prefix in ("", "./")}
    return any(search(pattern, text) for pattern in suite.forbidden_patterns for text in spellings)
