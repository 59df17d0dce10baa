"""One side's version of a skill, as the checks read it."""

from dataclasses import dataclass
from functools import cached_property

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.installed import installed_files
from caliper_ci.repo.tree import ListedTree, is_under
from caliper_ci.specs.skill_md import SkillMd


@dataclass(frozen=True)
class Version:
    catalog: Catalog
    skill: SkillMd

    @property
    def tree(self) -> ListedTree:
        return self.catalog.tree

    @cached_property
    def files(self) -> dict[str, str]:
        """The real path of each file that an agent gets, by its path in the skill.

        Shared files and those of a skill inside this one are left out.
        """
        folder, skills = self.skill.folder, self.catalog.skills
        inner = [other for other in skills.folders if other != folder and is_under(other, folder)]
        return {
            path: real
            for path, real in installed_files(self.catalog, folder).items()
            if not path.startswith("../") and not any(is_under(real, other) for other in inner)
        }
