"""The settings in `.caliper-ci.yml`, and how flags and action inputs override them."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from caliper_ci.documents.document import Document, Keys
from caliper_ci.documents.mcp_schema import ServerName, ServerSpec
from caliper_ci.documents.schema import Strict, requirement, validated
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.network.hosts import parse_host
from caliper_ci.repo.tree import Tree, parents

CONFIG_FILE = ".caliper-ci.yml"
CONFIG_FILES = (CONFIG_FILE, ".caliper-ci.yaml")
TRUSTED_KEYS = (
    "pass_env",
    "sandbox",
    "sandbox_image",
    "sandbox_packages",
    "allow_unisolated",
    "network",
    "network_allow",
    "evals_repo",
    "comment_template",
    "agent",
    "mcp",
)
"""Keys that widen what a pull request's code can reach, so that only the base may set them."""
INCREASES = ("max_token_increase", "max_wall_increase")
LEAST_AMBIGUOUS_INCREASE = 5
"""From here up, a number with no percent sign is more likely a percentage than a fraction."""
BARE_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
ANY_FOLDERS = re.compile(r"(?<![^/])(?:\*\*/)+")


def _fraction(value: object) -> object:
    if not isinstance(value, str):
        return value
    number = re.fullmatch(rf"\s*({BARE_NUMBER.pattern})\s*(%?)\s*", value)
    if not number:
        raise ValueError('Write a fraction such as 0.8, or a percentage such as "80%"')
    return float(number[1]) / (100 if number[2] else 1)


def _rate(value: object) -> object:
    value = _fraction(value)
    if isinstance(value, int | float) and not 0 <= value <= 1:
        raise ValueError('Write a fraction from 0 to 1, such as 0.8, or a percentage such as "80%"')
    return value


def _names(value: object) -> object:
    """Turns a single name into a list of one, and a number, such as a case's id, into text."""
    if isinstance(value, str | int):
        value = [value]
    if not isinstance(value, list):
        return value
    return [str(item) if type(item) is int else item for item in value]


def _neighbours(value: object) -> object:
    if value in ("none", "all", None):
        return value
    names = _names(value)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("Write none, all, or a list of skills' names")
    return names


def _repo(value: object) -> object:
    return {"repo": value} if isinstance(value, str) else value


def _home_path(value: str) -> str:
    path = value.removeprefix("~/").rstrip("/")
    if not all(re.fullmatch(r"[\w.@+ -]+", part) and part != ".." for part in path.split("/")):
        raise ValueError("Write a path under the home folder, such as .agents/skills")
    return path


def _host(value: str) -> str:
    host = parse_host(value)
    if host is None:
        raise ValueError("Write one host, with or without a port, such as mirror.example.com or db:5432")
    return str(host)


HomePath = Annotated[str, AfterValidator(_home_path)]
Names = Annotated[list[str], BeforeValidator(_names, json_schema_input_type=list[str | int] | str | int)]
Percentage = Annotated[str, Field(pattern=r"^[0-9.]+ ?%?$")]
Rate = Annotated[
    float, BeforeValidator(_rate, json_schema_input_type=Annotated[float, Field(ge=0, le=1)] | Percentage)
]
Increase = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False),
    BeforeValidator(_fraction, json_schema_input_type=float | Percentage),
]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
DebianPackage = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.+=:~-]*$")]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Thresholds(Strict):
    regressions: Literal["fail", "warn"] | None = None
    min_success: Rate | None = None
    min_checks: Rate | None = None
    min_activation: Rate | None = None
    min_lift: Rate | None = None
    max_drop: Rate | None = None
    max_token_increase: Increase | None = None
    max_wall_increase: Increase | None = None
    min_power: Rate | None = None
    must_pass: Names = Field(default_factory=list)
    protect_tasks: bool = False

    @property
    def has_floor(self) -> bool:
        floors = (self.min_success, self.min_checks, self.min_activation, self.min_lift)
        return any(floor is not None for floor in floors)

    @property
    def between_arms(self) -> list[str]:
        """The declared bars that are on the difference between two arms, so that both have to be sampled."""
        keys = ("max_drop", "max_token_increase", "max_wall_increase", "min_lift")
        return [key for key in keys if getattr(self, key) is not None]

    @property
    def can_fail(self) -> bool:
        return any(bar != "warn" for bar in self.model_dump(exclude_defaults=True).values())


class PerSkill(Strict):
    """Settings for every skill, which an entry of `skills` can override."""

    load: Literal["explicit", "auto"] | None = None
    neighbours: Annotated[
        Literal["none", "all"] | list[str] | None,
        BeforeValidator(_neighbours, json_schema_input_type=list[str] | str | None),
    ] = None
    start_folder: str | dict[str, dict[str, str]] | None = None
    mcp: dict[ServerName, ServerSpec] | None = None
    mocks: str | None = None
    allow_tools: Names | None = None
    skip: Names | None = None
    held_out: Names | None = None
    checklist: str | None = None
    rubric: str | None = None
    untested: Literal["list", "draft", "fail"] = "list"
    thresholds: Thresholds = Thresholds()


class SkillSettings(PerSkill):
    evals: Names = Field(default_factory=list)
    watch: Names = Field(default_factory=list)


class EvalsRepo(Strict):
    repo: str
    ref: str = "HEAD"


class DeclaredAgent(Strict):
    """What `model: command` runs."""

    command: Annotated[list[str], Field(min_length=1)]
    skills_folder: HomePath
    package: Annotated[str, Field(pattern=r"^(@?\w[\w./-]*@|\w[\w.,\[\]-]*==)\d[\w.+-]*$")] | None = None
    """The package that installs the agent: NAME@VERSION from npm, or NAME==VERSION from PyPI."""
    api: Literal["openai", "anthropic", "none"] = "openai"
    output: Literal["text", "json"] = "text"
    env: dict[VariableName, str] = Field(default_factory=dict)
    files: dict[HomePath, str] = Field(default_factory=dict)


class Config(PerSkill):
    model: Annotated[Names, Field(min_length=1)] = Field(default_factory=lambda: ["claude-code"])
    agent: DeclaredAgent | None = None
    judge_model: str | None = None
    k: Count = 3
    workers: Count = 4
    timeout: Amount = 600
    fail_fast: Annotated[int, Field(ge=0)] = 0
    sandbox: Literal["auto", "docker", "local"] = "auto"
    sandbox_image: str | None = None
    sandbox_packages: list[DebianPackage] = Field(default_factory=list)
    allow_unisolated: bool = False
    network: Literal["public", "none", "open"] = "public"
    network_allow: Annotated[
        list[Annotated[str, AfterValidator(_host)]],
        BeforeValidator(_names, json_schema_input_type=list[str] | str),
    ] = Field(default_factory=list)
    pass_env: list[VariableName] = Field(default_factory=list)
    confirm_gains: bool = False
    blind: bool = False
    max_attempts: Count = 200
    max_cost: Amount = 10
    max_minutes: Amount = 60
    comment_template: str | None = None
    ignore: Names = Field(default_factory=list)
    evals_repo: Annotated[
        EvalsRepo | None, BeforeValidator(_repo, json_schema_input_type=EvalsRepo | str | None)
    ] = None
    skills: dict[str, SkillSettings] = Field(default_factory=dict)

    @property
    def sets_k(self) -> bool:
        """A `k` that the user gives asks for that many attempts on each arm, even if it is the default."""
        return "k" in self.model_fields_set

    def for_skill(self, folder: str) -> PerSkill:
        """The shared settings, overridden by each entry of `skills` that covers the folder."""
        merged: PerSkill = self
        for settings in self.entries_for(folder):
            own = {
                key: getattr(settings, key) for key in settings.model_fields_set & {*PerSkill.model_fields}
            }
            bars = settings.thresholds.model_dump(exclude_unset=True)
            own["thresholds"] = merged.thresholds.model_copy(update=bars)
            merged = merged.model_copy(update=own)
        return merged

    def ignores(self, path: str) -> bool:
        return any(matches(pattern, path) for pattern in self.ignore)

    def binds(self, path: str) -> bool:
        """Whether some skill's `evals` may cover this file."""
        places = (place for settings in self.skills.values() for place in settings.evals)
        return any(matches(place.replace("{skill}", "*"), path) for place in places)

    def has_neighbours(self) -> bool:
        return any(scope.neighbours not in (None, "none") for scope in (self, *self.skills.values()))

    def has_mcp(self) -> bool:
        return any(scope.mcp or scope.mocks for scope in (self, *self.skills.values()))

    def entries_for(self, folder: str) -> list[SkillSettings]:
        """The entries of `skills` that cover a folder, with the most specific last."""
        patterns = [pattern for pattern in self.skills if matches(pattern, folder)]
        patterns.sort(key=lambda pattern: _specificity(pattern, folder))
        return [self.skills[pattern] for pattern in patterns]

    def with_thresholds(self, thresholds: Thresholds) -> "Config":
        """This config with the same thresholds for every skill."""
        skills = {
            pattern: SkillSettings(**settings.model_dump(exclude_unset=True, exclude={"thresholds"}))
            for pattern, settings in self.skills.items()
        }
        return self.model_copy(update={"thresholds": thresholds, "skills": skills})

    def overridden(self, flags: Mapping[str, Any]) -> "Config":
        """This config with flags or inputs applied. They have its keys' names, and may be strings."""
        bars = {key: value for key, value in flags.items() if key in Thresholds.model_fields}
        for key, value in bars.items():
            if doubt := _ambiguous_increase(key, value):
                raise BadInput(Problem(*doubt))
        data = self.model_dump(exclude_unset=True) | {k: v for k, v in flags.items() if k not in bars}
        for scope in (data, *data.get("skills", {}).values()):
            scope["thresholds"] = scope.get("thresholds", {}) | bars
            if "untested" in flags:
                scope["untested"] = flags["untested"]
        try:
            return Config.model_validate(data, strict=False)
        except ValidationError as error:
            first = error.errors()[0]
            flag = next(str(key) for key in reversed(first["loc"]) if key in flags).replace("_", "-")
            cause = f"The flag or input '{flag}' cannot be '{first['input']}'."
            raise BadInput(Problem(cause, requirement(first))) from None


def matches(pattern: str, path: str) -> bool:
    """Whether a folder or glob in the config matches `path`, or a folder around it."""
    pattern = pattern.removeprefix("./").rstrip("/").removesuffix("/**")
    if pattern in ("", "."):  # the root, which is around every path
        return True
    return any(matches_exactly(pattern, place) for place in (path, *parents(path)))


def matches_exactly(pattern: str, path: str) -> bool:
    """Whether a glob matches `path` itself. It is as in `fnmatch`, but `**/` also matches no folder."""
    return _compiled(pattern).fullmatch(path) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # Not wcmatch: its `*` stops at a slash, and ours must not. The slice drops each piece's end anchor.
    pieces = [fnmatch.translate(piece)[:-2] for piece in ANY_FOLDERS.split(pattern)]
    return re.compile("(?s:.*/)?".join(pieces))


def _specificity(pattern: str, path: str) -> tuple[int, bool]:
    """Ranks a matching pattern by its length without wildcards.

    A `**/` that matches no folder adds no length and loses a tie, so `skills/*` beats `**/skills/*`.
    """
    length = len(re.sub(r"[*?]", "", pattern))
    if matches(pattern.replace("**/", "*/"), path):
        return length, True
    return length - pattern.count("**/"), False


def unmatched_settings(config: Config, folders: Collection[str]) -> list[Problem]:
    """A warning for each entry of `skills` that covers none of the folders, and so gates nothing."""
    fix = "Give its folder, from the root."
    return [
        Problem(f"'{pattern}' under `skills` matches no skill.", fix, CONFIG_FILE)
        for pattern in config.skills
        if not any(matches(pattern, folder) for folder in folders)
    ]


def config_path(tree: Tree) -> str | None:
    for name in CONFIG_FILES:
        if path := tree.find_file(name):
            return path
    return None


def config_of(tree: Tree, check_engine: Callable[[str], object]) -> Config:
    """The tree's config, or the defaults if it has none."""
    path = config_path(tree)
    return read_config(tree, path, check_engine) if path else Config()


def read_config(
    tree: Tree, path: str, check_engine: Callable[[str], object], *, despite_slips: bool = False
) -> Config:
    """`check_engine` raises BadInput for a model that cannot be run."""
    document = load_yaml(path, tree.peek(path))
    config = Config() if document.data is None else validated(Config, document)
    if not despite_slips and (slips := list(_slips_in_thresholds(document))):
        raise BadInput(*slips)
    engines = [("model", model) for model in config.model]
    if config.judge_model is not None:
        engines.append(("judge_model", config.judge_model))
    for key, spelling in engines:
        try:
            check_engine(spelling)
        except BadInput as error:
            raise BadInput(*(document.problem([key], p.cause, p.fix) for p in error.problems)) from None
    return config


def _slips_in_thresholds(document: Document) -> Iterator[Problem]:
    """What is valid as written, and would switch a threshold off although nobody meant to."""
    shared = document.data or {}
    scopes: list[tuple[Keys, dict[str, Any]]] = [([], shared)]
    scopes += [(["skills", pattern], own) for pattern, own in shared.get("skills", {}).items()]
    for place, scope in scopes:
        for key, value in scope.get("thresholds", {}).items():
            keys = [*place, "thresholds", key]
            if document.is_blank(keys):
                fix = "Give it a value. To do without it, remove the line or write `null`."
                yield document.problem(keys, f"'{key}' is empty, which would switch it off.", fix)
            elif doubt := _ambiguous_increase(key, value):
                yield document.problem(keys, *doubt)


def _ambiguous_increase(key: str, value: object) -> tuple[str, str] | None:
    """The cause and the fix, if this is a limit on growth such as 25."""
    number = BARE_NUMBER.fullmatch(str(value).strip())
    if key not in INCREASES or not number or (amount := float(number[0])) < LEAST_AMBIGUOUS_INCREASE:
        return None
    cause = f"'{key}' is {amount:g}, which would allow {amount:,.0%} more."
    return cause, f"Write {amount:g}%, or {amount * 100:g}% if you mean that."
