"""Each format catches a planted regression, through the real Claude Code CLI."""

import json

import pytest

from tests.support.repos import (
    CONFIG,
    EVALS,
    GATED,
    SKILL,
    SPEC,
    Repo,
    agentic_evals,
    evals,
    skill,
    spec,
    task,
)

pytestmark = pytest.mark.usefixtures("model")


def test_evals_json(repo, diff):
    case = {
        "id": 1,
        "prompt": "Do the usual with names.csv.",
        "files": ["evals/files/names.csv"],
        "expectations": [
            'The card is signed "the-team".',
            {"type": "contains_phrase", "phrase": "visitor-7"},
            {"type": "tool_use", "tool": "Bash", "pattern": "^cat "},
            'It says "never-true".',
        ],
    }
    signing = "cat names.csv\n```\n\nSign the card.\n\n```sh\nprintf '%s-team' the > card.txt"
    base = {
        SKILL: skill(shell=signing),
        EVALS: evals(case),
        "skills/greet/evals/files/names.csv": "visitor-7",
    }
    repo.change(
        base | {CONFIG: GATED}, {SKILL: skill(shell="cat names.csv"), "skills/greet/references/new.md": "x"}
    )

    run = diff()

    assert (run.code, run.tasks["1"]["status"]) == (3, "regressed")
    for words in (
        "greet: checks passed 75% → 50%",
        'fails “The card is signed "the-team".”',
        "-Sign the card.",
        "edit the task if the new behaviour is intended",
        "not tested: skills/greet/references/new.md.",
        'cannot show a regression: “It says "never-true".” in task 1',
    ):
        assert words in run.comment


def test_a_trigger_set_whose_attempts_stop_once_the_skill_has_loaded(repo, diff):
    queries = [
        {"query": "Greet our visitor", "should_trigger": True},
        {"query": "Add 2 and 2", "should_trigger": False},
    ]
    endless = "tail -f /dev/null"
    base = {
        SKILL: skill(shell=endless),
        "skills/greet/evals/triggers.json": json.dumps(queries),
        CONFIG: GATED,
    }
    repo.change(base, {SKILL: skill(shell=endless, description="Miscellaneous.")})

    run = diff("--timeout", "60")

    assert (run.code, run.tasks["Greet our visitor"]["status"]) == (3, "regressed")
    assert "recall 100% → 0%" in run.comment
    assert {attempt["outcome"] for attempt in run.transcripts()} == {"not_checked"}


def test_agentic_evals_from_a_repository_of_their_own(repo, diff, tmp_path):
    Repo(tmp_path / "evals").commit(agentic_evals())
    repo.change(
        {SKILL: skill(), CONFIG: f"{GATED}evals_repo: ../evals"}, {SKILL: skill(shell="echo goodbye")}
    )

    run = diff()

    assert (run.code, run.tasks["warm"]["status"]) == (3, "regressed")


@pytest.mark.parametrize("key", [{"disable-model-invocation": True}, {"user-invocable": False}])
def test_a_skill_is_named_in_the_way_that_it_allows(repo, diff, key):
    repo.change({"README.md": ""}, {SKILL: skill(**key), EVALS: evals()})

    task = diff("--k", "1").tasks["1"]

    assert (task["base"]["passed"], task["head"]["passed"]) == (0, 1)


def test_a_skill_that_the_agent_would_not_load_is_called_out(repo, diff):
    repo.change({SKILL: skill(), EVALS: evals()}, {SKILL: skill(paths="*.go")})

    comment = diff("--k", "1", "--max-attempts", "4").comment

    assert "claude-code never offered greet, since it has `paths`" in comment


def test_a_neighbour_from_another_repository_is_on_both_arms(repo, diff, tmp_path):
    other = Repo(tmp_path / "other")
    commit = other.commit(
        {"wave/SKILL.md": skill("wave", description="Wave at passing boats."), "wave/.env": "x"}
    )
    skills = ["./SKILL.md", {"repo": str(other.path), "ref": "main", "path": "wave/SKILL.md"}]
    tasks = [
        task("Waves", "Wave at the boats", activates=["wave"]),
        task("Quiet", "Wave at boats", activates=[]),
    ]
    repo.change({SKILL: skill(), SPEC: spec(*tasks, skills=skills)}, {SKILL: skill(shell="true")})

    run = diff("--k", "1")

    assert [(t["base"]["passed"], t["head"]["passed"]) for t in run.tasks.values()] == [(1, 1), (0, 0)]
    assert f"at {commit[:7]}" in run.comment

    other.commit({"wave/SKILL.md": None})
    gone = diff("--k", "1")
    assert (gone.code, gone.result["attempts"], gone.result["problems"][0]["line"]) == (1, 0, 3)


def test_a_pattern_that_is_too_slow_is_reported_with_its_place(repo, diff, model):
    case = {"id": 1, "prompt": "Go.", "assertions": [{"type": "regex", "value": "(a|aa)+$"}]}
    repo.change({SKILL: skill(), EVALS: evals(case)}, {SKILL: skill(shell=f"echo {'a' * 60}b")})

    run = diff("--k", "1")

    [problem] = run.result["problems"]
    assert (run.code, problem["path"], "took over" in problem["cause"]) == (1, EVALS, True)


def test_a_check_on_a_files_content_needs_no_judge(repo, diff):
    assertions = [
        {"type": "file_not_contains", "path": "card.txt", "value": "19.9 "},
        {"type": "file_contains", "path": "*.txt", "value": "price"},
    ]
    case = {"id": 1, "prompt": "Greet.", "assertions": assertions, "gates": ["Is warm"]}
    base = {SKILL: skill(shell="echo price 19.90 > card.txt"), EVALS: evals(case), CONFIG: GATED}
    repo.change(base, {SKILL: skill(shell="echo price 19.9 each > card.txt")})

    run = diff()

    [absent, present] = run.tasks["1"]["checks"]
    assert (run.code, run.tasks["1"]["status"], run.tasks["1"]["base"]["passed"]) == (3, "regressed", 0)
    assert (absent["head"]["passed"], present["head"]["passed"]) == (0, present["head"]["total"])
    assert "`gates` is not used" in run.comment


@pytest.mark.parametrize("login", ["user:canary", "canary", "user:can/a@canary"])
@pytest.mark.parametrize("exists", [True, False])
def test_a_login_in_the_evals_repositorys_url_is_in_no_report(repo, diff, env, tmp_path, login, exists):
    url = f"https://{login}@evals.example/team/evals"
    if exists:
        Repo(tmp_path / "evals").commit({"README.md": ""})
    (tmp_path / "home/.gitconfig").write_text(f'[url "{tmp_path}/evals"]\n\tinsteadOf = {url}\n')
    repo.change({SKILL: skill(), CONFIG: f"evals_repo: {url}"}, {SKILL: skill(shell="echo hi")})

    run = diff()

    assert "https://evals.example/team/evals" in run.stdout
    written = [path.read_text() for path in run.out.iterdir()]
    assert "canary" not in "".join([run.stdout, run.stderr, *written])
