"""Which hosts go through the user's own proxy, and how we log in to it."""

import base64
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from caliper_ci.network.hosts import Host
from caliper_ci.network.policy import Policy, Refused
from caliper_ci.network.users_proxy import proxy_for
from caliper_ci.proxy.outbound import connection_pool

PROXY = "http://proxy.test:3128"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host", "exempting", "others"),
    [
        (
            "api.corp.test",
            [
                "api.corp.test:443",
                "corp.test:443",
                ".corp.test",
                "*.corp.test",
                "CORP.Test",
                " a , corp.test ",
            ],
            ["", ",", "api.corp.test:8443", "orp.test", "v2.api.corp.test", "0.0.0.0/0"],
        ),
        ("other.test", ["*", "a.test, *"], ["*.corp.test"]),
        (
            "10.1.2.3",
            ["10.1.2.3", "10.1.2.3:443", "10.0.0.0/8", "a.test,10.1.2.9/24"],
            ["10.1.2.4", "10.1.2.3:80", "10.2.0.0/16", "10.0.0.0/99", "::/0"],
        ),
        (
            "[fd00::1]",
            ["fd00::1", "FD00:0::1", "[fd00::1]", "[fd00::1]:443", "fd00::/8"],
            ["fd00::2", "[fd00::1]:80", "fe80::/10", "0.0.0.0/0"],
        ),
        *((own, [""], []) for own in ("localhost", "app.localhost", "127.0.0.1", "[::1]")),
    ],
)
def test_no_proxy_is_read_from_the_given_environment_with_no_look_up(monkeypatch, host, exempting, others):
    monkeypatch.setenv("no_proxy", "*")
    for function in ("socket.getaddrinfo", "socket.gethostbyname", "os.putenv"):
        monkeypatch.setattr(function, lambda *_, name=function, **__: pytest.fail(f"{name} was called."))

    def is_direct(no_proxy):
        pool = connection_pool(f"https://{host}/v1", {"HTTPS_PROXY": PROXY, "NO_PROXY": no_proxy})
        return not isinstance(pool, urllib3.ProxyManager)

    direct = [entry for entry in exempting + others if is_direct(entry)]
    monkeypatch.undo()

    assert direct == exempting


def test_a_boxs_connection_is_exempt_by_its_own_port():
    environ = {"https_proxy": PROXY, "no_proxy": "db:5432"}

    assert [proxy_for("https", Host("db", port), environ) for port in (5432, 443)] == [None, PROXY]


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [("127.0.0.2:{port}", True), ("127.0.0.0/30", True), ("127.0.0.2:1", False), ("127.0.0.4/30", False)],
)
def test_a_box_passes_the_proxy_by_for_an_exempt_port_or_range(no_proxy, is_direct):
    with socket.create_server(("127.0.0.2", 0)) as service, socket.socket() as deaf_proxy:
        deaf_proxy.bind(("127.0.0.1", 0))
        host = Host(*service.getsockname())
        proxy = f"http://127.0.0.1:{deaf_proxy.getsockname()[1]}"
        environ = {"HTTPS_PROXY": proxy, "NO_PROXY": no_proxy.format(port=host.port)}
        policy = Policy(listed=(host,), environ=environ)

        if is_direct:
            policy.connect(host, "https").close()
        else:
            with pytest.raises(OSError, match="does not answer"):
                policy.connect(host, "https")


def test_an_exemption_lets_a_box_reach_nothing_more():
    environ = {"https_proxy": PROXY, "no_proxy": "127.0.0.0/8"}
    policy = Policy(allows_public=True, environ=environ, proxy_is_lent=True)

    with socket.create_server(("127.0.0.2", 0)) as service, pytest.raises(Refused):
        policy.connect(Host(*service.getsockname()), "https")


def head_of_a_tunnel(listener):
    with listener.accept()[0] as client, client.makefile("rb") as lines:
        head = b"".join(iter(lines.readline, b"\r\n"))
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    return head.decode()


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("me:p%40ss", b"me:p@ss"),
        ("me:pä", "me:pä".encode()),
        ("me:%E5%AF%86", "me:密".encode()),
        ("me:p%E4", b"me:p\xe4"),
        ("token", b"token:"),
    ],
)
def test_boxes_and_model_calls_log_in_alike(written, sent):
    expected = f"Basic {base64.b64encode(sent).decode()}"
    host = Host("mirror.test", 443)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        listener.settimeout(60)
        environ = {"HTTPS_PROXY": f"http://{written}@127.0.0.1:{listener.getsockname()[1]}"}
        head = threads.submit(head_of_a_tunnel, listener)
        Policy(listed=(host,), environ=environ).connect(host, "https").close()

    assert f"Proxy-Authorization: {expected}\r\n" in head.result()
    assert list(connection_pool("https://mirror.test", environ).proxy_headers.values()) == [expected]
