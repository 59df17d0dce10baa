"""`--task` takes a name or an id, whichever command it is given to."""

import pytest

from caliper_ci.errors import BadInput
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits, TwoSkills
from tests.support.repos import EVALS, SKILL, evals, skill

CASES = [
    {"id": 7, "name": "Warm", "prompt": "Be warm.", "expectations": ["Fine."]},
    {"id": "short", "name": "Brief", "prompt": "Be brief.", "expectations": ["Fine."]},
    {"id": 77, "prompt": "Be usual.", "expectations": ["Fine."]},
]


@pytest.fixture(params=["diff", "versus"])
def prompts_of(request, repo):
    repo.change({SKILL: skill(), EVALS: evals(*CASES), "old/SKILL.md": skill()}, {SKILL: skill(shell="true")})
    sources = {
        "diff": TwoCommits(repo.path, "main", "change"),
        "versus": TwoSkills(str(repo.path / "old"), str(repo.path / "skills/greet")),
    }

    def prompts(*names):
        plan = prepare(Request(sources[request.param], tasks=names))
        return [task.prompt for planned in plan.suites for task in planned.suite.tasks]

    return prompts


def test_a_case_with_both_is_found_by_either(prompts_of):
    assert prompts_of("7") == prompts_of("Warm") == prompts_of("7", "Warm") == ["Be warm."]
    assert prompts_of("short", "77") == ["Be brief.", "Be usual."]


def test_one_unknown_name_among_known_ones_is_refused(prompts_of):
    with pytest.raises(BadInput, match="is called '8'"):
        prompts_of("7", "8")
