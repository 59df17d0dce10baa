"""Which suites two versions of a skill are compared on."""

import glob
import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import Config, SkillSettings
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite
from caliper_ci.prepare.skill_source import Source, suites_of
from caliper_ci.repo.folders import ListedFolder
from caliper_ci.specs.skill_md import SKILL_FILE


@dataclass(frozen=True)
class Evals:
    owner: Source
    """Supplies the config and the neighbours."""
    catalog: Catalog
    """Holds the eval files."""
    suites: tuple[Suite, ...]
    loose_in: Path | None = None
    """The folder of an eval file that no skill's search found. Its suite's paths start there."""

    def answer_key_from(self, sides: Sequence[Source], spec: str | None) -> set[str]:
        """The files that say how tasks are graded, as paths from a skill's folder."""
        paths = {path for suite in self.suites for path in suite.answer_key}
        on_disk = [self.loose_in / path for path in paths] if self.loose_in else []
        if spec and Path(spec).is_symlink():  # the suite knows only the link's target
            on_disk.append(Path(spec).parent.resolve() / Path(spec).name)
        folders = [each.disk_root / each.folder for each in (self.owner, *sides) if each.disk_root]
        found = {os.path.relpath(file, folder) for file in on_disk for folder in folders}
        if self.loose_in is None:
            found.update(posixpath.relpath(path, self.owner.folder or ".") for path in paths)
        return found


def skill_around(spec: str) -> Path | None:
    """The skill's folder that an eval file on disk lies in."""
    if not Path(spec).is_file():
        return None
    return next((folder for folder in Path(spec).resolve().parents if (folder / SKILL_FILE).is_file()), None)


def choose_evals(sources: Sequence[Source], spec: str | None) -> Evals:
    """The evals of the first source that has any. `spec` is a file on disk, or the end of a suite's path."""
    file = Path(spec).resolve() if spec and Path(spec).is_file() else None
    known: list[str] = []
    for source in sources:
        suites = list(suites_of(source.catalog, source.catalog, source.folder))
        known += [suite.path for suite in suites]
        if file:
            suites = [suite for suite in suites if source.disk_root and source.disk_root / suite.path == file]
        elif spec:
            suites = [suite for suite in suites if f"/{suite.path}".endswith(f"/{spec}")]
        if suites:
            return Evals(source, source.catalog, tuple(suites))
    if file:
        return _from_a_loose_file(file, sources[0])
    if spec and known:
        fix = f"Name a file, or one of: {', '.join(dict.fromkeys(known))}."
        raise BadInput(Problem(f"There is no eval file '{spec}'.", fix))
    raise BadInput(Problem("Neither skill has evals that can run.", "Name a file of your own with --spec."))


def _from_a_loose_file(file: Path, owner: Source) -> Evals:
    """The file belongs to no skill, so it is bound to `owner` as a config would bind it."""
    binding = {glob.escape(owner.folder): SkillSettings(evals=[glob.escape(file.name)])}
    catalog = Catalog(ListedFolder(file.parent, file.name, file), Config(skills=binding), owner.skills)
    reading = catalog.reading(file.name)
    if reading and reading.suite:
        return Evals(owner, catalog, (reading.suite,), loose_in=file.parent)
    if reading and reading.errors:
        raise BadInput(*reading.errors)
    raise BadInput(Problem("This is no eval file that can be run.", "See `caliper-ci validate`.", str(file)))
