"""Vally suites to test with."""

import yaml

from caliper_ci.specs.formats import read_eval_file
from tests.specs.test_loose_formats import context_of

SUITE = "evals/greet/eval.yaml"


def grader(kind, turn=None, **config):
    return {"type": kind, "config": config} | ({} if turn is None else {"turn": turn})


def stimulus(*graders, name="greets", prompt="Greet our visitor.", **keys):
    graders = list(graders or [grader("output-contains", substring="hello")])
    return {"name": name, "prompt": prompt, "graders": graders, **keys}


def suite(*stimuli, **keys):
    return yaml.safe_dump({"name": "e", **keys, "stimuli": list(stimuli or [stimulus()])}, sort_keys=False)


def read(text, path=SUITE, files=None, **config):
    return read_eval_file(path, context_of({path: text, **(files or {})}, **config))


def task_of(*graders, **keys):
    [task] = read(suite(stimulus(*graders, **keys))).suite.tasks
    return task
