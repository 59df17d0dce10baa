"""Where transcripts go in the output folder."""

import re

import pytest

from caliper_ci.model import Attempt, Outcome, Suite, Task, Transcript
from caliper_ci.store.out_folder import OutFolder, SuiteRun

LONG = "/x" * 120 + ".eval.yaml"


def save(path, titles, task_name="Greets"):
    out, task = OutFolder(path), Task(task_name, "Greet me.")
    for title in titles:
        suite = Suite(title, "caliper", (task,))
        run = SuiteRun(title, "key", "model")
        out.save_attempt(run, suite, task, 1, "head", Attempt(Outcome.PASS), Transcript((), title))
    return out


def test_a_plain_path_names_its_folder(tmp_path):
    out = save(tmp_path, ["skills/greet/greet.eval.yaml", "skills/code-review/evals.json codex:gpt-5@low"])

    assert [saved.path for saved in out.attempts] == [
        "transcripts/skills-greet-greet.eval.yaml/001-Greets/001-head.json",
        "transcripts/skills-code-review-evals.json-codex-gpt-5-low/001-Greets/001-head.json",
    ]


@pytest.mark.parametrize(
    "titles",
    [
        ["skills/问候/evals.json", "skills/告别/evals.json", "skills/evals.json"],
        ["c++/evals.json", "c#/evals.json", "c/evals.json"],
        ["a-b/c.eval.yaml", "a/b-c.eval.yaml", "a b/c.eval.yaml", ".a/b/c.eval.yaml"],
        ["Greet/evals.json", "greet/evals.json", "É/evals.json", "é/evals.json"],
        ["a" + LONG, "b" + LONG, "甲" + "问" * 200, "乙" + "问" * 200],
        ["evals.json opencode:a/b", "evals.json opencode:a-b"],
        ['a"<>|*?\\\r\n/evals.json', "a\u202e/evals.json", "a\udcfe/evals.json", "a\udcff/evals.json"],
    ],
)
def test_no_two_suites_share_a_folder(tmp_path, titles):
    out = save(tmp_path, titles * 2)

    folders = {saved.path.split("/")[1].casefold() for saved in out.attempts}
    assert len(folders) == len(titles) == len(list(tmp_path.glob("transcripts/*/*/*.json")))
    for folder in folders:
        assert len(folder.encode()) <= 255
        assert not re.search(r'^\.|["<>:|*?\\\r\n]', folder)  # upload-artifact skips or refuses these


def test_a_name_in_another_script_is_readable_and_the_same_in_every_run(tmp_path):
    alone = save(tmp_path / "a", ["skills/问候/evals.json"], "说你好")
    second = save(tmp_path / "b", ["skills/告别/evals.json", "skills/问候/evals.json"], "说你好")

    assert alone.attempts[0].path == second.attempts[1].path
    assert re.match(r"transcripts/skills-问候-evals.json--\w{12}/001-说你好/", alone.attempts[0].path)


@pytest.mark.parametrize("task_name", ["说你好。" * 40, "नमस्ते 👋", "?", "x" * 10 + "." + "y" * 59])
def test_the_next_run_knows_the_transcripts_as_ours(tmp_path, task_name):
    save(tmp_path, ["skills/问候/evals.json"], task_name)

    OutFolder(tmp_path).forget_earlier_transcripts()

    assert not list(tmp_path.glob("transcripts/*/*/*"))
