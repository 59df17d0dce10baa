"""Runs inside a box. Exits with 0 if the MCP server that standard input describes answers."""

import json
import os
import sys
from subprocess import PIPE, Popen
from urllib.request import Request, urlopen

PARAMETERS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "caliper-ci", "version": "1"},
}
GREETING = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": PARAMETERS}).encode()


def main() -> None:
    transport, command, url, values = json.load(sys.stdin)
    if transport != "stdio":
        headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        headers.update({"user-agent": "caliper-ci", **values})
        urlopen(Request(url, GREETING if transport == "http" else None, headers))
        return
    # The box ends the server when this script ends.
    server = Popen(command, stdin=PIPE, stdout=PIPE, env={**os.environ, **values})
    assert server.stdin
    assert server.stdout
    os.write(server.stdin.fileno(), GREETING + b"\n")
    if not any(b'"protocolVersion"' in line and b'"result"' in line for line in server.stdout):
        sys.exit("It ended without answering.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
