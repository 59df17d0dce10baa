"""The key proxy, between a real HTTP client and a provider that records what reaches it."""

import contextlib
import datetime
import http.client
import socket
import ssl
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler

import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from caliper_ci.errors import CannotMeasure
from caliper_ci.model import Api
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.upstream import find_upstream
from caliper_ci.sandbox.docker.supervisor import copy
from caliper_ci.system.loopback import LoopbackServer
from tests.support.isolations import wait_until

KEY = "sk-real-0123456789"
HOST = "models.invalid"


class Recorder(LoopbackServer):
    def __init__(self):
        super().__init__(Handler)
        self.requests, self.status, self.parts = [], 200, [b"reply"]
        self.go_on = threading.Event()
        self.tunnel_to = None


class Handler(BaseHTTPRequestHandler):
    """A provider, and an HTTPS proxy whose every tunnel leads to `tunnel_to`."""

    def do_POST(self):
        server = self.server
        server.requests.append(
            (self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
        )
        self.send_response(server.status)
        headers = {"content-length": sum(map(len, server.parts)), "retry-after": 7, "set-cookie": "session=1"}
        headers["openai-model"] = "served"
        for name, value in {**headers, "location": f"{server.url}/elsewhere"}.items():
            self.send_header(name, value)
        self.end_headers()
        for number, part in enumerate(server.parts):
            if number:
                server.go_on.wait(60)
            self.wfile.write(part)

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers, b""))
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(self.server.tunnel_to.server_address) as target:
            threading.Thread(target=copy, args=(target, self.connection), daemon=True).start()
            copy(self.connection, target)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def provider():
    with Recorder() as server:
        yield server
        server.go_on.set()


@pytest.fixture
def proxy(provider):
    with proxy_for(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=provider.url) as server:
        yield server


def proxy_for(api=Api.ANTHROPIC, **environ):
    return KeyProxy(find_upstream(api, environ), environ)


def call(proxy, token, path="/v1/messages", method="POST", **headers):
    """With a client that sends the path as it is written."""
    with contextlib.closing(http.client.HTTPConnection(*proxy.server_address, timeout=60)) as connection:
        connection.request(method, path, b"{}", {"authorization": f"Bearer {token}", **headers})
        reply = connection.getresponse()
        return reply.status, reply.read(), reply.headers


def stream(proxy, token):
    url, headers = f"{proxy.url}/v1/messages", {"x-api-key": token}
    return urllib3.request("POST", url, body=b"{}", headers=headers, preload_content=False, timeout=60)


@pytest.mark.parametrize(
    ("variable", "base", "path", "arrives_at", "header", "value"),
    [
        ("ANTHROPIC_API_KEY", "", "/v1/messages?beta=true", "/v1/messages?beta=true", "x-api-key", KEY),
        (
            "ANTHROPIC_API_KEY",
            "/",
            "/v1/messages/count_tokens",
            "/v1/messages/count_tokens",
            "x-api-key",
            KEY,
        ),
        (
            "ANTHROPIC_AUTH_TOKEN",
            "/gate",
            "/v1/messages",
            "/gate/v1/messages",
            "authorization",
            f"Bearer {KEY}",
        ),
        ("OPENAI_API_KEY", "/v1", "/v1/responses", "/v1/responses", "authorization", f"Bearer {KEY}"),
        (
            "OPENAI_API_KEY",
            "/a/",
            "/v1/chat/completions",
            "/a/chat/completions",
            "authorization",
            f"Bearer {KEY}",
        ),
    ],
)
def test_the_token_is_swapped_for_the_key(provider, variable, base, path, arrives_at, header, value):
    style = variable.partition("_")[0]
    environ = {variable: f"{KEY}\n", f"{style}_BASE_URL": provider.url + base}
    with proxy_for(Api(style.lower()), **environ) as proxy, proxy.grant() as grant:
        sent = {"anthropic-version": "1", "cookie": "theirs", "host": HOST}
        status, body, returned = call(proxy, grant.token, path, **sent)

    [(seen_path, seen, seen_body)] = provider.requests
    assert (status, body, returned["retry-after"], returned["set-cookie"]) == (200, b"reply", "7", None)
    assert (seen_path, seen_body, seen[header], seen["anthropic-version"]) == (arrives_at, b"{}", value, "1")
    assert returned["openai-model"] == "served"
    assert not any(word in str(seen) for word in (grant.token, "theirs", HOST))


@pytest.mark.parametrize(
    ("base", "path", "arrives_at"),
    [
        ("?v=1", "/v1/messages", "/v1/messages?v=1"),
        ("/gate/?v=1&to=a%2Fb#part", "/v1/messages?beta=true", "/gate/v1/messages?v=1&to=a%2Fb&beta=true"),
        ("/?account=ours", "/v1/messages?account=theirs&%61ccount=theirs", "/v1/messages?account=ours"),
    ],
)
def test_a_base_urls_query_goes_with_each_call_and_a_box_cannot_change_it(provider, base, path, arrives_at):
    environ = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": provider.url + base}
    with proxy_for(**environ) as proxy, proxy.grant() as grant:
        call(proxy, grant.token, path)

    assert provider.requests[0][0] == arrives_at


def test_a_key_in_the_query_does_not_come_back_in_an_error(provider):
    query = "?subscription-key=0123456789ab&api-version=2025-04-01"
    provider.status, provider.parts = 400, [f"Bad request: {query}".encode()]
    environ = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": provider.url + query}
    with proxy_for(**environ) as proxy, proxy.grant() as grant:
        _, body, _ = call(proxy, grant.token)

    assert body == b"Bad request: ?subscription-key=[redacted]&api-version=2025-04-01"


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/messages"),
        ("DELETE", "/v1/messages"),
        ("POST", "/v1/files"),
        ("POST", "/v1/messages/batches"),
        ("POST", "/v1/messages/../organizations/api_keys"),
        ("POST", "/v1/responses"),
        ("POST", "{provider}/v1/messages"),
    ],
)
def test_only_model_calls_are_forwarded(provider, proxy, method, path):
    with proxy.grant() as grant:
        status, *_ = call(proxy, grant.token, path.format(provider=provider.url), method)

    assert (status in (404, 501), provider.requests) == (True, [])


def test_a_token_dies_with_its_attempt_and_the_key_is_no_token(provider, proxy):
    with proxy.grant() as grant:
        assert call(proxy, grant.token)[0] == 200

    assert [call(proxy, token)[0] for token in (grant.token, "", KEY)] == [401] * 3
    assert len(provider.requests) == 1


def test_a_request_that_is_too_large_is_refused_unread(provider, proxy):
    with proxy.grant() as grant:
        assert call(proxy, grant.token, **{"content-length": str(10**9)})[0] == 413


def test_a_reply_is_passed_on_as_it_comes(provider, proxy):
    provider.parts = [b"data: first\n\n", b"data: second\n\n"]

    with proxy.grant() as grant, stream(proxy, grant.token) as reply:
        assert reply.read(13) == b"data: first\n\n"
        assert grant.log.so_far().silence > 0
        provider.go_on.set()
        assert reply.read() == b"data: second\n\n"
        wait_until(lambda: grant.log.so_far().silence == 0)


def test_a_reply_stops_when_its_attempt_ends(provider, proxy):
    provider.parts = [b"first", b"x" * 10_000_000]
    with proxy.grant() as grant:
        reply = stream(proxy, grant.token)
        reply.read(5)

    provider.go_on.set()
    assert len(reply.read()) < 100_000


@pytest.mark.parametrize("status", [307, 401])
def test_a_refusal_keeps_its_status_loses_the_key_and_is_not_followed(provider, proxy, status):
    provider.status, provider.parts = status, [f"No such key: {KEY}".encode()]

    with proxy.grant() as grant:
        seen_status, body, headers = call(proxy, grant.token)

    assert (seen_status, body, headers["location"]) == (status, b"No such key: [redacted]", None)
    assert len(provider.requests) == 1


def statuses(provider, proxy, grant, replies):
    seen = []
    for provider.status in replies:
        seen.append(call(proxy, grant.token)[0])
    return seen


def test_an_outage_that_lasts_ends_the_retries_of_that_attempt_alone(provider, proxy, monkeypatch):
    monkeypatch.setattr("caliper_ci.proxy.calls.SECONDS_TO_GIVE_UP", 0)
    provider.parts = [f'{{"detail": "overloaded, {KEY}"}}'.encode()]
    with proxy.grant() as grant, proxy.grant() as other:
        replies = [500, 500, 200, 429, 500, 529]
        assert statuses(provider, proxy, grant, replies) == replies

        status, body, _ = call(proxy, grant.token)
        assert (status, b"overloaded, [redacted]" in body) == (400, True)
        assert (len(provider.requests), grant.log.so_far().latest_failure.status) == (len(replies), 529)
        assert call(proxy, other.token)[0] == 529


def test_a_call_that_fails_in_a_burst_gets_four_tries(provider, proxy, monkeypatch):
    monkeypatch.setattr("caliper_ci.proxy.calls.SECONDS_TO_GIVE_UP", 3600)
    with proxy.grant() as grant:
        assert statuses(provider, proxy, grant, [529] * 3 + [200])[-1] == 200
        assert statuses(provider, proxy, grant, [529] * 4 + [200])[-1] == 400


def test_a_provider_that_is_down_is_a_502():
    with Recorder() as gone:
        pass
    with proxy_for(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=gone.url) as proxy, proxy.grant() as grant:
        assert call(proxy, grant.token)[0] == 502


def write_certificate(path):
    """Self-signed, for HOST, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={HOST}"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST)]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)


@pytest.mark.parametrize("trusted", [True, False])
def test_the_users_https_proxy_and_certificates_are_used(tmp_path, trusted):
    write_certificate(tmp_path / "own.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem")
    provider = Recorder()
    provider.socket = context.wrap_socket(provider.socket, server_side=True, do_handshake_on_connect=False)
    with provider, Recorder() as corporate:
        corporate.tunnel_to = provider
        with (
            proxy_for(
                ANTHROPIC_API_KEY=KEY,
                ANTHROPIC_BASE_URL=f"https://{HOST}",
                HTTPS_PROXY=corporate.url.replace("//", "//user:p%40ss@"),
                NODE_EXTRA_CA_CERTS=str(tmp_path / "own.pem") if trusted else "",
            ) as proxy,
            proxy.grant() as grant,
        ):
            status = call(proxy, grant.token)[0]

    [(target, headers, _)] = corporate.requests
    assert (target, headers["proxy-authorization"]) == (f"{HOST}:443", "Basic dXNlcjpwQHNz")
    keys = [seen["x-api-key"] for _, seen, _ in provider.requests]
    assert (status, keys) == ((200, [KEY]) if trusted else (502, []))


@pytest.mark.parametrize(("exempt", "direct"), [(".invalid", True), ("*", True), ("els.invalid, b", False)])
def test_no_proxy_exempts_whole_domains(provider, exempt, direct):
    environ = {"ANTHROPIC_BASE_URL": f"https://{HOST}", "https_proxy": provider.url, "NO_PROXY": exempt}

    with proxy_for(ANTHROPIC_API_KEY=KEY, **environ) as proxy:
        assert isinstance(proxy.pool, urllib3.ProxyManager) != direct


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ANTHROPIC_API_KEY", " "),
        ("ANTHROPIC_API_KEY", f"{KEY}\r\nx-other: 1"),
        ("ANTHROPIC_BASE_URL", HOST),
        ("ANTHROPIC_CUSTOM_HEADERS", f"Authorization {KEY}"),
        ("HTTPS_PROXY", f"socks5://user:{KEY}@{HOST}"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(variable, value):
    with pytest.raises(CannotMeasure, match=variable) as raised:
        proxy_for(**{"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"https://{HOST}", variable: value})

    assert KEY not in str(raised.value)


def test_a_large_call_with_no_token_gets_its_refusal(proxy):
    request = urllib.request.Request(f"{proxy.url}/v1/messages", b" " * 20_000_000)

    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(request)
