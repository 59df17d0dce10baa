"""Whose settings decide what a run's boxes may reach."""

import pytest

from caliper_ci.measure.conditions import conditions_keys
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import OneSkill, Request, SkillInPullRequest, TwoCommits
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec
from tests.support.results import plan_diff

ON_BASE, ON_HEAD = "http://wiki.test/mcp", "http://billing.test/mcp"


@pytest.fixture(autouse=True)
def _change(repo):
    """The base opens the network and declares one server. The head declares another."""
    base, head = (spec(mcp={"server": {"type": "http", "url": url}}) for url in (ON_BASE, ON_HEAD))
    config = "network: open\nnetwork_allow: [db:5432]"
    repo.change({SKILL: skill(), SPEC: base, CONFIG: config}, {SKILL: skill(shell="true"), SPEC: head})


@pytest.mark.parametrize(
    ("from_a_stranger", "flags", "reach"),
    [
        (False, {}, ("open", ["db:5432"], [ON_BASE])),
        (True, {}, ("none", [], [])),
        (True, {"network": "none"}, ("none", [], [])),
        (True, {"network": "public"}, ("public", ["db:5432"], [ON_BASE])),
    ],
)
def test_a_forks_code_is_offline_unless_the_workflow_says_otherwise(repo, from_a_stranger, flags, reach):
    plan = plan_diff(repo, flags, from_a_stranger=from_a_stranger)

    assert (plan.config.network, plan.config.network_allow, plan.declared_urls) == reach


def test_lift_takes_servers_from_the_base_of_a_pull_request_and_else_from_the_folder(repo):
    in_a_pull_request = prepare(
        Request(OneSkill(SkillInPullRequest(TwoCommits(repo.path, "main", "change"), "greet")))
    )
    on_disk = prepare(Request(OneSkill(repo.path / "skills/greet")))

    assert (in_a_pull_request.declared_urls, on_disk.declared_urls) == ([ON_BASE], [ON_HEAD])


def test_attempts_made_on_another_network_are_not_reused(repo):
    def key(**flags):
        plan = plan_diff(repo, flags)
        [found] = conditions_keys(plan, {"CALIPER_CI_AGENTS": "/nowhere"})
        return found

    keys = [key(), key(network="none"), key(network="public"), key(network="public", network_allow=[])]

    assert len(set(keys)) == len(keys)
