"""A threshold that is valid as written, and would be switched off although nobody meant to."""

import pytest

from caliper_ci.agents.registry import parse_engine
from caliper_ci.config import Config, config_of
from caliper_ci.errors import BadInput
from caliper_ci.repo.memory_tree import MemoryTree
from tests.support.repos import CONFIG


def read(text):
    return config_of(MemoryTree({CONFIG: text}), parse_engine)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("thresholds:\n  regressions:\n", 2, "'regressions' is empty"),
        ("thresholds:\n  min_success: 0.5\n  max_drop:   # 0.1\n", 3, "'max_drop' is empty"),
        ("thresholds: {regressions: }", 1, "'regressions' is empty"),
        ("thresholds: {regressions}", 1, "'regressions' is empty"),
        ("skills:\n  skills/a:\n    thresholds:\n      min_checks:\n", 4, "'min_checks' is empty"),
        ("thresholds:\n  max_token_increase: 25\n", 2, "would allow 2,500% more. Write 25%"),
        ("skills:\n  a: {thresholds: {max_wall_increase: '12.5'}}", 2, "Write 12.5%, or 1250%"),
    ],
)
def test_a_slip_is_refused_with_its_line(text, line, words):
    with pytest.raises(BadInput) as caught:
        read(text)

    (problem,) = caught.value.problems
    assert (problem.path, problem.line) == (CONFIG, line)
    assert words in str(problem)


@pytest.mark.parametrize(("written", "meant"), [("25%", 0.25), ("0.25", 0.25), ("2", 2), ("2500%", 25)])
def test_growth_that_can_only_mean_one_thing_is_read_also_under_flags(written, meant):
    config = read(f"thresholds:\n  max_token_increase: {written}\n").overridden({"k": "2"})

    assert config.thresholds.max_token_increase == meant


def test_null_still_switches_a_threshold_off_for_one_skill():
    config = read("thresholds: {regressions: fail}\nskills: {a: {thresholds: {regressions: null}}}")

    assert [config.for_skill(folder).thresholds.regressions for folder in "ab"] == [None, "fail"]


def test_a_flag_or_input_is_held_to_the_same_rule():
    with pytest.raises(BadInput, match="Write 25%"):
        Config().overridden({"max_wall_increase": "25"})
