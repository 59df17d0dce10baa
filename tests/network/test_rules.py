"""What is public, how hosts are spelled and what the egress proxy makes of a request. Nothing is sent."""

from ipaddress import IPv4Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.config import Config
from caliper_ci.network.addresses import is_public
from caliper_ci.network.hosts import Host, parse_host
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy, Refused
from caliper_ci.network.way_out import parse_request
from caliper_ci.runner.session import network_policy

NOT_PUBLIC = """
0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.255.254 168.63.129.16 169.254.169.254
169.254.170.2 172.16.0.1 172.31.255.255 192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
:: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1
2001:0:4136:e378::1 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1 2002:a9fe:a9fe::1
"""
PUBLIC = (
    "1.1.1.1 100.63.255.255 100.128.0.0 168.63.129.17 172.15.255.255 172.32.0.0 2606:4700::1 64:ff9b::101:101"
)


@pytest.mark.parametrize(
    ("addresses", "public"), [(NOT_PUBLIC, False), (PUBLIC, True)], ids=["not", "public"]
)
def test_which_addresses_are_public(addresses, public):
    assert [text for text in addresses.split() if is_public(ip_address(text)) != public] == []


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_changes_nothing(address):
    wrapped = [f"::ffff:{address}", f"64:ff9b::{address}", (0x2002 << 112) | (int(address) << 80)]

    assert {is_public(ip_address(form)) for form in wrapped} == {is_public(address)}


def test_this_machines_own_public_address_is_not_permitted():
    policy = Policy(allows_public=True, own_addresses=frozenset([IPv4Address("11.0.0.1")]))

    assert [policy.permits(ip_address(text)) for text in ("11.0.0.1", "::ffff:11.0.0.1", "11.0.0.2")] == [
        False,
        False,
        True,
    ]


def test_with_no_network_a_name_is_not_even_looked_up(monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("It was looked up."))

    with pytest.raises(Refused):
        Policy().connect(Host("secret.example.test", 443))


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("Mirror.Example.com.", Host("mirror.example.com")),
        (" db:5432 ", Host("db", 5432)),
        ("my_service", Host("my_service")),
        ("10.0.0.5:80", Host("10.0.0.5", 80)),
        ("FD00::0:1", Host("fd00::1")),
        ("[fd00::1]:443", Host("fd00::1", 443)),
        ("https://me:pw@mirror.test/simple/", Host("mirror.test", 443)),
        ("postgres://db:5433/app", Host("db", 5433)),
        *(
            (bad, None)
            for bad in ("", "*", "*.corp", "10.0.0.0/8", "a b", "a,b", "db:0", "db:99999", "me@db")
        ),
    ],
)
def test_spellings_of_a_host(text, host):
    assert parse_host(text) == host


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("network_allow: ['*.corp.test']", "Write one host"),
        ("network_allow:\n  - db: 5432", "network_allow"),
        ("network: off", "'public', 'none' or 'open'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(repo, cli, text, words):
    repo.write({".caliper-ci.yml": text})

    run = cli("validate", repo.path)

    assert (run.code, words in run.stdout + run.stderr) == (1, True), run.stdout


def test_listed_ports_get_doors_and_a_servers_url_may_name_a_passed_variable():
    config = Config(network_allow=["db:5432", "localhost:6379", "mirror.test", "10.0.0.5:80"])

    layout = make_layout([], network_policy(config, ["${WIKI}/mcp"], {"WIKI": "http://wiki:8080"}, {}))

    assert [(door.address, door.port, door.leads_to) for door in layout.doors] == [
        (layout.aliases["db"], 5432, Host("db", 5432)),
        ("127.0.0.1", 6379, Host("localhost", 6379)),
        (layout.aliases["wiki"], 8080, Host("wiki", 8080)),
        ("127.0.0.1", 61080, None),
    ]


def test_a_plain_request_is_passed_on_for_one_use():
    headers = b"Host: a.test\r\nProxy-Authorization: Basic eA==\r\nConnection: keep-alive\r\n\r\n"

    request = parse_request(b"POST http://me:pw@a.test?q=1 HTTP/1.1\r\n" + headers + b"body")

    assert request.host == Host("a.test", 80)
    assert request.first_bytes == b"POST /?q=1 HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\nbody"


@pytest.mark.parametrize(
    "line",
    [
        b"GET / HTTP/1.1",
        b"CONNECT a.test HTTP/1.1",
        b"CONNECT <b>:1 HTTP/1.1",
        b"GET ftp://a HTTP/1.1",
        b"\xff",
    ],
)
def test_anything_else_is_no_request(line):
    assert parse_request(line + b"\r\n\r\n") is None
