"""What real Claude Code does with unusual skills, and whose failure each is."""

import pytest

from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, evals, skill, spec, task

FLOORS = "k: 1\nmax_attempts: 2\nthresholds: {min_success: 1, min_activation: 1}\n"
SAYS_HELLO = evals({"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "hello"}]})
ABORTS = "\nSettings: !`cat .missing`\n"


@pytest.fixture
def change(repo, model, diff):
    def run(base, head=None, files=None, *flags):
        repo.change(
            {SKILL: base, CONFIG: FLOORS, **(files or {EVALS: SAYS_HELLO})}, {SKILL: head or base + "More."}
        )
        return diff(*flags)

    return run


def test_a_skill_that_asks_git_runs_in_a_folder_that_is_still_empty(change):
    asks_git = (
        skill(shell="echo hello $(ls -A | wc -l)") + "\n!`git status --short`\n\n!`git log --oneline`\n"
    )

    run = change(asks_git)

    assert (run.code, [attempt["answer"] for attempt in run.transcripts()]) == (0, ["hello 0"] * 2)


def test_an_abort_on_both_arms_is_not_measured(change):
    run = change(skill() + ABORTS)

    assert (run.code, ".missing" in run.result["problems"][0]["cause"]) == (2, True)


@pytest.mark.parametrize("files", [{EVALS: SAYS_HELLO}, {SPEC: spec()}], ids=["named", "chosen"])
def test_an_abort_on_the_head_alone_is_its_failure(change, files):
    run = change(skill(), skill() + ABORTS, files)

    assert (run.code, run.transcripts("head")[0]["outcome"]) == (3, "task_fail")
    assert "the agent did not finish" in run.comment
    assert ".missing" in run.comment


def test_calling_for_a_skill_that_fails_to_load_is_no_silence(change):
    base = skill(description="Total invoices.") + ABORTS

    run = change(base, skill() + ABORTS, {SPEC: spec(task(activates=[]))})

    assert (run.code, run.transcripts("head")[0]["failed_to_load"]) == (3, ["skills/greet"])


def test_an_agent_that_has_answered_is_no_timeout_though_its_shell_runs_on(change, model, monkeypatch):
    reply_to = model.reply_to

    def in_the_background(path, request):
        kind, body = reply_to(path, request)
        return kind, body.replace(b'sleep 600\\"', b'sleep 600\\", \\"run_in_background\\": true')

    monkeypatch.setattr(model, "reply_to", in_the_background)
    head = skill(shell="sleep 600") + "```sh\necho hello\n```\n"

    run = change(skill(), head, None, "--timeout", 30)

    [attempt] = run.transcripts("head")
    assert (run.code, attempt["outcome"], "background" in attempt["answer"]) == (0, "pass", True)


@pytest.mark.parametrize("files", [{EVALS: SAYS_HELLO}, {SPEC: spec()}], ids=["named", "chosen"])
def test_a_forked_skill_passes(change, files):
    run = change(skill(context="fork"), None, files)

    assert (run.code, run.transcripts("head")[0]["answer"]) == (0, "hello")


def test_a_forked_skills_own_model_is_reported(change, model, monkeypatch):
    reply_to = model.reply_to

    def as_asked(path, request):
        kind, body = reply_to(path, request)
        return kind, body.replace(model.model.encode(), request["model"].encode())

    monkeypatch.setattr(model, "reply_to", as_asked)

    run = change(skill(context="fork", model="haiku"), None, {SPEC: spec()})

    assert any("haiku" in name for name in run.result["setup"]["served_models"])


def test_git_has_an_author(change):
    run = change(skill(shell="git init -q && git commit -q --allow-empty -m first && echo hello"))

    assert run.code == 0


def test_a_skill_with_paths_loads_when_its_task_names_it(change):
    assert change(skill(paths="*.csv")).code == 0


def test_a_skill_with_paths_that_was_never_offered_gets_advice_that_helps(change):
    run = change(skill(paths="*.csv"), None, {SPEC: spec()})

    assert (run.code, "`paths`" in run.result["problems"][0]["fix"]) == (2, True)


def test_a_crowded_listing_is_mentioned(change):
    others = {f"skills/s{n}/SKILL.md": skill(f"s{n}", description="Unrelated words. " * 50) for n in range(3)}
    crowded = spec(skills=["./SKILL.md", *(f"../s{n}/SKILL.md" for n in range(3))])

    run = change(skill(), None, {SPEC: crowded, **others})

    assert "drops descriptions" in run.comment
