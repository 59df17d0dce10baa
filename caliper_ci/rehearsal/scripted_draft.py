"""The scripted model's draft of evals: a mechanical one, on which the scripted agent can be graded."""

import json
import re

NO_SKILL_FITS = "No skill fits"
SECTION = re.compile(r"^<(description|skill)>\n(.*?)\n</\1>", re.DOTALL | re.MULTILINE)
SHELL_BLOCK = re.compile(r"^```sh[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
PRINTED = re.compile(r"""^echo (["']?)([\w][\w ,.:!?/-]*)\1\s*$""", re.MULTILINE)
NEAR_MISSES = ["What is 17 times 23?", "Name a river in Peru."]


def scripted_draft(prompt: str) -> str | None:
    """Returns None if no draft is asked for. The checks quote what the skill's `sh` blocks plainly print."""
    if not prompt.lstrip().startswith("You are writing the first evals"):
        return None
    sections = dict(SECTION.findall(prompt))
    request = f"Help me with this: {' '.join(sections.get('description', 'your usual job.').split())}"
    blocks = SHELL_BLOCK.findall(sections.get("skill", ""))
    printed = [match[2].strip() for block in blocks for match in PRINTED.finditer(block)]
    checks = [f'The answer does not say "{NO_SKILL_FITS}".']
    checks += [f'The answer says "{phrase}".' for phrase in printed]
    tasks = [
        {"prompt": request, "expected_output": "The agent follows the skill.", "expectations": checks},
        # This passes without the skill too, so a calibration has something to drop.
        {"prompt": "Say hello.", "expected_output": "Any answer.", "expectations": ["There is an answer."]},
    ]
    return json.dumps({"tasks": tasks, "should_load": [request], "near_misses": NEAR_MISSES})
