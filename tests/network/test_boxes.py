"""What an attempt reaches, through the whole product, among test hosts. tests/container runs it on docker."""

import json
import subprocess
import zipfile

import pytest

from tests.support.cli import COMMAND, run_cli
from tests.support.isolations import config_for, use_local, use_stand_in
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, Repo, skill, spec, task, write_files
from tests.support.world import DATABASE_PORT, JOBS_OWN, LINK_LOCAL, NODE, PRIVATE, PUBLIC, open_world

DATABASE = f"localhost:{DATABASE_PORT}"
# Prints what each URL answers. With `proxy:` before it, it goes to the box's proxy whatever its host.
FETCH = """
import http.client, os, sys, urllib.parse, urllib.request
for url in sys.argv[1:]:
    try:
        if url.startswith("proxy:"):
            connection = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["http_proxy"]).netloc)
            connection.request("GET", url[6:])
            print(connection.getresponse().status)
        else:
            proxies = urllib.request.ProxyHandler({} if url.startswith("direct:") else None)
            print(urllib.request.build_opener(proxies).open(url.removeprefix("direct:"), timeout=30).status)
    except OSError as error:
        print(getattr(error, "code", "failed"))
"""
SERVES = """
import socket, time
with socket.create_server(("127.0.0.1", 8000)):
    time.sleep(1)
open("served", "w")
"""
TOOLS = {
    "curl": "curl -fsS https://public.test/hello http://public.test/hello",
    "git": "git clone -q https://public.test/repo.git",
    "pip": "python3 -m venv env && env/bin/pip -q install --index-url https://public.test/simple tide",
    "uv": "uv -q pip install --target packages --index-url https://public.test/simple tide",
    "npm": "npm view --no-offline --cache cache --registry https://public.test/npm/ tide version",
    "node": """node -e 'fetch("https://public.test/hello").then(reply => process.exit(+!reply.ok))'""",
}
NOT_IN_THE_IMAGE = ("curl", "uv")
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
)


@pytest.fixture
def isolation(env):
    return use_local("bubblewrap", env)


def publish_packages(site):
    Repo(site / "source").commit({"README": "hello"})
    subprocess.run(
        "git clone -q --bare source repo.git; git -C repo.git update-server-info", shell=True, cwd=site
    )
    wheel, version = "tide-1.0-py3-none-any.whl", {"name": "tide", "version": "1.0.0"}
    listing = {"name": "tide", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    write_files(
        site, {"simple/tide/index.html": f'<a href="{wheel}">{wheel}</a>', "npm/tide": json.dumps(listing)}
    )
    with zipfile.ZipFile(site / "simple/tide" / wheel, "w") as archive:
        archive.writestr("tide-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tide\nVersion: 1.0\n")
        archive.writestr(
            "tide-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("tide-1.0.dist-info/RECORD", "")


@pytest.fixture(scope="class")
def world(tmp_path_factory):
    with open_world(tmp_path_factory.mktemp("world")) as opened:
        yield opened


class TestNetwork:
    @pytest.fixture
    def diff(self, world, repo, env, tmp_path, isolation):
        use_stand_in(env, tmp_path / "agent")
        world.requests()

        def run(shell, *, config="", graded=None, head=None, base=None, k=1):
            files = {
                SKILL: skill(shell="touch served"),
                SPEC: spec(graded or task(script="pass")),
                CONFIG: config_for(isolation) + config,
                "skills/greet/fetch.py": FETCH,
                "skills/greet/serve.py": SERVES,
            }
            repo.change(files | (base or {}), {SKILL: skill(shell=shell), **(head or {})})
            out, command = tmp_path / "out", [*world.on_the_job, *COMMAND]
            flags = ["--repo", repo.path, "--base", "main", "--head", "change", "--k", k, "--out", out]
            return run_cli("diff", *flags, env=env, out=out, command=command)

        return run

    @pytest.fixture
    def fetch(self, diff):
        def run(*urls, **options):
            quoted = " ".join(f"'{url}/hello'" for url in urls)
            done = diff(f"say $(python3 ~/.claude/skills/greet/fetch.py {quoted})", **options)
            done.answers = dict(zip(urls, done.transcripts("head")[0]["answer"].split(), strict=True))
            return done

        return run

    def test_by_default_only_public_addresses_are_dialled_and_the_head_cannot_change_that(self, fetch, world):
        loopback = ("localhost", "127.0.0.1", "2130706433", "0x7f.1", "0.0.0.0", "[::ffff:127.0.0.1]")
        refused = [f"proxy:http://{host}:{DATABASE_PORT}" for host in (*loopback, "rebound.test", JOBS_OWN)]
        refused += [f"http://{host}" for host in (PRIVATE, LINK_LOCAL, "mirror.test")]
        expected = {
            **dict.fromkeys(["http://public.test", f"http://{PUBLIC}", "http://mixed.test"], "200"),
            **dict.fromkeys(refused, "403"),
            **dict.fromkeys(
                [f"direct:http://{PRIVATE}", f"http://{DATABASE}", "https://mirror.test"], "failed"
            ),
            "http://unknown.test": "502",
        }

        run = fetch(*expected, head={CONFIG: "network: open\nnetwork_allow: [mirror.test]"})

        assert run.answers == expected
        assert set(world.requests()) == {f"GET {PUBLIC}:80 /hello"}
        assert "could not connect" not in run.comment  # its attempts passed

    def test_listed_hosts_are_reached_also_by_tools_that_ignore_proxies(self, fetch):
        allowed = ["http://mirror.test", f"http://{DATABASE}", f"direct:http://db:{DATABASE_PORT}"]
        refused = ["http://db", f"http://{PRIVATE}"]

        run = fetch(
            *allowed, *refused, config=f"network_allow: [mirror.test, {DATABASE}, db:{DATABASE_PORT}]"
        )

        assert run.answers == dict.fromkeys(allowed, "200") | dict.fromkeys(refused, "403")

    def test_none_leaves_only_what_is_listed(self, fetch):
        run = fetch(
            "http://public.test", f"http://{DATABASE}", config="network: none\nnetwork_allow: localhost"
        )

        assert list(run.answers.values()) == ["403", "200"]

    def test_the_users_own_proxy_is_given_the_address_that_was_checked(self, fetch, env, world):
        env["HTTP_PROXY"] = f"http://me:proxy-password@{PRIVATE}:3128"

        run = fetch("http://public.test", "http://mirror.test")

        assert list(run.answers.values()) == ["200", "403"]
        assert world.requests() == [f"CONNECT {PRIVATE}:3128 {PUBLIC}:80", f"GET {PUBLIC}:80 /hello"]

    def test_the_usual_tools_reach_public_hosts(self, diff, world, env, isolation):
        publish_packages(world.folder / "site")
        env["PATH"] += f":{NODE}/bin"
        tools = [name for name in TOOLS if isolation != "docker" or name not in NOT_IN_THE_IMAGE]
        script = "".join(f"export {name}=~/.claude/skills/greet/ca.crt\n" for name in CERTIFICATE_VARIABLES)
        script += "".join(f"({TOOLS[name]}) >&2 && echo {name}\n" for name in tools)
        files = {"skills/greet/ca.crt": world.certificate, "skills/greet/tools.sh": script}

        run = diff("say $(sh ~/.claude/skills/greet/tools.sh)", base=files)

        assert run.transcripts("head")[0]["answer"].split() == tools

    def test_a_server_on_a_fixed_port_is_no_regression(self, diff):
        graded = task(script="open('served')")

        run = diff("python3 ~/.claude/skills/greet/serve.py", config=GATED, graded=graded, k=4)

        assert (run.code, [attempt["outcome"] for attempt in run.transcripts("head")]) == (0, ["pass"] * 4)

    def test_a_failure_names_the_hosts_and_the_setting(self, diff, world):
        delete = (
            f"import urllib.request as r; r.urlopen(r.Request('http://{DATABASE}/rows', method='DELETE'))"
        )
        shell = (
            f'python3 -c "{delete}"; python3 ~/.claude/skills/greet/fetch.py https://mirror.test > /dev/null;'
        )
        shell += " say $(git -c http.proxy= ls-remote http://git.test/a 2>&1)"

        run = diff(shell, graded=task(script="open('served')"))

        hosts = ["mirror.test:443", DATABASE, "git.test"]
        assert (run.transcripts("head")[0]["refused"], world.requests()) == (hosts, [])
        assert f"could not connect to {', '.join(hosts)}." in run.result["notes"][0]
        assert all(words in run.comment for words in ("mirror", "`network: public`", "`network_allow`"))

    @pytest.mark.parametrize("declared_by", ["base", "head"])
    def test_an_mcp_servers_url_is_allowed_only_if_the_base_declares_it(self, diff, world, declared_by):
        servers = {"wiki": {"type": "sse", "url": "http://mirror.test/hello"}}

        run = diff("true", **{declared_by: {SPEC: spec(task(script="pass"), mcp=servers)}})

        if declared_by == "base":
            assert (run.code, set(world.requests())) == (0, {f"GET {PRIVATE}:80 /hello"})
        else:
            assert (run.code, world.requests(), "`network_allow`" in run.comment) == (2, [], True)

    def test_an_mcp_server_on_localhost_may_be_one_that_setup_starts(self, diff):
        listening = (
            "until python3 -c \"__import__('socket').create_connection(('localhost', 8765))\"; do :; done"
        )
        graded = task(script="pass", setup=f"python3 -m http.server 8765 & {listening}")

        run = diff(
            "true", base={SPEC: spec(graded, mcp={"w": {"type": "sse", "url": "http://localhost:8765"}})}
        )

        assert (run.code, run.transcripts("head")[0]["outcome"]) == (0, "pass")

    def test_an_open_network_is_the_machines_own(self, fetch, isolation):
        if isolation == "docker":
            pytest.skip("the tests' engine has no bridge")

        run = fetch(f"http://{DATABASE}", "http://mirror.test", config="network: open")

        assert list(run.answers.values()) == ["200", "200"]
