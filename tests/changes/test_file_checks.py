"""The free checks of a changed skill's files. Each reports only what the change brought."""

import pytest
import skills_ref

from caliper_ci.jobs.validate import validate
from tests.support.plugins import inside, plugin
from tests.support.repos import SKILL, SPEC, Executable, Link, skill, spec, write_files

GUIDE, SCRIPT = "skills/greet/references/guide.md", "skills/greet/scripts/wave.sh"


def saying(text, **front_matter):
    """With no other front matter, the text is on line 10."""
    return f"{skill(**front_matter)}\n{text}\n"


@pytest.fixture
def findings(plan):
    return lambda base, head: [str(each) for skill in plan(base, head).reviewed for each in skill.findings]


@pytest.mark.parametrize(
    "text",
    [
        "See [the guide](references/gone.md).",
        "See [the guide](./references/gone.md#start 'A title').",
        "![A picture](<references/gone.md>)",
        "See [the guide][g].\n\n[g]: references/gone.md",
        "Read `references/gone.md` first.",
        "Read references/gone.md.",
        "| Topic | references/gone.md |",
        "<step>[Read](references/gone.md)</step>",
        "Run `cat ${CLAUDE_SKILL_DIR}/references/gone.md`.",
    ],
)
def test_a_new_link_or_path_to_no_file_is_found_at_its_line(findings, text):
    [found] = findings({SKILL: skill()}, {SKILL: saying(text)})

    assert found.startswith(f"{SKILL}:10: This points to ")
    assert "references/gone.md, which is not there" in found


@pytest.mark.parametrize(
    "text",
    [
        "See [the guide](references/guide.md#start), [the folder](references/) and [above](#top).",
        "See [the site](https://example.com/gone.md) and [mail](mailto:a@example.com).",
        "Edit the project's `src/main.py` and `package.json`.",
        "See [the config](../../vite.config.ts) and [the template](.github/pull_request_template.md).",
        "Install [the other skill](../farewell/SKILL.md) too.",
        "Create `references/new.md`.",
        "Copy the template to `scripts/login.js`.\n\nRun `scripts/login.js`.",
        "A `references/schema.md` would help.",
        "```markdown\n# A sample\n\n```sh\nmake\n```\n\n![A demo](demo.gif)\n```",
        "A project of this kind has `scripts/main.js`.",
        "Run `cd ~/uploader && node scripts/upload.js`.",
        "Obtain an `assets/preview.png` from the user.",
        "Read `references/<topic>.md` or `references/*.md`.",
        "Write `[text](gone.md)`, as in [text](url).",
        "```markdown\n[A sample](references/gone.md)\n```",
        "The wave skill has `references/hands.md`.",
        "A SKILL.md names `references/api.md`. Keep a SKILL.md short, and a SKILL.md clear.",
    ],
)
def test_what_is_no_missing_file_of_the_skill_is_left_alone(findings, text):
    base = {SKILL: skill(), GUIDE: "", "wave/SKILL.md": skill("wave"), "wave/references/hands.md": ""}

    assert findings(base, {SKILL: saying(text)}) == []


def test_a_renamed_file_is_found_in_a_page_that_did_not_change(findings):
    base = {SKILL: skill(), GUIDE: "Steps.\nRun `scripts/wave.sh`.\n", SCRIPT: "echo wave"}

    [found] = findings(base, {SCRIPT: None, "skills/greet/bin/wave.sh": "echo wave"})

    assert found.startswith(
        f"{GUIDE}:2: This points to scripts/wave.sh, which the change deletes or renames."
    )
    assert "The skill has bin/wave.sh" in found


def test_a_new_link_to_no_file_of_a_neighbour_is_found(findings):
    base = {SKILL: skill(), "skills/wave/SKILL.md": skill("wave")}

    [found] = findings(base, {SKILL: saying("See [hands](../wave/hands.md).")})

    assert found.startswith(f"{SKILL}:10: This points to ../wave/hands.md")


def test_a_line_that_tells_of_a_files_going_is_left_alone(findings):
    head = {SKILL: saying("Until version 2, `scripts/wave.sh` did this."), SCRIPT: None}

    assert findings({SKILL: skill(), SCRIPT: "echo wave"}, head) == []


@pytest.mark.parametrize("text", ["Run `scripts/gone.py`.", "First: `python3 scripts/gone.py --all`"])
def test_a_new_order_to_run_no_script_is_found(findings, text):
    [found] = findings({SKILL: skill()}, {SKILL: saying(text)})

    assert found.startswith(f"{SKILL}:10: This points to scripts/gone.py")


def test_a_new_command_that_runs_no_script_is_found(findings):
    [found] = findings({SKILL: skill(), SCRIPT: ""}, {SKILL: skill(shell="python scripts/gone.py --all")})

    assert found.startswith(f"{SKILL}:7: This points to scripts/gone.py")


@pytest.mark.parametrize(("files", "more"), [({}, ""), ({SCRIPT: ""}, "docker build .")])
def test_a_command_for_a_project_is_left_alone(findings, files, more):
    assert findings({SKILL: skill()} | files, {SKILL: skill(shell=f"python scripts/train.py\n{more}")}) == []


def test_a_page_that_is_a_symlink_keeps_the_links_of_its_real_place(findings):
    files = {"docs/greet.md": saying("See [more](more.md)."), "docs/more.md": ""}

    assert findings(files, {SKILL: Link("../../docs/greet.md")}) == []


def test_a_deleted_file_that_skills_share_is_found(findings):
    base = {SKILL: saying("See [the style](../shared/style.md)."), "skills/shared/style.md": "Be brief."}

    [found] = findings(base, {"skills/shared/style.md": None})

    assert found.startswith(f"{SKILL}:10: This points to ../shared/style.md")


def test_flaws_that_the_base_had_are_no_news_also_after_a_move(findings):
    flawed = {"description": "long " * 300, "allowed-tools": "Bash", "name": "Greet"}
    text = "See [it](references/gone.md). Today is !`date`"
    moved = {SKILL: None, "kept/greet/SKILL.md": saying(f"Be warm.\n\n{text}", **flawed)}

    assert findings({SKILL: saying(text, **flawed)}, moved) == []


def test_a_skill_with_evals_is_checked_too(findings):
    [found] = findings({SKILL: skill(), SPEC: spec()}, {SKILL: skill(description="x" * 1025)})

    assert found.startswith(f"{SKILL}:3: `description` has 1,025 characters")


@pytest.mark.parametrize(
    ("folder", "front_matter"),
    [
        *((name, {"name": name}) for name in ("a" * 64, "a" * 65, "a-1", "A", "a--b", "a-", "a_b", "a.b")),
        *((name, {"name": name}) for name in ("grüße", "挨拶", "Привет")),
        ("greet", {"name": "hello"}),
        *(("greet", {"description": letter * size}) for letter in "xé" for size in (1024, 1025)),
        *(("greet", {"compatibility": "x" * size}) for size in (500, 501)),
    ],
)
def test_validate_warns_where_the_reference_validator_objects(tmp_path, folder, front_matter):
    write_files(tmp_path, {f"{folder}/SKILL.md": skill(**front_matter).replace("\\xE9", "é")})

    [checked] = validate([tmp_path / folder / "SKILL.md"])

    assert bool(checked.warnings or checked.errors) == bool(skills_ref.validate(tmp_path / folder))


def test_a_script_that_lost_its_run_bit_is_found_but_not_a_page(findings):
    base = {SKILL: skill(), SCRIPT: Executable("#!/bin/sh\n"), GUIDE: Executable("Steps.")}

    [found] = findings(base, {SCRIPT: "#!/bin/sh\n", GUIDE: "Steps."})

    assert found.startswith(f"{SCRIPT}:1: This script is no longer executable.")


def test_a_name_that_another_skill_has_is_found(findings):
    found = findings({SKILL: skill()}, {"more/greet/SKILL.md": skill(description="Bow to a guest.")})

    assert [text.partition(" is called")[0] for text in found] == [
        "more/greet/SKILL.md:2: The skill in skills/greet"
    ]


@pytest.mark.parametrize(
    "other",
    [{".claude/skills/greet/SKILL.md": skill()}, inside("two", plugin("two"))],
    ids=["copy", "plugin"],
)
def test_a_copy_for_an_agent_and_another_plugins_skill_share_no_name(findings, other):
    assert findings(inside("one", plugin("one")), other) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Read", "Read, Bash(git log:*)", ["without asking: Bash(git log:*)."]),
        ("Read Write", ["Read"], ["no longer grants Write."]),
        ("Bash(git *)", "Bash(git log:*)", ["no longer grants Bash(git *)."]),
        ("Bash(git log:*)", "Bash", ["without asking: Bash."]),
        ("Read, Bash(git add:*)", ["Bash(git add *)", "Read"], []),
    ],
)
def test_grants_are_compared_by_what_they_allow(findings, before, after, expected):
    found = findings(*({SKILL: skill(**{"allowed-tools": grants})} for grants in (before, after)))

    assert len(found) == len(expected)
    assert all(words in text and f"{SKILL}:4:" in text for words, text in zip(expected, found, strict=True))


def test_new_hooks_and_inline_commands_are_named(findings):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "./tidy.sh"}]}]}
    head = saying("On !`date`, in !`pwd`. Hello!`not one`", hooks=hooks)

    found = findings({SKILL: saying("On !`date`")}, {SKILL: head})

    assert [text.partition(": ")[2] for text in found] == [
        "A new Stop hook runs: ./tidy.sh",
        "A new inline command runs as the skill loads: pwd",
    ]
