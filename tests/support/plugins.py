"""Plugins and `claude plugin eval` cases, written briefly."""

import json

import yaml

from tests.support.repos import skill

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"


def plugin(name="demo", **keys):
    return {MANIFEST: json.dumps({"name": name, **keys}, indent=2), "skills/greet/SKILL.md": skill()}


def inside(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def page(body="", **front_matter):
    return f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---\n{body}\n"


def regex(pattern="hello", **keys):
    return {"type": "regex", "pattern": pattern, **keys}


def tool_used(tool, **keys):
    return {"type": "tool_used", "tool": tool, **keys}


def case(name="warm", prompt="Greet our visitor.", graders=None, folder="evals", execution=None, **keys):
    """A case.yaml. Its graders are numbered."""
    named = [{"name": f"g{number}", **grader} for number, grader in enumerate(graders or [regex()])]
    data = {"schema_version": "1.1", "name": name, "execution": {"prompt": prompt, **(execution or {})}}
    return {f"{folder}/{name}/case.yaml": yaml.safe_dump({**data, **keys, "graders": named}, sort_keys=False)}


def hook(command, event="SessionStart", **keys):
    return json.dumps({"hooks": {event: [{**keys, "hooks": [{"type": "command", "command": command}]}]}})


def marketplace(*entries, **keys):
    return {MARKETPLACE: json.dumps({"name": "shop", "owner": {"name": "x"}, **keys, "plugins": entries})}
