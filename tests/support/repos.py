"""Real git repositories of skills, written briefly."""

import json
import os
import subprocess
from pathlib import Path

import yaml


class Link(str):
    """A symlink's target."""


class Executable(str):
    """The text of an executable file."""


class Repo:
    def __init__(self, path: Path, *init_options):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main", *init_options)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        # A fixed date gives fixed commit ids, which golden files hold.
        env = os.environ | dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-01T00:00:00Z")
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=self.path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """A value of None deletes the file."""
        write_files(self.path, files)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all", "--force")
        self.git("commit", "--allow-empty", "--message", "change")
        return self.git("rev-parse", "HEAD")

    def change(self, base, head):
        """Commit `base` on main and `head` on a branch, which stays checked out."""
        self.commit(base)
        self.git("switch", "--create", "change")
        self.commit(head)
        return self


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content)
        elif content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            path.chmod(0o755 if isinstance(content, Executable) else 0o644)


def skill(name="greet", shell="echo hello", description="Greet a visitor warmly.", **front_matter):
    header = yaml.safe_dump({"name": name, "description": description, **front_matter}, sort_keys=False)
    return f"---\n{header}---\n\n```sh\n{shell}\n```\n"


def task(name="Greets", prompt="Greet our visitor.", **keys):
    """`script` stands for `assert`."""
    if "script" in keys:
        keys["assert"] = keys.pop("script")
    checks = {} if keys.keys() & {"assert", "expect", "activates"} else {"expect": 'It says "hello".'}
    return {"name": name, "prompt": prompt, **checks, **keys}


def spec(*tasks, skills=("./SKILL.md",), **keys):
    return yaml.safe_dump({"skills": list(skills), **keys, "tasks": list(tasks) or [task()]}, sort_keys=False)


SKILL = "skills/greet/SKILL.md"
SPEC = "skills/greet/greet.eval.yaml"
CONFIG = ".caliper-ci.yml"
GATED = "thresholds: {regressions: fail}\n"
EVALS = "skills/greet/evals/evals.json"


def evals(*cases):
    cases = cases or [{"id": 1, "prompt": "Do the usual.", "expectations": ['It says "hello".']}]
    return json.dumps({"skill_name": "greet", "evals": list(cases)}, indent=2)


def agentic_evals():
    entry = {
        "description": "Greets",
        "pass_criteria": ['It says "hello"'],
        "fail_signals": ['It says "goodbye"'],
    }
    files = {
        "target.yaml": {
            "target_id": "greet",
            "entry_skill": ".agents/skills/greet/SKILL.md",
            "default_suites": ["core"],
        },
        "cases/core/suite.yaml": {"suite_id": "core", "cases": ["targets/greet/cases/core/warm.yaml"]},
        "cases/core/warm.yaml": {
            "case_id": "warm",
            "input": {"user_prompt": "Go on."},
            "assert": {"required": [entry]},
        },
    }
    return {f"targets/greet/{path}": yaml.safe_dump(data, sort_keys=False) for path, data in files.items()}
