"""An agent that caliper-ci knows nothing about, to declare in a config. It speaks Chat Completions."""

import argparse
import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

TOOLS = {
    "read": lambda path: Path(path).read_text(),
    "bash": lambda command: subprocess.run(command, shell=True, capture_output=True, text=True).stdout,
}


def listing():
    for path in sorted(Path.home().glob(".tiny/skills/*/SKILL.md")):
        description = path.read_text().partition("description: ")[2].partition("\n")[0]
        yield f"- {path.parent.name}: {description}\n  Path: {path}\n"


def ask(model, messages, tools):
    body = {"model": model, "messages": messages, "tools": [{"function": {"name": name}} for name in tools]}
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode(), headers
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("prompt", nargs="?")
    parser.add_argument("--model", default="its-default")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--version", action="version", version="tiny 3.1.4")
    options, skills = parser.parse_args(), "".join(listing())
    messages = [
        {"role": "system", "content": f"Available skills:\n{skills}"},
        {"role": "user", "content": options.prompt or sys.stdin.read()},
    ]
    while "tool_calls" in (message := ask(options.model, messages, TOOLS if skills else ())):
        (call,) = message["tool_calls"]
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        output = TOOLS[name](**arguments)
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": output}]
        if options.json:
            print(json.dumps({"tool": name, "args": arguments, "output": output}))
    print(json.dumps({"result": message["content"]}) if options.json else message["content"])


if __name__ == "__main__":
    try:
        main()
    except urllib.error.HTTPError:
        print("Sorry, something went wrong.")  # and, as some real agents do, it exits with 0
