"""The pinned CLI's `plugin eval` and `diff` run the same suites on the same model, and must agree."""

import json
import os
import random

import pytest

from tests.conftest import KEY
from tests.support.plugin_oracle import DictatedModel, dictated, run_plugin_eval
from tests.support.plugins import case, hook, page, plugin, regex, tool_used
from tests.support.repos import CONFIG, Link, skill

TRACKER = "mcp__plugin_demo_tracker__"
GRANTED = ["Write"]


def write(path, content="x"):
    return ["Write", {"file_path": path, "content": content}]


def exists(path, **keys):
    return {"type": "file_exists", "path": path, **keys}


def order(before, after):
    return {"type": "tool_order", "before": before, "after": after}


def in_file(path, pattern, **keys):
    return regex(pattern, target={"source": "file", "path": path}, **keys)


def conversation(*texts):
    lines = []
    for number, text in enumerate(texts):
        role = ("user", "assistant")[number % 2]
        ids = [f"00000000-0000-4000-8000-{n:012}" for n in (number, number + 1, 99)]
        message = {"role": role, "content": [{"type": "text", "text": text}]}
        entry = {"type": role, "uuid": ids[1], "parentUuid": ids[0] if number else None, "sessionId": ids[2]}
        lines.append(json.dumps({**entry, "timestamp": "2026-01-01T00:00:00Z", "message": message}))
    return "\n".join(lines) + "\n"


PATTERNS = [
    *map(regex, ("Total", "total", "19\\.90$", "^next", "line\\n$", "^\\w+ caf\\w", "(?<n>\\d+)\\.\\d", "")),
    *map(regex, ("(?<=To\\w+ )caf", "(?i)total", "(?i:total)", "\\p{L}", "[", "a{", "é: \\d", "^.{17}\\n")),
    *map(regex, ("next . line", "next .. line", "[✅🎈]", "\\ud83c\\udf89", "\\bé", "\\-", "\\Z", "[^]")),
    *(regex("total", flags=flags) for flags in ("i", "gi", "iy", "d")),
    *(regex("café", flags="y"), regex("^next", flags="m"), regex("90.next", flags="s")),
    *(regex(pattern, flags="u") for pattern in ("\\p{Lu}", "next . line", "\\-", "[✅🎈]")),
    regex("[\\p{L}--[a-z]]", flags="v"),
    *(regex(pattern, match="not_contains") for pattern in ("Total", "absent", "(")),
    *(regex("9", match=f"count:{count}") for count in (0, 1, 2, 3)),
    *(regex("x*", match="count:31"), regex("\\w", match="count:5", flags="y")),
]
CALLS = [
    *map(tool_used, ("Skill", "Write", "write", "Read", "Bash", "Wri*", "Glob", "Agent", "Task")),
    *(tool_used("Skill", input_match=text) for text in ('"skill":"demo:greet"', '"skill": ', "GREET", "(")),
    *(tool_used("Write", min=least, max=most) for least, most in ((2, 3), (4, 4), (0, 0), (5, 9))),
    *(tool_used("Edit", max=0), tool_used("Edit", min=0, max=0), tool_used("Edit", min=0, input_match="(")),
    tool_used("Write", input_match='"content":"é\\\\n'),
    *(order("Skill", "Write"), order("Write", "Skill"), order("Skill", "Edit"), order("Write", "Write")),
    order({"tool": "Write", "input_match": "a\\.txt"}, {"tool": "Write", "input_match": "deep"}),
]
FILES = [
    *map(exists, ("a.txt", "A.txt", "./a.txt", "*.txt", "?.txt", "*.md", "**/*.md", "out/**", "out", "**")),
    *map(exists, ("{a,b}.txt", "[ab].txt", "**/a.txt", "out/*/b.md", "out/**/deep/b.md", ".hid/*", "**.md")),
    *(exists("given.txt"), exists("given.txt", exists=False), exists("a.txt", exists=False)),
    *(regex(pattern, target="files") for pattern in ("^\\.hid/c\\na\\.txt\\nout/deep/b\\.md$", "given")),
    *(
        in_file("a.txt", "^é\\n$"),
        in_file("./a.txt", "é"),
        in_file("given.txt", "shared"),
        in_file("*.txt", ""),
    ),
    *(in_file("none.txt", "x", match="not_contains"), in_file("out", "", match="not_contains")),
    in_file("../work/a.txt", ""),
]
TRACE = [
    regex(text, target="trace") for text in ("demo:greet", "from the hook", "echo hello", "STEPS", "zebra")
]
WORK = dictated(
    ["Skill", {"skill": "demo:greet"}],
    ["Read", {"file_path": "none.txt"}],
    ["Glob", {"pattern": "*"}],
    ["Bash", {"command": "true"}],
    *(write("a.txt", "é\n"), write("out/deep/b.md"), write(".hid/c"), write("given.txt", "shared too")),
    "Total café: 19.90\nnext 🎉 line\n",
)
MOCKED = [
    *(regex(text, target="mock_calls") for text in ('"output":"Made é 1 \\[2\\] LOW"', "tool_error", "zip")),
    regex(f'^{{"tool":"{TRACKER}create","input":{{"title":"é",', target="mock_calls"),
    regex('"verdict":"ok"', target="mock_calls", match="count:2"),
    *(regex("own pong", target="trace"), tool_used(f"{TRACKER}create"), tool_used("mcp__free__ping")),
]
CREATE = {"title": "é", "priority": "low", "n": 1, "deep": {"list": [2]}}
TABLE = {
    **plugin(),
    "hooks/hooks.json": hook("echo from the hook"),
    "agents/helper.md": page("You help.", name="helper", description="Helps."),
    "commands/wave.md": page("Wave at $ARGUMENTS", description="Waves."),
    ".mcp.json": json.dumps({"mcpServers": {"tracker": {"command": "not-installed"}}}),
    "evals/fixtures/given.txt": "shared\n",
    "evals/fixtures/copy.sh": 'cp "$(dirname "$0")/../fixtures/given.txt" .\n',
    "evals/work/set up.sh": Link("../fixtures/copy.sh"),
    **case("work", WORK, PATTERNS + CALLS + FILES + TRACE, context={"scaffold_script": "set up.sh"}),
    "evals/mocks/tracker/create.md": page(
        "Made {{input.title}} {{ input.n }} {{input.deep.list}}{{input.no}} {{file:files/{input.priority}}}",
        expect={"title": "string", "priority": ["low", "high"], "n": "/^\\d$/", "deep.list": "array"},
    ),
    "evals/mocks/tracker/files/low": "LOW",
    "evals/mocks/tracker/fail.md": page("No.", error=True),
    "evals/mocks/free/ping.md": "pong",
    "evals/mocked/mocks/free/ping.md": "own pong",
    **case(
        "mocked",
        dictated([f"{TRACKER}create", CREATE], [f"{TRACKER}fail", {}], ["mcp__free__ping", {}], "Done."),
        MOCKED,
    ),
    **case("breach", dictated([f"{TRACKER}create", CREATE | {"priority": "mid"}], "Done."), [regex("Done")]),
    **case(
        "capped",
        dictated(write("1"), write("2"), write("3"), "Done."),
        [regex("Done"), regex("^$"), exists("2"), exists("3"), tool_used("Write", min=2, max=2)],
        execution={"max_turns": 2},
    ),
    **case(
        "denied",
        dictated(write("a"), ["Grep", {"pattern": "x"}], "Done."),
        [exists("a"), tool_used("Write"), regex("No such tool available: Grep", target="trace")],
        execution={"disallowed_tools": ["Write", "Grep"]},
    ),
    **case(
        "delegated",
        dictated(
            [
                "Agent",
                {
                    "subagent_type": "demo:helper",
                    "description": "Help",
                    "run_in_background": False,
                    "prompt": dictated(write("by-helper"), "The helper's word."),
                },
            ],
            "The last word.",
        ),
        [tool_used("Agent"), tool_used("Task"), tool_used("Write"), exists("by-helper"), regex("last word")],
    ),
    **case("typed", f"/greet\n{dictated('Done.')}", [tool_used("Skill"), regex("Done")]),
    **case("command", f"/demo:wave you\n{dictated('Done.')}", [tool_used("Skill"), regex("Done")]),
    "evals/resumed/before.jsonl": conversation(dictated("From the history."), "Noted."),
    **case(
        "resumed",
        "Go on.",
        [regex("From the history"), regex("Noted", target="trace")],
        context={"history_file": "before.jsonl"},
    ),
    **case(
        "instructed",
        dictated("Done."),
        [regex("Done"), regex("from-the-scaffold", target="trace")],
        execution={"append_system_prompt": "-Be brief.", "env": {"EVAL_MODE": "on"}},
        context={"scaffold_script": "plant.sh"},
    ),
    "evals/instructed/plant.sh": "mkdir -p .claude/skills/from-the-scaffold\n"
    f"cat > .claude/skills/from-the-scaffold/SKILL.md <<'END'\n{skill('from-the-scaffold')}END\n",
    "skills/greet/evals/group/prose/prompt.md": "\ufeff" + page(dictated("One two."), name="renamed", runs=2),
    "skills/greet/evals/group/prose/case.yaml": json.dumps(
        {"schema_version": "1.1", "name": "first", "graders": [{"name": "inline", **regex("One")}]}
    ),
    "skills/greet/evals/group/prose/graders/body.md": page("\n  two\\.$  \n", type="regex", weight=2.5),
    "skills/greet/evals/group/prose/graders/remark.md": page("two", **regex("three")),
}


@pytest.fixture
def both(repo, cli, env, claude_folder, tmp_path):
    """Returns each grader's verdict by case and name: the CLI's, and ours."""

    def run(files):
        repo.commit({**files, CONFIG: json.dumps({"allow_tools": GRANTED, "k": 1, "workers": 2})})
        with DictatedModel(key=KEY) as model:
            env["PATH"] += os.pathsep + str(claude_folder)
            env.update(ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY=KEY)
            out = tmp_path / "out"
            ran = cli("diff", "--all", "--repo", repo.path, "--sandbox", "local", "--out", out, out=out)
            flags = ("--allow-tools", *GRANTED)
            runs = run_plugin_eval(claude_folder / "claude", repo.path, model, tmp_path / "oracle", *flags)
        assert ran.code == 0, ran.stdout + ran.stderr
        ours = {(a["task"], c["name"]): c["passed"] for a in ran.transcripts() for c in a["checks"]}
        theirs = {(name, g["name"]): g["passed"] for name, run in runs.items() for g in run["graders"]}
        # The CLI grades nothing in a run that a mock has aborted, and gives it no score.
        theirs |= {key: False for key in ours if runs.get(key[0], {}).get("aborted")}
        return theirs, ours

    return run


def disagreements(theirs, ours):
    return {
        key: (theirs.get(key), ours.get(key)) for key in theirs | ours if theirs.get(key) != ours.get(key)
    }


def test_every_grader_of_the_table_agrees(both):
    theirs, ours = both(TABLE)

    assert disagreements(theirs, ours) == {}
    assert min(list(ours.values()).count(verdict) for verdict in (True, False)) > 50


ATOMS = (
    "a",
    "b",
    "B",
    "é",
    "1",
    " ",
    "\\n",
    ".",
    "\\w",
    "\\d",
    "\\s",
    "\\W",
    "[ab]",
    "[^a]",
    "🎉",
    "\\b",
    "^",
    "$",
)
SEGMENTS = ("a", "b", "B", ".c", "a.b")


def random_pattern(rng, depth=0):
    pieces = []
    for _ in range(rng.randint(1, 2)):
        piece = rng.choice(ATOMS)
        if depth < 2 and rng.random() < 0.3:
            opening = rng.choice(("(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?i:"))
            piece = f"{opening}{random_pattern(rng, depth + 1)}|{random_pattern(rng, depth + 1)})"
        can_repeat = not piece.startswith(("\\b", "^", "$", "(?<"))
        if can_repeat and not (depth and piece.startswith("(")):  # that could run into our time limit
            piece += rng.choice(("", "", "", "*", "+", "?", "{2}", "+?"))
        pieces.append(piece)
    return "".join(pieces)


def random_case(rng, name):
    def text():
        return "x" + "".join(rng.choices("aabbBé1 \n🎉", k=rng.randint(2, 14)))

    def path(names):
        return "/".join(rng.choices(names, k=rng.randint(1, 3)))

    def call():
        tool = rng.choice(("Write", "Read", "Skill", "Glob"))
        return {"tool": tool, "input_match": random_pattern(rng)} if rng.random() < 0.5 else {"tool": tool}

    paths = [f"{path(SEGMENTS)}.txt" for _ in range(3)]
    steps = [write(each, text()) for each in paths]
    steps += [["Read", {"file_path": rng.choice(paths)}], ["Skill", {"skill": rng.choice(("greet", "no"))}]]
    rng.shuffle(steps)
    targets = ["last_message"] * 3 + ["files", {"source": "file", "path": rng.choice(paths)}]
    graders = []
    for _ in range(30):
        flags = "".join(flag for flag in "imsuy" if rng.random() < 0.25)
        match = rng.choice(("contains", "not_contains", f"count:{rng.randint(0, 3)}"))
        graders.append(regex(random_pattern(rng), flags=flags, match=match, target=rng.choice(targets)))
    for _ in range(10):
        glob = path((*SEGMENTS, "*", "**", "**", "?", "a*")) + rng.choice((".txt", "*", ""))
        graders.append(exists(glob, exists=rng.random() < 0.7))
        graders.append({"type": "tool_used", **call(), "min": rng.randint(0, 2), "max": rng.randint(0, 4)})
        graders.append(order(call(), call()))
    return case(name, dictated(*steps, text()), graders)


@pytest.mark.parametrize("seed", range(int(os.environ.get("CALIPER_CI_TEST_SEEDS", 1))))
def test_every_grader_of_generated_cases_agrees(both, seed):
    rng = random.Random(seed)
    files = plugin()
    for number in range(12):
        files |= random_case(rng, f"case-{number}")

    theirs, ours = both(files)

    assert disagreements(theirs, ours) == {}
    assert len(ours) == 12 * 60
    assert 0.2 < sum(ours.values()) / len(ours) < 0.8
