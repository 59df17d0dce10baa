"""What the commands do before any agent starts."""

import pytest

from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec

GREET = {SKILL: skill(), SPEC: spec()}
EDIT = {SKILL: skill(shell="echo hi")}


def test_no_skill_changed_exits_0_with_no_key_and_no_agent(repo, diff):
    repo.change(GREET, {"README.md": "hello"})

    run = diff()

    assert (run.code, run.result["attempts"], run.result["suites"]) == (0, 0, [])
    assert "No skill changed" in run.stdout


@pytest.mark.parametrize(
    ("head", "place"),
    [
        ({SPEC: spec() + "  oops: 1\n"}, f"{SPEC}:7"),
        ({SKILL: "# Greet"}, f"{SKILL}:1"),
        ({CONFIG: "k: x"}, f"{CONFIG}:1"),
    ],
)
def test_a_broken_file_exits_1_with_its_place_in_terminal_and_comment(repo, diff, head, place):
    repo.change(GREET, head)

    run = diff()

    assert (run.code, run.result["exit_code"], run.result["attempts"]) == (1, 1, 0)
    assert place in run.stdout
    assert place in run.comment


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [["--k", "0"], ["--k", "many"], ["--nope"], ["--model", "nope:x"], ["--sandbox", "vm"], ["--task", "x"]],
)
def test_a_bad_flag_exits_1(repo, diff, flags):
    repo.change(GREET, EDIT)

    assert diff(*flags).code == 1


def test_a_missing_key_exits_2_and_says_what_to_set(repo, diff):
    repo.change(GREET, EDIT)

    run = diff()

    assert run.code == 2
    assert "ANTHROPIC_API_KEY is not set" in run.comment


def test_a_missing_cli_exits_2_and_says_how_to_install_it(repo, diff, env):
    repo.change(GREET, EDIT)
    env["ANTHROPIC_API_KEY"] = "dummy"

    run = diff()

    assert run.code == 2
    assert "npm install -g --allow-scripts=@anthropic-ai/claude-code " in run.stdout


def test_plan_lists_suites_and_untested_skills(repo, cli):
    repo.change(GREET, EDIT | {"other/SKILL.md": skill("other")})

    plan = cli("plan", "--base", "main", "--json", cwd=repo.path / "skills").json

    [suite] = plan["suites"]
    assert (suite["skill"], suite["spec"], suite["reason"]) == ("greet", SPEC, "skill changed")
    assert (plan["untested"], plan["attempts"]) == (["other"], 5)
    assert "5 attempts if nothing looks worse" in cli("plan", "--base", "main", cwd=repo.path).stdout


def test_json_is_printed_whatever_the_exit_code(repo, cli):
    repo.commit({SPEC: spec()})

    plan = cli("plan", "--base", "nowhere", "--json", cwd=repo.path)
    checked = cli("validate", "--json", "skills", "missing.yaml", cwd=repo.path)

    assert (plan.code, plan.json["suites"]) == (1, [])
    assert checked.code == 1
    assert [(f["path"], f["tasks"], len(f["errors"])) for f in checked.json["files"]] == [
        (SPEC, 1, 1),
        ("missing.yaml", 0, 1),
    ]


def test_plan_names_each_agent_and_refuses_what_one_lacks(cli, repo):
    base = {SKILL: skill(), SPEC: spec(mcp={"wiki": {"type": "http", "url": "http://127.0.0.1:9/mcp"}})}
    repo.change(base, {SKILL: skill(shell="true")})

    run = cli("plan", "--repo", repo.path, "--base", "main", "--model", "codex", "--model", "kimi")

    assert (run.code, "(skill changed), on codex" in run.stdout) == (2, True)
    assert "http MCP servers, which caliper-ci cannot give kimi" in run.stdout
