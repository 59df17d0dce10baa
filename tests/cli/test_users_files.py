"""The user's own files are neither handed to an agent nor replaced. Each secret holds the word "canary"."""

import json
import shutil

import pytest

from caliper_ci.repo.credentials import is_credential
from tests.support.isolations import use_stand_in
from tests.support.repos import EVALS, SKILL, SPEC, Link, Repo, evals, skill, spec, task, write_files

LISTS = "say $(cd ~/.claude/skills/greet; find . -type f | sort)"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{'canary' * 10}\n-----END PRIVATE KEY-----\n"
SHARED = {
    SKILL: skill(shell=LISTS),
    SPEC: spec(task(script="pass")),
    ".gitignore": "*.local\ndrafts/\n",
    "skills/greet/.gitignore": "notes.txt\nS[*]\n",
}
PRIVATE = {
    "skills/greet/settings.local": "canary",
    "skills/greet/notes.txt": "canary",
    "skills/greet/drafts/:one.md": "canary",
    "skills/greet/S*": "canary",
    "skills/greet/adc.json": '{"refresh_token": "canary", "type": "authorized_user"}',
    "skills/greet/prod.env": "KEY=canary",
    "skills/greet/scripts/.npmrc": "_authToken=canary",
    "skills/greet/project-4f2a.json": json.dumps({"private_key": PRIVATE_KEY}),
}
COMMANDS = {
    "run": ["run", SPEC],
    "lift": ["lift", "skills/greet", "--out", "out"],
    "versus": ["versus", "skills/greet", "skills/greet", "--out", "out"],
    "diff": ["diff", "--all", "--out", "out"],
}


@pytest.fixture(autouse=True)
def _stand_in(env, tmp_path):
    use_stand_in(env, tmp_path / "agent")


def stored(folder):
    files = (file for name in (".caliper", "out") for file in (folder / name).rglob("*") if file.is_file())
    return "".join(file.read_text() for file in files)


@pytest.mark.parametrize(
    ("command", "in_git"), [*((name, True) for name in COMMANDS), ("run", False), ("lift", False)]
)
def test_ignored_files_and_untracked_credentials_stay_out(repo, cli, command, in_git):
    repo.commit(SHARED)
    repo.write(PRIVATE | {"skills/greet/new.md": "Untracked.", "skills/greet/link": Link("notes.txt")})
    before = repo.git("status", "--porcelain")
    if not in_git:
        shutil.rmtree(repo.path / ".git")

    run = cli(*COMMANDS[command], "--k", 1, cwd=repo.path)

    assert '"./.gitignore ./SKILL.md ./new.md"' in stored(repo.path)
    assert "canary" not in stored(repo.path)
    assert all(name in run.stdout + run.stderr for name in ("prod.env", ".npmrc", "project-4f2a.json"))
    assert not in_git or repo.git("status", "--porcelain") == before


def test_what_git_tracks_is_handed_over_whatever_its_name(repo, cli):
    repo.commit(SHARED | {"skills/greet/test.pem": PRIVATE_KEY, "skills/greet/notes.txt": "Forced."})

    run = cli("run", SPEC, "--k", 1, cwd=repo.path)

    assert '"./.gitignore ./SKILL.md ./notes.txt ./test.pem"' in stored(repo.path)
    assert "Left out" not in run.stderr


def test_every_source_of_gits_rules_counts_also_in_a_nested_repository(repo, cli, tmp_path):
    write_files(tmp_path / "home", {".config/git/ignore": "*.global"})
    inner = Repo(repo.path / "skills/greet")
    inner.commit({"SKILL.md": SHARED[SKILL]})
    inner.write({".git/info/exclude": "*.mine", "a.global": "canary", "b.mine": "canary"})
    repo.write({"greet.eval.yaml": spec(task(script="pass"), skills=["skills/greet/SKILL.md"])})

    run = cli("run", "greet.eval.yaml", "--k", 1, cwd=repo.path)

    assert '"./SKILL.md"' in stored(repo.path)
    assert "ignored by git: skills/greet/a.global, skills/greet/b.mine." in run.stderr


@pytest.mark.parametrize(
    ("command", "rules"), [("run", "skills/\n*.local"), ("lift", "/skills/*\n*.local"), ("run", "*")]
)
def test_a_skill_in_an_ignored_folder_runs_when_it_is_named(repo, cli, command, rules):
    repo.commit({".gitignore": rules})
    repo.write({"skills/greet/db.local": "canary"} if "local" in rules else {})
    repo.write({path: text for path, text in SHARED.items() if path != ".gitignore"})
    repo.write({"skills/greet/notes.txt": "canary", "skills/greet/key.pem": "canary"})

    cli(*COMMANDS[command], "--k", 1, cwd=repo.path)

    assert '"./.gitignore ./SKILL.md"' in stored(repo.path)


@pytest.mark.parametrize("command", ["run", "validate"])
def test_a_fixture_that_git_ignores_is_said_to_be_ignored(repo, cli, command):
    case = {"id": 1, "prompt": "Go.", "files": ["evals/in.local"], "expectations": ["Fine."]}
    repo.commit({".gitignore": "*.local", SKILL: skill(), EVALS: evals(case)})
    repo.write({"skills/greet/evals/in.local": "canary"})

    run = cli(command, EVALS, cwd=repo.path)

    assert "ignored by git: skills/greet/evals/in.local" in run.stdout + run.stderr


def test_the_users_own_skills_come_without_their_credentials(repo, cli, tmp_path):
    own = {"SKILL.md": skill("other"), "credentials.json": "canary", "aws.ini": Link("../../../.aws/config")}
    write_files(tmp_path / "home", {".aws/config": "canary"})
    write_files(tmp_path / "home/.claude/skills/other", own)
    repo.commit(SHARED | {SKILL: skill(shell="say $(ls ~/.claude/skills/other)")})

    run = cli("run", SPEC, "--k", 1, "--user-customizations", cwd=repo.path)

    assert ('"SKILL.md"' in stored(repo.path), "credentials.json" in run.stderr) == (True, True)


CREDENTIALS = """
prod.env .env.local a/.envrc .npmrc .pypirc .netrc credentials.json config/aws-credentials.csv secrets.yaml
client_secret_12.json gha-creds-1a2b.json token.json api_key.txt key.pem tls.KEY id_ed25519 a/.aws/config
prod.env.bak .env~ me_accessKeys.csv secrets/prod.yaml
"""
ORDINARY = """
.env.example sample.env secrets.example.yaml environment.md credentials.md scripts/credentials.py
tokens.json design-token.json keys.md monkey id_rsa.pub app.env/notes.md secrets/README.md
"""


@pytest.mark.parametrize(("names", "expected"), [(CREDENTIALS, True), (ORDINARY, False)], ids=["yes", "no"])
def test_which_names_are_plainly_credentials(names, expected):
    assert [name for name in names.split() if is_credential(name, 0, lambda _: b"") != expected] == []


class TestTheOutputFolder:
    @pytest.fixture
    def diff_here(self, repo, cli):
        repo.change(SHARED, {SKILL: skill(shell="true")})
        flags = ["--base", "main", "--head", "change", "--out", ".", "--cache", "."]
        return lambda k=1: cli("diff", *flags, "--k", k, cwd=repo.path, out=repo.path)

    @pytest.mark.parametrize(
        "name",
        ["manifest.json", "junit.xml", "result.json", "transcripts", "transcripts/a/001-b/001-head.json"],
    )
    def test_a_file_of_the_users_is_refused_before_any_attempt(self, repo, diff_here, name):
        repo.write({name: '{"format": 1}'})
        before = repo.git("status", "--porcelain", "--ignored", "--untracked-files=all")

        run = diff_here()

        assert (run.code, name in run.stderr, (repo.path / name).read_text()) == (1, True, '{"format": 1}')
        assert repo.git("status", "--porcelain", "--ignored", "--untracked-files=all") == before

    def test_a_second_run_replaces_only_what_the_first_wrote(self, repo, diff_here):
        own = {"transcripts/calls/2026/01-kickoff.json": "{}", "transcripts/calls/2026/01-kickoff.txt": "Hi."}
        repo.write(own)

        assert (diff_here(k=2).code, (second := diff_here()).code) == (0, 0)

        assert len(second.transcripts("head")) <= 1
        assert {name: (repo.path / name).read_text() for name in own} == own
        untracked = repo.git("ls-files", "--others", "--exclude-standard").split()
        assert [name for name in untracked if "/" in name] == sorted(own)

    def test_a_report_that_the_user_has_edited_is_theirs(self, repo, diff_here):
        diff_here()
        repo.write({"comment.md": "My own words."})

        run = diff_here()

        assert (run.code, run.comment, (repo.path / "result.json").exists()) == (1, "My own words.", False)


def test_folders_that_are_there_already_ignore_themselves_too(repo, cli):
    repo.change(SHARED, {SKILL: skill(shell="true")})
    for name in (".caliper/results", "out", "cache"):
        (repo.path / name).mkdir(parents=True)

    ran = cli("run", SPEC, "--k", 1, cwd=repo.path)
    diffed = cli("diff", "--base", "main", "--k", 1, "--out", "out", "--cache", "cache", cwd=repo.path)

    assert (ran.code, diffed.code, repo.git("status", "--porcelain")) == (0, 0, "")


@pytest.mark.parametrize("command", [["diff", "--all"], ["lift", "."]])
def test_no_output_folder_is_installed_with_a_skill_at_the_root(repo, cli, command):
    repo.commit({"SKILL.md": skill(shell=LISTS), "greet.eval.yaml": spec(task(script="pass"))})
    repo.write({"earlier/kept.txt": "", "out/run.log": "", "assets/manifest.json": "{}"})

    cli(*command, "--k", "1", "--out", "earlier", cwd=repo.path)
    run = cli(*command, "--k", "1", "--out", "out", cwd=repo.path, out=repo.path / "out")

    installed = run.transcripts("head")[0]["answer"].split()
    assert installed == ["./SKILL.md", "./assets/manifest.json", "./earlier/kept.txt"]
