"""One side's version of a skill, as the checks read it."""

import re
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
    def installed(self) -> dict[str, str]:
        """The real path of each file that an agent gets, by its path from the skill."""
        return dict(installed_files(self.catalog, self.skill.folder))

    @cached_property
    def skills_named(self) -> list[str]:
        """The folders of the other skills whose names are in its body."""
        words = set(re.findall(r"[\w-]+", self.skill.body.lower()))
        by_name = self.catalog.skills.by_folder_name
        return [folder for word in words & by_name.keys() for folder in by_name[word]]

    @cached_property
    def files(self) -> dict[str, str]:
        """What is `installed`, without shared files and those of a skill inside this one."""
        folder, skills = self.skill.folder, self.catalog.skills
        inner = [other for other in skills.folders if other != folder and is_under(other, folder)]
        return {
            path: real
            for path, real in self.installed.items()
            if not path.startswith("../") and not any(is_under(real, other) for other in inner)
        }
