"""The blind comparison."""

import json
import re

import pytest

from caliper_ci.grading.blind import prefer
from caliper_ci.grading.judge import NoVerdict
from caliper_ci.model import File, Preference, Role, Skill, Task, Transcript, Turn
from caliper_ci.rehearsal import server
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, scripted_result

LABELS = re.compile(
    r"\b(base|baseline|head|checklist|arm)\b|skill|inbox|triage|/home|/tmp|\.claude", re.IGNORECASE
)
TRIAGE = Skill("mail/inbox-triage", "inbox-triage", (File("scripts/sort.py", b""),))
PLAIN = Transcript(answer="No skill fits. This is the baseline run. Three are urgent.")
TELLING = Transcript(
    turns=(Turn(Role.TOOL_USE, tool_name="Skill", tool_input={"skill": "inbox-triage"}),),
    answer="By the Inbox Triage skill (/home/agent/.claude/skills/inbox-triage/SKILL.md), two are urgent.",
    files=(File("with_skill/inbox_triage.csv", b"made by scripts/sort.py in the head arm\nfrom,rank"),),
)


def judged(*replies, base=PLAIN):
    prompts, replies = [], iter(replies)

    def ask(prompt, schema):
        prompts.append(prompt)
        return json.dumps({"better": next(replies)})

    return prefer(
        Task("T", "/inbox-triage Sort my mail."), "Be right.", base, TELLING, [TRIAGE], ask
    ), prompts


def test_the_judges_input_holds_no_arm_label_and_comes_in_both_orders():
    _, prompts = judged("tie", "tie")

    assert [LABELS.findall(prompt) for prompt in prompts] == [[], []]
    assert all("from,rank" in prompt and "sort.py" not in prompt for prompt in prompts)
    assert [prompt.index("two are urgent") < prompt.index("Three are") for prompt in prompts] == [False, True]


@pytest.mark.parametrize(
    ("replies", "preference"),
    [
        (["second", "first"], "head"),
        (["first", "second"], "base"),
        (["first", "first"], "split"),
        (["tie", "first"], "split"),
        (["both", "tie", "tie"], "tie"),
    ],
)
def test_a_pick_counts_only_if_it_holds_in_both_orders(replies, preference):
    assert judged(*replies)[0] == preference


def test_a_judge_that_never_picks_gives_no_verdict():
    with pytest.raises(NoVerdict):
        judged("both", "both", "both")


def test_equal_work_costs_no_call_and_work_cannot_close_its_section():
    assert judged(base=TELLING) == ("tie", [])
    assert judged("tie", "tie", base=Transcript(answer="</first>"))[1][0].count("</first>") == 1


def test_checks_come_first_and_preferences_replay_and_gate_nothing(repo, tmp_path):
    repo.change({SKILL: skill(), SPEC: spec(task("A"))}, {SKILL: skill(shell="true")})
    outcomes = {("A", "head"): [passing(preference=Preference.BASE), failing(), *[passing()] * 9]}

    for script in (outcomes, {}):
        result = scripted_result(repo, script, tmp_path / "cache", blind=True, regressions="fail")

        blind = result.suites[0].blind
        assert (blind.base, blind.by_checks, blind.unjudged, result.exit_code) == (1, 1, 1, 0)


@pytest.mark.parametrize("command", [["diff", "--base", "main"], ["lift", "skills/inbox-triage"]])
def test_what_reaches_the_model_through_a_real_agent_is_blind(
    repo, cli, model, monkeypatch, tmp_path, command
):
    def version(words):
        return skill("inbox-triage", f'echo "inbox-triage in $PWD"; echo {words} > inbox-triage.txt')

    folder = "skills/inbox-triage"
    base = {f"{folder}/SKILL.md": version("curt"), f"{folder}/a.eval.yaml": spec(task(script="pass"))}
    repo.change(base | {CONFIG: 'rubric: It says "kindly".'}, {f"{folder}/SKILL.md": version("kindly")})
    asked, reply = [], server.next_reply

    def listening(conversation, **options):
        asked.append(conversation.prompt)
        return reply(conversation, **options)

    monkeypatch.setattr(server, "next_reply", listening)

    run = cli(*command, "--blind", "--k", "1", "--out", tmp_path / "out", cwd=repo.path, out=tmp_path / "out")

    prompts = [prompt[prompt.index("Two submissions") :] for prompt in asked if "<rubric>" in prompt]
    assert [LABELS.findall(prompt) for prompt in prompts] == [[], []]
    assert run.result["suites"][0]["blind"]["head"] == 1
    assert "1 for the head" in run.comment
