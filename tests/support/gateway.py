"""The scripted model behind a gateway that can misbehave in each way that real ones do."""

import json
import re
import time

from caliper_ci.rehearsal.server import RehearsalServer

ROUTE = re.compile(r"(/messages(/count_tokens)?|/chat/completions|/responses)(\?|$)")
PING = b'event: ping\ndata: {"type": "ping"}\n\n'


class Gateway(RehearsalServer):
    """`misbehave` is given each request's body, and returns one of the replies below or None."""

    def __init__(self, misbehave=lambda body: None):
        super().__init__()
        self.misbehave, self.calls, self.headers, self.paths = misbehave, [], [], []
        self.RequestHandlerClass = type("Handler", (_Misbehaving, self.RequestHandlerClass), {})


class _Misbehaving:
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.append(time.monotonic())
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        self.route = "/v1" + ROUTE.search(self.path)[1]
        self.request_body = json.loads(body)
        reply = self.server.misbehave(body.decode())
        if reply is None:
            self.send_whole(200, *self.server.reply_to(self.route, self.request_body))
        else:
            reply(self)

    def start(self, status=200, content_type="text/event-stream", **headers):
        self.send_response(status)
        for name, value in {"content-type": content_type, "connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def refuses(status, message="Refused.", **headers):
    def reply(handler):
        handler.start(status, "application/json", **headers)
        error = {"type": "error", "error": {"type": "gateway_error", "message": message}}
        handler.wfile.write(json.dumps(error).encode())

    return reply


def only_pings(handler):
    handler.start()
    while True:  # until the caller hangs up
        handler.wfile.write(PING)
        time.sleep(0.3)


def breaks_off(handler):
    """Also a reply that is not streamed, which Claude Code asks for after a stream has broken off."""
    content_type, whole = handler.server.reply_to(handler.route, handler.request_body)
    handler.start(content_type=content_type)
    events = whole.split(b"\n\n")
    handler.wfile.write(b"\n\n".join([*events[:2], b""]) if len(events) > 2 else whole[: len(whole) // 2])


def fails_inside_a_200(code, message):
    def reply(handler):
        if handler.route == "/v1/messages":
            event = {"type": "error", "error": {"type": code, "message": message}}
        else:
            failed = {"id": "resp_1", "status": "failed", "error": {"code": code, "message": message}}
            event = {"type": "response.failed", "response": failed}
        handler.start()
        handler.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    return reply
