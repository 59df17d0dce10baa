"""The workflows that we hand to users: those that `init` writes, the sharded one, and the recipes."""

import difflib
import itertools
import os
import re
import subprocess
import sys

import pytest
import yaml

from caliper_ci.config import Config
from caliper_ci.onboarding.setup_files import PLACEHOLDER_ACTION, InitFlags, render_config, render_workflows
from caliper_ci.report.comment import render_own
from tests.support.cli import ROOT
from tests.support.github_fake import REPOSITORY, FakeGitHub
from tests.support.linters import lint
from tests.support.repos import SKILL, SPEC, skill, spec, write_files
from tests.support.results import failing, scripted_result

FLOWS = ("bot", "merge_queue", "seed_baseline", "schedule")
CLOUDS = ("bedrock", "vertex")
EVERYTHING = InitFlags(**dict.fromkeys(FLOWS, True))
MAIN, BOT = ".github/workflows/caliper-ci.yml", ".github/workflows/caliper-ci-bot.yml"
SHARDED = (ROOT / ".github/workflows/sharded.yml").read_text()


def workflows(setup):
    return render_workflows(setup, "main", Config(), ["ANTHROPIC_API_KEY"])


def load(text):
    """With every value a string, or `on` would be True."""
    return yaml.load(text, yaml.BaseLoader)


def recipe(name):
    pages = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("bot", "sharding", "clouds"))
    return re.search(rf"<!-- {name} -->\n```\w+\n(.*?)```", pages, re.DOTALL)[1]


def on_a_cloud(cloud):
    """The usual workflow, edited as docs/clouds.md says: one more permission, and two steps for ours."""
    usual = recipe("init")
    [our_step] = re.findall(r"^      - id: evals\n(?:        .*\n)+", usual, re.MULTILINE)
    permissions = "      contents: read\n"
    permitted = usual.replace(permissions, f"{permissions}      id-token: write # to sign in\n")
    return permitted.replace(our_step, recipe(cloud))


def steps_using(job, action):
    return [step for step in job["steps"] if action in step.get("uses", "")]


@pytest.mark.parametrize(
    "linter", [["actionlint"], ["zizmor", "--offline", "--strict-collection"]], ids=lambda c: c[0]
)
def test_every_combination_of_flags_passes_the_linter(repo, linter):
    actions = (PLACEHOLDER_ACTION, "octo-org/caliper-ci@" + "a" * 40)
    setups = itertools.starmap(InitFlags, itertools.product(actions, *[(False, True)] * len(FLOWS)))
    texts = {text for setup in setups for text in workflows(setup).values()}
    texts |= {recipe("sharded"), *map(on_a_cloud, CLOUDS)}
    files = {f".github/workflows/{number}.yml": text for number, text in enumerate(sorted(texts))}
    repo.write(files)

    lint([*linter, *files], repo.path)


def test_the_recipes_are_what_init_writes():
    assert recipe("init") == workflows(InitFlags())[MAIN]
    assert recipe("config") == render_config(InitFlags(), Config())


@pytest.mark.parametrize("flow", FLOWS)
def test_a_flows_recipe_is_the_lines_that_its_flag_adds(flow):
    before, after = (
        workflows(setup)[MAIN].splitlines() for setup in (InitFlags(), InitFlags(**{flow: True}))
    )
    added = [line[2:] for line in difflib.ndiff(before, after) if line[0] in "+-"]

    assert [line for line in recipe(flow).splitlines() if not line.startswith("#")] == added


def test_every_recipe_hears_of_a_new_base_and_a_new_title_cancels_nothing(repo):
    readme = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    own = (ROOT / ".github/workflows/skills.yml").read_text()
    expression = load(recipe("init"))["concurrency"]["group"].removeprefix("caliper-ci")

    for workflow in map(load, (readme, own, recipe("init"), recipe("sharded"))):
        [job] = workflow["jobs"].values()
        assert "edited" in workflow["on"]["pull_request"]["types"]
        assert "if" not in job  # a skipped job counts as passed
        assert job.get("permissions", workflow["permissions"])["actions"] == "read"
        assert "concurrency" not in workflow or workflow["concurrency"]["group"].endswith(expression)

    repo.write({MAIN: readme})
    lint(["actionlint", MAIN], repo.path)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_clouds_recipe_is_the_usual_one_with_a_sign_in_for_the_key(cloud):
    usual, workflow = load(recipe("init")), load(on_a_cloud(cloud))
    job = workflow["jobs"]["evals"]
    sign_in = job["steps"].pop(2)

    assert job["permissions"].pop("id-token") == "write"
    assert "head.repo.full_name == github.repository" in sign_in["if"]
    assert job["steps"][2].pop("env")[f"CLAUDE_CODE_USE_{cloud.upper()}"] == "1"
    del usual["jobs"]["evals"]["steps"][2]["env"]
    assert workflow == usual
    if cloud == "bedrock":
        assert int(sign_in["with"]["role-duration-seconds"]) >= 60 * int(job["timeout-minutes"])


def run_script_of(job, **variables):
    [step] = load(workflows(InitFlags(bot=True))[BOT])["jobs"][job]["steps"]
    subprocess.run([sys.executable, "-c", step["run"]], env={"TOKEN": "t", **variables}, check=True)


@pytest.mark.slow
def test_the_bots_scripts_ask_for_a_permission_and_say_that_a_command_was_cancelled(tmp_path):
    with FakeGitHub() as github:
        github.permissions["member"] = "write"
        address, output = f"{github.url}/repos/{REPOSITORY}", tmp_path / "output"

        run_script_of("writer", URL=f"{address}/collaborators/member/permission", GITHUB_OUTPUT=str(output))
        run_script_of("cancelled", URL=f"{address}/issues/2/comments", BODY='It was "cancelled".')

    assert output.read_text() == "permission=write\n"
    assert [comment["body"] for comment in github.comments] == ['It was "cancelled".']


def test_the_comment_template_lists_a_regression(repo):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo goodbye")})
    result = scripted_result(repo, {("Greets", "head"): [failing()]})

    assert "- greet: Greets, −100 points" in render_own(recipe("template"), result, "")


def test_every_input_and_output_that_we_use_is_the_actions():
    action = load((ROOT / "action.yml").read_text())
    texts = [SHARDED, *workflows(EVERYTHING).values()]
    steps = [
        step
        for text in texts
        for job in load(text)["jobs"].values()
        for step in steps_using(job, "caliper-ci")
    ]
    outputs = {name for text in texts for name in re.findall(r"steps\.(?!ask)\w+\.outputs\.([\w-]+)", text)}

    assert len(steps) == 6
    assert {name for step in steps for name in step["with"]} <= action["inputs"].keys()
    assert outputs <= action["outputs"].keys()


def test_the_bots_jobs_stay_on_the_default_branch_and_save_no_cache():
    main, bot = map(load, workflows(EVERYTHING).values())

    assert bot["on"]["workflow_run"]["workflows"] == [main["name"]]
    # At the workflow's level, any comment would join the group.
    assert "concurrency" not in bot
    for job in (bot["jobs"]["writer"], bot["jobs"]["cancelled"]):
        assert not any("uses" in step for step in job["steps"])
    for job in (bot["jobs"]["command"], bot["jobs"]["fork"]):
        assert [step["with"] for step in steps_using(job, "checkout")] == [{"persist-credentials": "false"}]
        assert steps_using(job, "cache") == steps_using(job, "cache/restore")
        assert steps_using(job, "download") == []
    assert "secrets." not in str(bot["jobs"]["fork"])


def test_the_sharded_recipe_grants_and_passes_what_the_workflow_takes():
    [call], called = load(recipe("sharded"))["jobs"].values(), load(SHARDED)

    # GitHub starts no job of a called workflow that asks for more than its caller grants.
    asked = {name for job in called["jobs"].values() for name in job.get("permissions", ())}
    assert asked == call["permissions"].keys() - {"actions"}
    assert "permissions" not in called.keys() | called["jobs"]["merge"].keys()
    assert call["with"].keys() <= called["on"]["workflow_call"]["inputs"].keys()
    assert call["secrets"].keys() < called["on"]["workflow_call"]["secrets"].keys()
    assert [name for name, job in called["jobs"].items() if "secrets." in str(job)] == ["shard"]


def test_a_shard_hands_on_only_the_cache_entries_that_it_wrote(tmp_path):
    mark, collect = (step["run"] for step in load(SHARDED)["jobs"]["shard"]["steps"] if "run" in step)
    cache = tmp_path / ".caliper-ci-cache"
    write_files(cache, {"store/old.json": "", "store/new.json": ""})
    for name, seconds in (("old", 0), ("new", 2**32)):
        os.utime(cache / f"store/{name}.json", (seconds, seconds))

    subprocess.run(
        ["bash", "-ec", f"{mark}\n{collect}"],
        cwd=tmp_path,
        env={**os.environ, "RUNNER_TEMP": str(tmp_path)},
        check=True,
    )

    assert list(tmp_path.glob("added/*/*")) == [tmp_path / "added/store/new.json"]
