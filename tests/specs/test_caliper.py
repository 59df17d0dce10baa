import pytest

from caliper_ci.changes.find_impact import find_impact
from caliper_ci.config import Config
from caliper_ci.jobs.validate import validate
from caliper_ci.model import Baseline
from caliper_ci.repo.git import open_repo
from tests.support.repos import SKILL, SPEC, skill, spec, task, write_files

HEAD = "skills: [./SKILL.md]\ntasks:\n  - name: t\n    prompt: p\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.fixture
def check(tmp_path):
    def check_file(name, content):
        write_files(tmp_path, {"SKILL.md": skill(), name: content})
        [checked] = validate([tmp_path / name])
        return checked

    return check_file


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "    expct: x\n", 5, "Did you mean 'expect'?"),
        (HEAD, 3, "checks nothing"),
        (HEAD + "    expect: ' '\n", 5, "Give it some text"),
        (HEAD + "    expect: a\n    expect: b\n", 6, "repeated"),
        (HEAD + "    expect: 1\n", 5, "must be text"),
        (HEAD + "    expect: 'open\n", 5, "Invalid YAML"),
        (HEAD + "\texpect: x\n", 5, "not tabs"),
        (HEAD + "    expect:\N{NO-BREAK SPACE}x\n", 5, "no-break space"),
        (HEAD + "    activates: [other]\n", 5, "use one of: greet"),
        (HEAD + "    assert: missing.py\n", 5, "not in the repository"),
        (HEAD + "    assert: |\n      x = 1\n      if x\n", 7, "not valid Python"),
        (HEAD + "    expect: x\n  - {name: t, prompt: q, expect: y}\n", 6, "Two tasks"),
        (HEAD + "    expect: x\nsandbox:\n  forbidden_files: ['*.txt']\n", 7, "not a regular expression"),
        (HEAD.replace("./SKILL.md", ".") + "    expect: x\n", 1, "Name the file itself"),
        (HEAD.replace("./", "~/") + "    expect: x\n", 1, "no skill at"),
        ("skills:\ntasks: [{name: t, prompt: p, expect: x}]", 1, "'skills' is empty"),
        ("tasks: []", 1, "at least 1"),
        ("tasks: [{name: t, expect: x}]", 1, "'prompt' is missing"),
        ("tasks: !!python/object:os.system x", 1, "Invalid YAML"),
        ("", 1, "is empty"),
        (BOMB, 6, "aliases"),
        ("tasks: &a [*a]", 1, "aliases"),
        ("tasks: " + "[" * 5000, 1, "nest"),
        (b"tasks:\n  - name: caf\xe9\n", 2, "UTF-8"),
        (b"\xef\xbb\xbftasks:\n\xe9: 1\n", 2, "UTF-8"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_broken_spec_is_reported_with_line_and_fix(check, text, line, words):
    problem = check("a.eval.yaml", text).errors[0]

    assert (problem.line, words in str(problem)) == (line, True), problem
    assert problem.fix


@pytest.mark.parametrize(
    ("old_keys", "rewrites"),
    [
        ("skill:\n  path: ./SKILL.md", [(2, "`skills: [./SKILL.md]`")]),
        ("skill: SKILL.md", [(2, "`skills: [SKILL.md]`")]),
        ("skill: {path: review.md}", [(2, "Make 'review.md' a folder's SKILL.md")]),
        ("skill: {}", [(2, "Delete it")]),
        ("skill:", [(2, "Delete it")]),
        ("skill:\n  backend: codex\n  model: m", [(2, "Delete it"), (3, "`model: "), (4, "`model: ")]),
        ("judge: {backend: codex}", [(2, "`judge_model: ")]),
        ("skills: [./SKILL.md]\njudge: {}", [(3, "`judge_model: ")]),
    ],
)
def test_keys_that_caliper_removed_are_refused_with_their_rewrite(check, old_keys, rewrites):
    errors = check("a.eval.yaml", f"tasks: [{{name: t, prompt: p, expect: x}}]\n{old_keys}").errors

    for problem, (line, rewrite) in zip(errors, rewrites, strict=True):
        assert (problem.line, rewrite in problem.fix) == (line, True), problem
        assert problem.path.endswith("a.eval.yaml")


def test_an_old_spec_is_told_of_its_unknown_keys_in_the_same_run(check):
    text = "skill: ./SKILL.md\ntasks: [{name: t, prompt: p, expect: x, tags: []}]\nsandbox: {network: off}"

    causes = [(problem.line, problem.cause) for problem in check("a.eval.yaml", text).errors]

    assert causes[1:] == [(2, "Unknown key 'tags'."), (3, "Unknown key 'network'.")]


@pytest.mark.parametrize(
    ("edit", "baseline"), [({}, Baseline.SAME_SKILLS), ({SKILL: skill(shell="echo hi")}, Baseline.BASE)]
)
def test_the_change_that_rewrites_an_old_spec_runs_it(repo, edit, baseline):
    new = spec(task(script="check.py", setup='cp "$CALIPER_SPEC_DIR/in.txt" .'))
    old = new.replace("skills:\n- ./SKILL.md", "skill: {path: ./SKILL.md}\njudge: {}")
    base = {SKILL: skill(), SPEC: old, "skills/greet/check.py": "pass", "skills/greet/in.txt": "1"}
    repo.change(base, {SPEC: new, **edit})

    with open_repo(repo.path) as git:
        impact = find_impact(git.tree("main"), git.tree("change"), Config())

    [planned] = impact.suites
    assert (impact.errors, impact.warnings, planned.baseline) == ((), (), baseline)
    for installed in (*planned.base, *planned.head):
        assert [file.path for file in installed.files] == ["SKILL.md"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_specs_are_read_as_windows_saves_them(check, encoding):
    checked = check("a.eval.yaml", spec(task("a"), task("b")).replace("\n", "\r\n").encode(encoding))

    assert (checked.format, checked.tasks, checked.errors) == ("caliper", 2, ())


def test_anchors_merges_and_other_spellings_are_accepted(check):
    text = "tasks:\n  - &t {name: a, prompt: p, assert_script: 'assert 1', id: 7}\n  - {<<: *t, name: b}\n"

    assert (check("a.eval.yaml", text).tasks, check("a.eval.yaml", text).errors) == (2, ())


@pytest.mark.parametrize(
    ("text", "errors", "warnings"),
    [
        ("\ufeff---\r\nname: a\r\ndescription: d\r\n---\r\nBody", 0, 0),
        ("---\nname: My Skill\ndescription: >\n  Long\n---", 0, 1),
        ("---\nname: a\ndescription: Use when: asked\n---\n", 0, 1),
        ("\n---\nname: a\ndescription: d\n---\n", 0, 1),
        ("---\nname: a\n---\n", 0, 1),
        ("# No front matter", 1, 0),
        ("---\nname: a\n", 1, 0),
        ("---\ndescription: d\n---\n", 1, 0),
        ("---\nname: ../../x\n---\n", 1, 0),
        ("---\nname: [a\n---\n", 1, 0),
    ],
)
def test_skill_md_is_read_as_leniently_as_agents_read_it(check, text, errors, warnings):
    checked = check("a/SKILL.md", text)

    assert (len(checked.errors), len(checked.warnings)) == (errors, warnings)
    assert all(problem.line for problem in checked.errors + checked.warnings)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("k: 3\nthreshold: {}", 2, "Did you mean 'thresholds'?"),
        ("skills:\n  a:\n    thresholds:\n      min-success: 1", 4, "Did you mean 'min_success'?"),
        ("thresholds:\n  min_success: 80", 2, '"80%"'),
        ("thresholds:\n  regressions: true", 2, "'fail' or 'warn'"),
        ("k: 0", 1, "greater than or equal to 1"),
        ("model: claude-code@loud", 1, "no effort 'loud'"),
    ],
)
def test_a_broken_config_is_reported_with_line_and_fix(check, text, line, words):
    [problem] = check(".caliper-ci.yml", text).errors

    assert (problem.line, words in str(problem)) == (line, True), problem
