"""A against B, from folders and from URLs."""

import base64
import posixpath
import shlex

import pytest

from caliper_ci.errors import BadInput
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoSkills
from caliper_ci.report.headline import headline
from tests.support.git_remote import serve_repository
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, Link, evals, skill, spec, task, write_files
from tests.support.results import failing, passing, scripted_run

TOKEN = "dummy-token"
CASES = [{"id": n, "prompt": f"Greet guest {n}.", "expectations": ['It says "hello".']} for n in (1, 2)]
A, B = "old/greet", "skills/greet"
TWO_FOLDERS = {
    f"{A}/SKILL.md": skill(shell="echo hello"),
    f"{B}/SKILL.md": skill(shell="echo howdy"),
    f"{B}/greet.eval.yaml": spec(task("One"), task("Two")),
}


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def planned(files, a=A, b=B, spec=None, tasks=(), **flags):
        write_files(tmp_path, files)
        return prepare(Request(TwoSkills(a, b, spec), flags, tasks))

    return planned


@pytest.fixture
def url(repo, monkeypatch, env):
    """Of a private repository, which git has a login for."""
    header = "Authorization: basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    login = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraheader", "GIT_CONFIG_VALUE_0": header}
    env.update(login)
    for name, value in login.items():
        monkeypatch.setenv(name, value)
    with serve_repository(repo.path, TOKEN) as server:
        yield f"{server}/owner/skills"


def bodies(made):
    [planned] = made.suites
    return [arm[0].files[0].content.decode().split()[-2] for arm in (planned.base, planned.head)]


def names(made):
    return [task.name for planned in made.suites for task in planned.suite.tasks]


def test_two_folders_whose_files_differ_only_in_content(plan):
    made = plan(TWO_FOLDERS)

    assert (bodies(made), names(made)) == (["hello", "howdy"], ["One", "Two"])
    assert (made.suites[0].changes[0].files, made.notes) == (("SKILL.md",), ())


def test_twins_are_called_out(plan):
    shared = {f"{side}/references/tone.md": "Warm." for side in (A, B)}

    assert "any difference is noise" in plan(TWO_FOLDERS | shared | {f"{B}/SKILL.md": skill()}).notes[0]


def test_the_evals_are_as_when_b_has_none(plan):
    made = plan(TWO_FOLDERS, a=B, b=A)

    assert (bodies(made), names(made)) == (["howdy", "hello"], ["One", "Two"])


@pytest.mark.parametrize(
    ("path", "given"),
    [
        ("mine.json", "mine.json"),
        (f"{A}/evals/evals.json", f"{A}/evals/evals.json"),
        (f"{B}/evals/evals.json", "evals.json"),
        ("third/evals/evals.json", "third/evals/evals.json"),
    ],
)
def test_one_case_of_one_suite(plan, path, given):
    files = TWO_FOLDERS | {path: evals(*CASES), "third/SKILL.md": skill("third")}

    made = plan(files, spec=given, tasks=("2",))

    [only] = made.suites[0].suite.tasks
    assert (bodies(made), only.prompt) == (["hello", "howdy"], "Greet guest 2.")
    assert only.names == made.suites[0].base[0].folder == made.suites[0].head[0].folder


@pytest.mark.parametrize("holders", [[A], [B], [A, B]])
@pytest.mark.parametrize("path", ["references/cases.json", "cases.json", "checks/deep/mine.json"])
def test_the_named_eval_file_is_installed_on_neither_arm(plan, path, holders):
    copies = {f"{folder}/{path}": evals(*CASES) for folder in holders}
    references = {f"{folder}/references/tone.md": "Warm." for folder in (A, B)}

    [planned] = plan(TWO_FOLDERS | copies | references, spec=f"{holders[-1]}/{path}").suites

    for arm in (planned.base, planned.head):
        assert sorted(file.path for file in arm[0].files) == ["SKILL.md", "references/tone.md"]


@pytest.mark.parametrize("target", ["real.json", "../../../shared/cases.json"])
def test_an_eval_file_named_through_a_link_is_installed_on_neither_arm(plan, target):
    files = {
        f"{A}/references/cases.json": evals(*CASES),
        f"{B}/references/cases.json": Link(target),
        posixpath.normpath(f"{B}/references/{target}"): evals(*CASES),
    }

    [planned] = plan(TWO_FOLDERS | files, spec=f"{B}/references/cases.json").suites

    assert [[file.path for file in arm[0].files] for arm in (planned.base, planned.head)] == [
        ["SKILL.md"]
    ] * 2


def test_a_task_that_must_pass_is_known_though_another_is_selected(plan):
    assert plan(TWO_FOLDERS, tasks=("One",), must_pass=["Two", "Three"]).impact.unknown_tasks == ("Three",)


def test_a_rival_is_not_installed_as_a_neighbour(plan):
    files = {
        CONFIG: "neighbours: all",
        SKILL: skill(),
        EVALS: evals(),
        "skills/rival/SKILL.md": skill("rival"),
        "skills/wave/SKILL.md": skill("wave"),
    }

    [planned] = plan(files, a="skills/rival", b="skills/greet").suites

    assert [[skill.name for skill in arm] for arm in (planned.base, planned.head)] == [
        ["rival", "wave"],
        ["greet", "wave"],
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"a": "nowhere"}, "has no SKILL.md"),
        ({"b": A}, "Neither skill has evals"),
        ({"spec": "other.json"}, "no eval file 'other.json'"),
        ({"spec": "notes.txt"}, "no eval file that can be run"),
        ({"tasks": ("Three",)}, "is called 'Three'"),
        ({"a": "https://me:secret@example.com/owner/skills"}, "^A URL is not that of a folder"),
    ],
)
def test_bad_input(plan, options, cause):
    with pytest.raises(BadInput, match=cause):
        plan(TWO_FOLDERS | {"notes.txt": "Notes."}, **options)


@pytest.mark.parametrize(
    ("fails", "flags", "sentence", "code"),
    [
        ([], {}, "No confirmed difference between A and B", 0),
        ([("One", "base")], {}, "Against A, B is better on 1 task", 0),
        ([("One", "head")], {}, "Against A, B is worse on 1 task", 0),
        ([("One", "head")], {"regressions": "fail"}, "Against A, B is worse on 1 task", 3),
        ([("One", "head"), ("Two", "base")], {}, "Against A, B is worse on 1 task and better on 1 task", 0),
    ],
)
def test_the_verdict_goes_both_ways_and_only_flags_gate(plan, fails, flags, sentence, code):
    made = plan(TWO_FOLDERS | {CONFIG: "thresholds: {regressions: fail}"}, **flags)

    result = scripted_run(made, lambda *run: failing() if run in fails else passing())

    assert (headline(result).sentence, result.exit_code) == (sentence, code)


def test_urls_name_a_commit_a_branch_with_slashes_or_the_file(plan, repo, url):
    first = repo.commit({"my skills/greet/SKILL.md": skill(), "evals/greet/evals.json": evals()})
    repo.git("switch", "--create", "try/warmer")
    repo.commit({"my skills/greet/SKILL.md": skill(shell="echo howdy")})

    a, b = (
        f"{url}/tree/{first}/my%20skills/greet/",
        f"{url}/blob/try/warmer/my%20skills/greet/SKILL.md?plain=1",
    )
    made = plan({}, a, b)

    assert bodies(made) == ["hello", "howdy"]
    assert first[:7] in made.notes[0]
    for wrong, cause in [("/tree/gone/greet", "'gone' could not be fetched"), ("", "has no SKILL.md")]:
        with pytest.raises(BadInput, match=cause):
            plan({}, url + wrong, b)


def test_a_url_gives_its_layout_and_gets_no_secret(plan, repo, url):
    theirs = "pass_env: [SECRET]\nallow_unisolated: true\nmodel: codex\nskills: {skills/greet: {skip: [1]}}"
    repo.commit({SKILL: skill(), EVALS: evals(*CASES), CONFIG: theirs})
    there = f"{url}/tree/main/skills/greet"
    mine = TWO_FOLDERS | {CONFIG: "pass_env: [SECRET]\nk: 2"}

    by_theirs, by_mine, local = plan(mine, A, there), plan({}, there, B), plan({})

    assert [task.id for task in by_theirs.suites[0].suite.tasks] == ["2"]
    assert by_theirs.config.model_dump(exclude_defaults=True).keys() == {"skills", "confirm_gains"}
    assert (by_mine.config.k, by_mine.config.pass_env, local.config.pass_env) == (2, [], ["SECRET"])


def test_a_url_gets_nothing_that_the_users_config_opens_up(plan, repo, url):
    repo.commit({SKILL: skill(), EVALS: evals(*CASES)})
    mine = TWO_FOLDERS | {CONFIG: "network: open\nnetwork_allow: [db]\nallow_unisolated: true"}

    configs = plan(mine, f"{url}/tree/main/skills/greet", B).config, plan({}).config

    assert [(config.network, config.network_allow, config.allow_unisolated) for config in configs] == [
        ("public", [], False),
        ("open", ["db"], True),
    ]


def test_a_spec_from_a_url_cannot_take_a_skill_from_this_machine(cli, repo, url, tmp_path):
    local = {"repo": str(repo.path), "path": "skills/wave/SKILL.md"}
    repo.commit(
        {SKILL: skill(), "skills/wave/SKILL.md": skill("wave"), SPEC: spec(skills=["./SKILL.md", local])}
    )

    done = cli("versus", *[f"{url}/tree/main/skills/greet"] * 2, cwd=tmp_path)

    assert (done.code, "could not be fetched" in done.stdout) == (1, True)


def test_two_urls_through_the_real_agent_and_the_command_that_reproduces_it(cli, model, repo, url, tmp_path):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo goodbye")})
    a, b = (f"{url}/tree/{branch}/skills/greet" for branch in ("main", "change"))

    done = cli("versus", a, b, "--out", tmp_path / "out", cwd=tmp_path, out=tmp_path / "out")

    assert (done.code, done.result["versus"]) == (0, {"a": a, "b": b})
    assert "Against A, B is worse on 1 task" in done.comment
    diagnosis = done.tasks["Greets"]["diagnosis"]
    assert "+echo goodbye" in diagnosis["related_change"]
    assert shlex.split(diagnosis["reproduce"]) == ["caliper-ci", "versus", a, b, "--task", "Greets"]
