"""A real MCP server, on the official SDK. Given `http` or `sse`, it serves that and prints its port."""

import os
import socket
import sys

import uvicorn
from mcp.server.fastmcp import Context, FastMCP

server = FastMCP("sums", log_level="WARNING")


@server.tool(structured_output=False)
def add(a: int, b: int, context: Context) -> str:
    """Add two numbers."""
    request = context.request_context.request
    return f"{a + b} {request.headers['x-unit'] if request else os.environ['UNIT']}"


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
