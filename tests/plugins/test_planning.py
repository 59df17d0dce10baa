"""Which suites load a plugin, what they get of it, and which edits run them."""

import json

import pytest

from caliper_ci.changes.fingerprint import skills_key, task_key
from caliper_ci.changes.unrelated import is_unrelated
from caliper_ci.model import Baseline
from caliper_ci.repo.git import open_repo
from tests.support.plugins import (
    MANIFEST,
    MARKETPLACE,
    case,
    hook,
    inside,
    marketplace,
    page,
    plugin,
    regex,
    tool_used,
)
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, Executable, Link, Repo, evals, skill, spec, task
from tests.support.results import plan_diff

ROOT = "${CLAUDE_PLUGIN_ROOT}"
PARTS = {
    "skills/wave/SKILL.md": skill("wave", description="Wave goodbye."),
    "skills/wave/scripts/arm.sh": "echo up",
    "commands/bow.md": page("Bow.", description="Bows."),
    "agents/usher.md": page("Show the way.", name="usher", description="Ushers."),
    "hooks/hooks.json": hook(f"node {ROOT}/scripts/start.js"),
    "scripts/start.js": "require('../lib/words')",
    "lib/words.js": "module.exports = 1",
    "workflows/tour.js": "export default 1",
    "bin/doorbell": Executable("#!/bin/sh\necho ring"),
    ".mcp.json": json.dumps(
        {"mcpServers": {"guests": {"command": "python3", "args": [f"{ROOT}/server.py"]}}}
    ),
    "server.py": "import guestbook",
    "guestbook.py": "NAMES = []",
}
BESIDE = {"README.md": "Hello.", "docs/guide.md": "Read.", "src/app.go": "package main", "tests/a.py": "1"}
WHOLE = plugin() | PARTS | BESIDE
USES_THE_ROOT = {SKILL: skill(shell=f"cat {ROOT}/skills/greet/SKILL.md"), EVALS: evals()}


def runs(impact):
    return [(each.suite.path, each.baseline) for each in impact.suites]


def files_of(skills):
    plugins = [each for each in skills if each.plugin]
    return {file.path.removeprefix("../"): file.content.decode() for each in plugins for file in each.files}


@pytest.mark.parametrize("folder", [".", "plugins/demo"])
@pytest.mark.parametrize("path", PARTS)
def test_an_edit_to_any_part_runs_the_suites_that_load_the_plugin(plan, repo, folder, path):
    alone = {"skills/nod/SKILL.md": skill("nod"), "skills/nod/evals/evals.json": evals()}
    edited = PARTS[path] + "\nmore"
    if path.endswith(".json"):
        edited = PARTS[path].replace('"command": "', '"command": "env ')

    made = plan(inside(folder, WHOLE | USES_THE_ROOT | alone | case()), inside(folder, {path: edited}))

    prefix = folder.removeprefix(".") and f"{folder}/"
    assert runs(made) == [(f"{prefix}evals", Baseline.BASE), (prefix + EVALS, Baseline.BASE)]
    assert all(not task.is_probe for each in made.suites for task in each.suite.tasks)
    assert (made.untested, made.errors) == ((), ())
    with open_repo(repo.path) as opened:
        assert not is_unrelated(*(opened.tree(opened.commit(ref)) for ref in ("main", "change")))


@pytest.mark.parametrize(
    "change",
    [
        *({path: "Edited."} for path in BESIDE),
        {MANIFEST: json.dumps({"name": "demo", "version": "2.0.0", "description": "New words."})},
        {"commands/bow.md": PARTS["commands/bow.md"] + "  \n"},
        {"evals/results/old/report.html": "<p>"},
    ],
)
def test_what_no_part_refers_to_runs_nothing_and_keeps_the_keys(plan, change):
    made = plan(WHOLE | case(), change | case("new"))

    [suite] = made.suites
    assert (suite.baseline, suite.unmoved_tasks, made.untested) == (Baseline.SAME_SKILLS, {"warm"}, ())


def test_each_arm_has_its_own_plugin_whole_and_without_its_evals(plan):
    hidden = {"tests/greet.eval.yaml": spec(task(script="check.py"), skills=["../skills/greet/SKILL.md"])}
    hidden |= {"tests/check.py": "assert 1", ".env": "KEY=1", ".github/ci.yml": "", "evals/notes.md": ""}

    made = plan(WHOLE | case() | hidden, {"lib/words.js": "2", "skills/wave/SKILL.md": None})

    base, head = (files_of(arm) for arm in (made.suites[0].base, made.suites[0].head))
    assert head.keys() == WHOLE.keys() - {SKILL, "skills/wave/SKILL.md", "tests/a.py"}
    assert base == head | {path: PARTS[path] for path in ("lib/words.js", "skills/wave/SKILL.md")}


def test_a_merged_head_has_the_key_of_the_next_base(repo):
    repo.change(WHOLE | case(), {"lib/words.js": "2"})
    first = plan_diff(repo).suites[0]
    repo.git("branch", "--force", "main", "change")
    repo.commit({"lib/words.js": "3", "README.md": "New."})

    second = plan_diff(repo).suites[0]

    assert skills_key(first.base) != skills_key(first.head) == skills_key(second.base)


def test_a_large_project_around_a_plugin_is_left_out(plan):
    made = plan(WHOLE | case() | {"assets/film.bin": "x" * 11 * 2**20}, {"lib/words.js": "2"})

    assert files_of(made.suites[0].head).keys() & {*BESIDE, "assets/film.bin", "lib/words.js"} == {
        "README.md",
        "lib/words.js",
    }


@pytest.mark.parametrize(
    ("text", "loads_it"),
    [
        (f"Run {ROOT}/scripts/start.js", True),
        ("Keep notes in $CLAUDE_PLUGIN_DATA.", True),
        ("Then use demo:wave.", True),
        ("Run /bow first.", True),
        ("Hand over to the `usher` agent.", True),
        ("Call mcp__plugin_demo_guests__list.", True),
        ("Ask the guests MCP server.", True),
        ("Run `doorbell --loud`.", True),
        ("sh ${CLAUDE_SKILL_DIR}/../wave/scripts/arm.sh", True),
        ("Read ../../agents/usher.md", True),
        ("When done, use the `wave` skill.", True),
        ("Then run /wave.", True),
        ("Ask @usher.", True),
        ("To leave, use the wave skill instead. Not for leaving (use the wave skill).", False),
        ("Call me as /demo:greet.", False),
        ("See also [wave](../wave/SKILL.md), and be kind to guests.", False),
    ],
)
def test_a_skills_own_suite_gets_the_plugin_if_the_skill_refers_to_it(plan, text, loads_it):
    made = plan(WHOLE | {EVALS: evals()}, {SKILL: skill() + text})

    assert [each.name for each in made.suites[0].head] == ["greet", *["demo", "wave"] * loads_it]


@pytest.mark.parametrize("prompt", ["/demo:greet Ann", "/demo:bow"])
def test_or_if_a_prompt_does(plan, prompt):
    made = plan(WHOLE | {SPEC: spec(task(prompt=prompt))}, {"lib/words.js": "2"})

    assert runs(made) == [(SPEC, Baseline.BASE)]


def test_the_base_keeps_its_plugin_when_the_head_stops_referring_to_it(plan):
    made = plan(WHOLE | USES_THE_ROOT, {SKILL: skill()})

    assert files_of(made.suites[0].base) == files_of(made.suites[0].head) != {}


def test_a_skill_that_stands_alone_has_the_keys_that_it_has_outside_a_plugin(tmp_path):
    def keys(name, files):
        repo = Repo(tmp_path / name).change(files | {EVALS: evals()}, {SKILL: skill(shell="echo hi")})
        [planned] = plan_diff(repo).suites
        return skills_key(planned.head), task_key(planned, planned.suite.tasks[0])

    assert keys("inside", WHOLE) == keys("outside", {SKILL: skill()})


def test_a_folder_with_no_manifest_is_a_plugin_to_a_skill_that_finds_files_through_it(plan):
    files = {SKILL: skill(shell=f"cd {ROOT}/shared/ && sh say.sh"), EVALS: evals(), "shared/say.sh": "echo a"}

    made = plan(files, {"shared/say.sh": "echo b"})

    assert (files_of(made.suites[0].base)["shared/say.sh"], made.warnings) == ("echo a", ())


def test_outside_a_plugin_a_skill_gets_the_scripts_of_a_sibling_that_it_points_to(plan):
    files = PARTS | {SKILL: skill(shell='sh "$CLAUDE_SKILL_DIR/../wave/scripts/arm.sh"'), EVALS: evals()}

    made = plan(files, {"skills/wave/scripts/helper.sh": "new"})

    paths = [file.path for file in made.suites[0].head[0].files]
    assert paths == ["../wave/scripts/arm.sh", "../wave/scripts/helper.sh", "SKILL.md"]


def test_a_changed_plugin_with_no_suite_is_untested(plan):
    made = plan(WHOLE | {EVALS: evals()}, {"hooks/hooks.json": hook("true")})

    assert (made.suites, made.untested) == ((), ("demo (plugin)",))


SHOP = {
    **marketplace({"name": "a", "source": "./plugins/a"}, {"name": "b", "source": "./plugins/b"}),
    **inside("plugins/a", plugin("a") | PARTS),
    **inside("plugins/b", plugin("b") | PARTS),
}


def test_in_a_marketplace_only_the_changed_plugins_run(plan):
    shared = case("one", plugins=["../../plugins/a"]) | case("two", plugins=["../../plugins/b"])
    both = case("three", plugins=["../../plugins/b", "../../plugins/a"])
    own = inside("plugins/a", case()) | inside("plugins/b", case())

    made = plan(SHOP | shared | both | own, {"plugins/b/agents/usher.md": "New."})

    assert [path for path, _ in runs(made)] == ["evals#a+b", "evals#b", "plugins/b/evals"]


def test_a_plugin_brings_those_that_it_depends_on(plan):
    needy = inside("plugins/a", plugin("a", dependencies=["b", {"name": "far"}]) | USES_THE_ROOT)

    [suite] = plan(SHOP | needy, {"plugins/b/lib/words.js": "2"}).suites

    assert [each.name for each in suite.head if each.plugin] == ["a", "b"]
    assert "dependencies" not in files_of(suite.head[:2])[MANIFEST]
    assert "runs without far" in suite.suite.notes[0]


def test_entries_that_share_a_root_each_get_their_own_skills(plan):
    entry = {"source": "./", "strict": False}
    listed = marketplace(
        {"name": "hello", **entry, "skills": ["./skills/greet"]},
        {"name": "bye", **entry, "skills": ["./skills/wave"]},
    )

    [suite] = plan(listed | PARTS | USES_THE_ROOT, {"agents/usher.md": "New."}).suites

    assert [each.name for each in suite.head] == ["greet", "hello"]
    assert json.loads(files_of(suite.head)[MANIFEST]) == {"name": "hello", "skills": ["./skills/greet"]}
    assert "skills/wave/SKILL.md" not in files_of(suite.head)


def test_a_skill_that_is_linked_into_a_plugin_is_one_of_its_skills(plan):
    linked = {"shared/nod/SKILL.md": skill("nod"), "plugins/a/skills/nod": Link("../../../shared/nod")}

    made = plan(SHOP | linked | inside("plugins/a", case()), {"shared/nod/SKILL.md": skill("nod", "true")})

    assert runs(made) == [("plugins/a/evals", Baseline.BASE)]


def test_a_plugin_that_moved_is_compared_with_itself(plan):
    files = WHOLE | case()
    gone = dict.fromkeys(inside("old", files))

    [suite] = plan(inside("old", files), gone | inside("new", files | {"lib/words.js": "2"})).suites

    assert [change.files for change in suite.changes] == [("../lib/words.js",)]


BREAKS = [
    ({MANIFEST: '{\n"name": "demo",\n}'}, f"{MANIFEST}:3"),
    ({MANIFEST: '{\n"name": "my demo"}'}, f"{MANIFEST}:2"),
    ({MANIFEST: "{}"}, MANIFEST),
    ({MANIFEST: '{"name": "demo",\n"agents": "agents"}'}, f"{MANIFEST}:2"),
    ({MANIFEST: '{"name": "demo",\n"skills": "./gone"}'}, f"{MANIFEST}:2"),
    ({"hooks/hooks.json": "{"}, "hooks/hooks.json:1"),
    ({".mcp.json": "[]"}, ".mcp.json:1"),
]


@pytest.mark.parametrize(("broken", "place"), BREAKS)
def test_a_change_that_breaks_a_plugin_is_an_error(plan, broken, place):
    assert [error.place for error in plan(WHOLE, broken).errors] == [place]


@pytest.mark.parametrize("broken", [broken for broken, _ in BREAKS])
def test_a_change_that_mends_one_has_no_baseline(plan, broken):
    made = plan(WHOLE | case() | broken, WHOLE)

    assert (runs(made), made.errors) == ([("evals", Baseline.BROKEN)], ())


@pytest.mark.parametrize("folder", ["tests/fixtures/bad", "skills/greet/assets/template", "node_modules/x"])
def test_a_sample_plugin_is_not_ours_to_judge(plan, folder):
    assert plan(WHOLE, inside(folder, {MANIFEST: '{"name": "{{ name }}"}', MARKETPLACE: "{"})).errors == ()


def test_an_entry_whose_plugin_is_gone_is_an_error(plan):
    made = plan(SHOP, dict.fromkeys(path for path in SHOP if path.startswith("plugins/b/")))

    assert [(error.path, error.cause) for error in made.errors] == [
        (MARKETPLACE, "There is no plugin at './plugins/b'.")
    ]


@pytest.mark.parametrize("is_on_the_base", [True, False])
def test_only_the_bases_config_declares_a_server_that_attempts_may_reach(prepared, is_on_the_base):
    url = "http://tickets.internal/mcp"
    config = {CONFIG: json.dumps({"skills": {"skills/greet": {"mcp": {"t": {"type": "http", "url": url}}}}})}

    made = prepared({SKILL: skill()} | (config if is_on_the_base else {}), {EVALS: evals()} | config)

    assert made.declared_urls == [*made.suites[0].suite.server_urls] == [url] * is_on_the_base


def test_a_change_can_move_the_mocks_that_the_bases_config_names(plan):
    base = {SKILL: skill(), EVALS: evals(), CONFIG: "mocks: old", "old/s/t.md": "Hi."}

    made = plan(base, {CONFIG: "mocks: new", "old/s/t.md": None, "new/s/t.md": "Hi."})

    assert made.errors == ()
    assert "`mocks` names 'old'" in made.skipped[0].cause


def test_what_claude_code_accepts_is_no_flaw(plan):
    nameless = {"skills/nod/SKILL.md": page("Nod.", description="Nods.")}

    made = plan(WHOLE | case(), nameless | {MANIFEST: '{"name": "old", "name": "demo"}'})

    assert (made.errors, made.suites[0].skill) == ((), "demo")


def test_a_flaw_that_the_base_had_only_warns(plan):
    made = plan(WHOLE | case() | {"hooks/hooks.json": "{"}, {"agents/usher.md": "New."})

    assert (runs(made), made.errors, len(made.warnings)) == ([("evals", Baseline.BASE)], (), 1)


FIRES = [regex(), tool_used("Skill"), regex(arm="with-only"), tool_used("Skill", arm="both")]


def test_a_new_plugin_is_compared_with_none_on_the_graders_that_both_arms_can_pass(prepared):
    only = case("only", graders=[tool_used("Skill")])

    [planned] = prepared({"README.md": ""}, inside("demo", plugin() | case(graders=FIRES) | only)).suites

    assert (planned.baseline, planned.base) == (Baseline.WITHOUT_SKILL, ())
    assert [[check.name for check in each.checks] for each in planned.suite.tasks] == [["g0"], ["g0", "g3"]]
    assert "not scored on either arm: g1, g2" in planned.suite.notes[0]


def test_against_the_base_every_grader_counts_and_the_control_has_no_plugin(prepared):
    files = WHOLE | case(graders=FIRES) | {CONFIG: "thresholds: {min_lift: 0.1}"}

    [planned] = prepared(files, {"lib/words.js": "2"}).suites

    assert (len(planned.suite.tasks[0].checks), planned.skills_of("none")) == (4, ())


@pytest.mark.parametrize(
    "script",
    [
        'cp "$(dirname "$0")/../../tests/data/guests.csv" .',
        'to=$PWD; cd "${0%/*}/../.."; cp tests/data/* "$to"',
    ],
)
@pytest.mark.parametrize(
    "change",
    [
        case("b", graders=[regex("other")], context={"scaffold_script": "make.sh"}),
        {"evals/b/graders/more.md": page("x", type="regex")},
        {"evals/b/mocks/guests/list.md": "Ann"},
        {"evals/b/make.sh": "true"},
        {"tests/data/guests.csv": "Ann,Bo"},
    ],
)
def test_an_edit_to_one_case_runs_that_case_alone(prepared, change, script):
    scaffold = {"evals/b/make.sh": script}
    cases = case("a") | case("b", context={"scaffold_script": "make.sh"}) | {"tests/data/guests.csv": "Ann"}

    [planned] = prepared(WHOLE | scaffold | cases, change).suites

    assert ([each.name for each in planned.suite.tasks], planned.baseline) == (["b"], Baseline.SAME_SKILLS)


def test_so_does_the_removal_of_one_of_its_graders(prepared):
    extra = "evals/b/graders/more.md"

    [planned] = prepared(WHOLE | case("a") | case("b") | {extra: "Is kind."}, {extra: None}).suites

    assert [each.name for each in planned.suite.tasks] == ["b"]


def test_a_removed_suite_is_listed_and_can_be_protected(plan):
    files = WHOLE | case() | {CONFIG: "thresholds: {protect_tasks: true}"}

    made = plan(files, dict.fromkeys(case()) | {"lib/words.js": "2"})

    assert (made.removed_suites, runs(made)) == (("evals",), [("evals", Baseline.BASE)])
    assert made.suites[0].has_the_bases_tasks


def test_a_change_that_breaks_a_case_is_an_error(plan):
    made = plan(WHOLE | case(), {"evals/warm/graders/x.md": page(type="regexp")})

    assert "evals/warm/graders/x.md:2: The grader has no known `type`" in made.errors[0].cause


def test_an_agent_without_plugins_gets_the_skills_and_the_cases_that_it_can_run(prepared):
    cases = case("plain", graders=[regex(), tool_used("Skill")]) | case("command", "/demo:bow")
    cases |= case("tools", graders=[tool_used("Bash")]) | case("trace", graders=[regex(target="trace")])

    made = prepared(WHOLE | cases, {SKILL: skill(shell="echo hi")}, model="codex")

    assert [each.name for each in made.suites[0].suite.tasks] == ["plain"]
    assert [problem.path for problem in made.impact.skipped] == [
        f"evals/{name}/case.yaml" for name in ("command", "tools", "trace")
    ]
    assert "without these: commands, agents, MCP servers, hooks" in made.suites[0].suite.notes[0]


def test_a_plugin_none_of_whose_cases_can_run_on_the_agent_is_untested(prepared):
    made = prepared(WHOLE | case("command", "/demo:bow"), {SKILL: skill(shell="true")}, model="codex")

    assert (made.suites, made.impact.untested) == ((), ("demo",))
