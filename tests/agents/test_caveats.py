import pytest

from caliper_ci.agents.caveats import as_hermes_shows, caveats
from caliper_ci.agents.registry import AGENTS, parse_engine
from caliper_ci.model import Task
from tests.support.agents import open_bench
from tests.support.cli import ROOT
from tests.support.repos import skill

LONG = "Greet a visitor warmly and offer them a seat while they wait for their host"


@pytest.mark.parametrize(
    ("spelling", "old", "new", "said"),
    [
        ("claude-code", "a", "b", []),
        ("codex", "a", "a", []),
        ("codex", None, "a", []),
        ("codex", "a", "b", ["shows the model no descriptions"]),
        ("hermes", "a", "b", []),
        ("hermes", LONG, f"{LONG}, please", ["saw none"]),
        ("hermes", LONG, f"Do {LONG}", ["may not have seen all"]),
        ("cursor", None, None, ["has not been run"]),
        ("openclaw:m", "a", "b", ["has not been run", "shows no tool calls"]),
    ],
)
def test_a_report_is_told_what_the_agent_hides(spelling, old, new, said):
    notes = caveats(parse_engine(spelling), old, new)

    assert len(notes) == len(said)
    assert all(words in note for words, note in zip(said, notes, strict=True))


@pytest.mark.agent
@pytest.mark.parametrize(("backend", "shown"), [("codex", "(file:"), ("hermes", as_hermes_shows(LONG))])
def test_the_pinned_clis_do_hide_it(backend, shown):
    with open_bench(parse_engine(backend), {}) as bench:
        bench.attempt(Task("any", "What is 2 + 2?"), {"greet": skill(description=LONG)})

    assert f"- greet: {shown}" in bench.model.heard
    assert LONG not in bench.model.heard


def test_the_docs_give_every_pinned_version():
    page = (ROOT / "docs/agents.md").read_text()

    assert [
        name for name, agent in AGENTS.items() if agent.PACKAGE and f"`{agent.PACKAGE}`" not in page
    ] == []
