"""The pinned CLI's `plugin eval` as an oracle, and a model whose every step a case's prompt dictates."""

import json
import re
import subprocess

from caliper_ci.rehearsal.server import RehearsalServer
from caliper_ci.rehearsal.wire import FORMATS, ToolCall

STEPS = re.compile(r"^STEPS (\[.*\])$", re.MULTILINE)
VOTE = re.compile(r"PASS.{1,10}FAIL")


def dictated(*steps):
    """A prompt. Each step is a tool's name with its input, and the last is the answer."""
    return f"STEPS {json.dumps(steps)}"


class DictatedModel(RehearsalServer):
    """Takes the steps that the prompt lists. Any other request is the rehearsal model's, or a vote."""

    def __init__(self, **options):
        self.requests = []
        super().__init__(**options)

    def reply_to(self, path, request):
        self.requests.append(request)
        read_request, write_reply = FORMATS[path]
        exchange = read_request(request)
        said = "\n".join(text for role, text in exchange.texts if role == "user")
        if not exchange.tools and VOTE.search(said):
            return write_reply("PASS", request, self.model)
        found = STEPS.findall(said)
        if not found or "<checks>" in said:
            return super().reply_to(path, request)
        steps = json.loads(found[-1])
        step = steps[min(len(exchange.calls), len(steps) - 1)]
        return write_reply(step if isinstance(step, str) else ToolCall(*step), request, self.model)


def plugin_eval_command(claude, plugin, scratch, *flags):
    return [
        *(claude, "plugin", "eval", plugin, "--trust-plugin", "--no-publish", "--scaffold"),
        *("--ablation", "none", "--threshold", "0", "--output-dir", scratch / "report"),
        *("--json", scratch / "result.json", *flags),
    ]


def oracle_environment(model, scratch):
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "ANTHROPIC_API_KEY": model.key or "dummy",
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def run_plugin_eval(claude, plugin, model, scratch, *flags):
    """Returns the only run of each case that the CLI loads, by the case's name."""
    scratch.mkdir()
    command = plugin_eval_command(claude, plugin, scratch, "--runs", "1", *flags)
    env = oracle_environment(model, scratch)
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=600)
    assert (scratch / "result.json").exists(), done.stderr.decode()
    cases = json.loads((scratch / "result.json").read_text())["cases"]
    return {case["name"]: case["arms"]["with"][0] for case in cases}
