"""The scripted model behind Bedrock's and Vertex's paths. Each checks credentials as the cloud documents.

Neither uses the libraries that the product signs with.
"""

import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import parse_qs, quote, unquote

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from caliper_ci.rehearsal.server import RehearsalServer

KEY_ID, SECRET_KEY = "AKIADUMMYCANARY00000", "dummy/secret+canary/0123456789"
SESSION_TOKEN, BEDROCK_KEY = "dummy-session-canary-0123456789", "dummy-bedrock-canary-0123456789"
AWS_REGION, PROJECT, GOOGLE_REGION = "eu-west-1", "a-project", "europe-west1"
OIDC_REQUEST_TOKEN, OIDC_TOKEN = "dummy-request-canary-0123456789", "dummy-oidc-canary-0123456789"
JSON, FRAMES = "application/json", "application/vnd.amazon.eventstream"
SIGV4 = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


class Cloud(RehearsalServer):
    """`misbehave` may turn the status, content type and body of a model's reply into others."""

    def __init__(self):
        super().__init__()
        self.calls, self.misbehave = [], lambda *reply: reply

        def post(handler):
            body = handler.rfile.read(int(handler.headers.get("content-length", 0)))
            handler.send_whole(*self.answer(handler.path, handler.headers, body))

        self.RequestHandlerClass = type("Handler", (self.RequestHandlerClass,), {"do_POST": post})


class Bedrock(Cloud):
    def variables(self):
        return {
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "AWS_REGION": AWS_REGION,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": SESSION_TOKEN,
        }

    def answer(self, path, headers, body):
        if headers["authorization"] != f"Bearer {BEDROCK_KEY}" and not _is_signed(path, headers, body):
            quoted = f"x-amz-security-token:{headers['x-amz-security-token']}"
            return 403, JSON, json.dumps({"message": f"The signature does not match '{quoted}'."}).encode()
        _, _, model, action = path.split("/")
        self.calls.append(unquote(model))
        request = json.loads(body) | {"stream": action == "invoke-with-response-stream"}
        content_type, reply = self.reply_to("/v1/messages", request)
        if request["stream"]:
            events = re.findall(rb"^data: (.*)$", reply, re.MULTILINE)
            chunks = ({"bytes": base64.b64encode(event).decode()} for event in events)
            kind = {":message-type": "event", ":event-type": "chunk", ":content-type": JSON}
            content_type, reply = FRAMES, b"".join(frame(kind, chunk) for chunk in chunks)
        return self.misbehave(200, content_type, reply)


def frame(headers, payload):
    head = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def _is_signed(path, headers, body):
    if not (found := SIGV4.fullmatch(headers["authorization"] or "")):
        return False
    key_id, scope, names, signature = found.groups()
    signed = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", quote(path), "", signed, names, hashlib.sha256(body).hexdigest()])
    date = headers["x-amz-date"]
    text = "\n".join(["AWS4-HMAC-SHA256", date, scope, hashlib.sha256(canonical.encode()).hexdigest()])
    key = f"AWS4{SECRET_KEY}".encode()
    for part in (date[:8], AWS_REGION, "bedrock", "aws4_request", text):
        key = hmac.digest(key, part.encode(), "sha256")
    has_token = headers["x-amz-security-token"] == SESSION_TOKEN
    return (key_id, signature) == (KEY_ID, key.hex()) and has_token and "host" in names.split(";")


class Vertex(Cloud):
    """Also Google's token service, for one service account, and GitHub's for OIDC tokens."""

    def __init__(self):
        super().__init__()
        self.private_key = rsa.generate_private_key(65537, 2048)
        self.tokens, self.token_seconds = [], 3600
        self.RequestHandlerClass.do_GET = self.RequestHandlerClass.do_POST

    def variables(self, folder):
        pem = self.private_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {
            "type": "service_account",
            "project_id": PROJECT,
            "private_key": pem.decode(),
            "client_email": "evals@example.com",
            "token_uri": f"{self.url}/token",
        }
        (folder / "account.json").write_text(json.dumps(account))
        return {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
            "CLOUD_ML_REGION": GOOGLE_REGION,
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "account.json"),
        }

    def federated_variables(self, folder):
        """As Google's sign-in action leaves them. An audience with a project would be looked up."""
        account = {
            "type": "external_account",
            "audience": "a-pool",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/exchange",
            "credential_source": {
                "url": f"{self.url}/oidc",
                "headers": {"Authorization": f"Bearer {OIDC_REQUEST_TOKEN}"},
                "format": {"type": "json", "subject_token_field_name": "value"},
            },
        }
        (folder / "gha-creds-1.json").write_text(json.dumps(account))
        return {
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "gha-creds-1.json"),
            "ANTHROPIC_VERTEX_PROJECT_ID": PROJECT,
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": OIDC_REQUEST_TOKEN,
        }

    def answer(self, path, headers, body):
        if path == "/oidc" and headers["authorization"] == f"Bearer {OIDC_REQUEST_TOKEN}":
            return 200, JSON, json.dumps({"value": OIDC_TOKEN}).encode()
        if path == "/exchange" and parse_qs(body.decode())["subject_token"] == [OIDC_TOKEN]:
            return self._new_token()
        if path == "/token":
            return self._issue_token(parse_qs(body.decode())["assertion"][0])
        if (headers["authorization"] or "").removeprefix("Bearer ") not in self.tokens:
            return 401, JSON, b'[{"error": {"code": 401, "message": "Invalid credentials."}}]'
        self.calls.append(path)
        return self.misbehave(200, *self.reply_to("/v1/messages", json.loads(body)))

    def _issue_token(self, assertion):
        try:
            jwt.decode(assertion, self.private_key.public_key(), ["RS256"], {"verify_aud": False})
        except jwt.InvalidTokenError:
            return 400, JSON, b'{"error": "invalid_grant", "error_description": "Invalid JWT Signature."}'
        return self._new_token()

    def _new_token(self):
        self.tokens.append(f"ya29.canary-{len(self.tokens):08}")
        return (
            200,
            JSON,
            json.dumps({"access_token": self.tokens[-1], "expires_in": self.token_seconds}).encode(),
        )
