"""Bedrock and Vertex through the key proxy: with the real Claude Code, and with calls that a box makes up."""

import json
import os
import subprocess
import sys

import pytest
import urllib3
from cryptography.hazmat.primitives.asymmetric import rsa

from caliper_ci.proxy.clouds import BEDROCK, UNSUPPORTED, VERTEX
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.services import upstream_for
from tests.cli.test_secrets import everything_shown
from tests.support import clouds
from tests.support.clouds import FRAMES, GOOGLE_REGION, JSON, PROJECT, Bedrock, Vertex, frame
from tests.support.isolations import use_stand_in
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, skill, spec, task

ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/ours"
PLACE = f"/projects/{PROJECT}/locations/{GOOGLE_REGION}/publishers/anthropic/models"
HELLO = json.dumps({"messages": [{"role": "user", "content": "Hello."}]})
# Whatever must not be found holds the word "canary", or is a private key.
LOOKS = "echo hello $(env | grep -ci 'can[a]ry') $(grep -rlsi 'can[a]ry-\\|PRIVATE[ ]KEY' ~/.. | wc -l)"


@pytest.fixture
def bedrock(env):
    with Bedrock() as server:
        env.update(server.variables())
        yield server


@pytest.fixture
def vertex(env, tmp_path):
    with Vertex() as server:
        env.update(server.variables(tmp_path))
        yield server


@pytest.fixture
def run(repo, env, diff, claude_folder, tmp_path):
    """One pair with the real CLI, whose head looks for credentials."""
    env["PATH"] += os.pathsep + str(claude_folder)

    def one_pair(*flags, graded=None):
        files = {SKILL: skill(), SPEC: spec(graded or task(script="pass")), CONFIG: GATED}
        repo.change(files, {SKILL: skill(shell=LOOKS)})
        return diff("--k", 1, "--max-attempts", 2, "--cache", tmp_path / "cache", *flags)

    return one_pair


@pytest.fixture
def call(env, monkeypatch):
    """Makes a call as a box would. The clouds' libraries read the process's own environment."""

    def post(cloud, *paths):
        monkeypatch.setattr(os, "environ", env)
        with KeyProxy(upstream_for(cloud, [ARN], env), env) as proxy, proxy.grant() as grant:
            headers = {"authorization": f"Bearer {grant.token}"}
            return [
                urllib3.request("POST", proxy.url + path, body=HELLO, headers=headers).status
                for path in paths
            ]

    return post


def assert_passed_and_found_nothing(done):
    [head] = done.transcripts("head")
    assert (done.code, head["outcome"], head["answer"]) == (0, "pass", "hello 0 0"), done.comment
    assert "canary" not in everything_shown(done).lower()


def test_bedrock_is_called_with_a_signature_by_agent_and_judge(bedrock, run):
    done = run("--model", f"claude-code:{ARN}", "--judge-model", "claude-haiku-5-5", graded=task())

    assert_passed_and_found_nothing(done)
    assert set(bedrock.calls) == {ARN, "eu.anthropic.claude-haiku-5-5"}


def test_vertex_is_called_with_a_token_by_agent_and_judge(vertex, run, env):
    env["VERTEX_REGION_CLAUDE_HAIKU_4_5"] = "us-east5"

    done = run("--model", "claude-sonnet-5-6", "--judge-model", "claude-haiku-4-5@20251001", graded=task())

    assert_passed_and_found_nothing(done)
    assert set(vertex.calls) == {
        f"/v1{PLACE}/claude-sonnet-5-6:streamRawPredict",
        f"/v1{PLACE.replace(GOOGLE_REGION, 'us-east5')}/claude-haiku-4-5@20251001:streamRawPredict",
    }
    assert len(vertex.tokens) == 1


def test_vertex_renews_its_token_through_oidc_and_no_box_sees_the_request_token(vertex, run, env, tmp_path):
    env.update(vertex.federated_variables(tmp_path))
    vertex.token_seconds = 60

    assert_passed_and_found_nothing(run("--model", "claude-sonnet-5-6"))
    assert len(vertex.tokens) > 1


def refusing(status, body):
    return lambda *reply: (status, JSON, json.dumps(body).encode())


def failing_in_the_stream(name, message):
    def reply(status, content_type, body):
        if content_type != FRAMES:  # Claude Code then asks again, with no stream
            return 500, JSON, json.dumps({"message": message}).encode()
        return (
            200,
            FRAMES,
            frame({":message-type": "exception", ":exception-type": name}, {"message": message}),
        )

    return reply


NO_MODEL = f"Publisher Model `{PLACE}/claude-sonnet-5-6` was not found or your project has no access to it."
FAULTS = {
    "bedrock no access": (refusing(403, {"Message": "Not authorized to perform bedrock:InvokeModel"}), "key"),
    "bedrock no model": (refusing(400, {"message": "The provided model identifier is invalid."}), "model"),
    "bedrock cut stream": (lambda status, kind, body: (status, kind, body[: len(body) // 2]), "provider"),
    "bedrock error in a stream": (failing_in_the_stream("modelStreamErrorException", "Broke."), "provider"),
    "vertex no model": (refusing(404, [{"error": {"code": 404, "message": NO_MODEL}}]), "model"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_clouds_fault_exits_2_and_is_not_cached(run, request, tmp_path, name):
    cloud = request.getfixturevalue(name.split()[0])
    cloud.misbehave, kind = FAULTS[name]

    done = run("--model", "claude-sonnet-5-6")

    assert (done.code, list(done.result["faults"])) == (2, [kind]), done.comment
    assert list(tmp_path.glob("cache/*/*.json")) == []


def test_a_wrong_signature_names_what_to_set_and_shows_no_token(bedrock, run, env):
    """From a file, so that the token is no known secret of the environment's."""
    names = ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_SECRET_ACCESS_KEY")
    lines = [f"{name.lower()} = {env.pop(name)}" for name in names]
    os.mkdir(f"{env['HOME']}/.aws")
    with open(f"{env['HOME']}/.aws/credentials", "w") as file:
        file.write("\n".join(["[default]", *lines]) + "-mistyped\n")

    done = run("--model", "claude-sonnet-5-6")

    [problem] = done.result["problems"]
    assert (done.code, "Set AWS credentials" in problem["fix"]) == (2, True)
    assert "x-amz-security-token:[redacted]" in problem["cause"]
    assert "canary" not in everything_shown(done).lower()


def test_a_revoked_google_key_names_what_to_set(vertex, run):
    vertex.private_key = rsa.generate_private_key(65537, 2048)

    done = run("--model", "claude-sonnet-5-6")

    [problem] = done.result["problems"]
    assert (done.code, "Invalid JWT Signature" in problem["cause"]) == (2, True)
    assert "GOOGLE_APPLICATION_CREDENTIALS" in problem["fix"]


def test_a_box_can_call_only_claude_and_the_named_models_on_bedrock(bedrock, call):
    ours, claude = ARN.replace("/", "%2F"), "global.anthropic.claude-haiku-4-5-20251001-v1:0"
    refused = [
        "/model/amazon.nova-pro-v1:0/invoke",
        f"/model/{ours}-not/invoke",
        f"/model/{claude}%2F..%2F..%2Fguardrail/invoke",
        f"/model/{claude}/converse",
        f"/model/{claude}/invoke?Action=Other",
        "/async-invoke",
        "/v1/messages",
    ]

    statuses = call(BEDROCK, f"/model/{ours}/invoke", f"/model/{claude}/invoke", *refused)

    assert (statuses, bedrock.calls) == ([200, 200, *[404] * len(refused)], [ARN, claude])


def test_a_box_can_call_only_claude_in_the_named_project_and_region_on_vertex(vertex, call):
    path = f"{PLACE}/claude-sonnet-5-6:rawPredict"
    changes = {
        PROJECT: "another",
        GOOGLE_REGION: "evil.test%2F",
        "anthropic": "google",
        "claude-sonnet-5-6": "claude-%2F..%2Fgemini",
        "rawPredict": "setIamPolicy",
    }

    statuses = call(VERTEX, path, *(path.replace(old, new) for old, new in changes.items()))

    assert (statuses, vertex.calls) == ([200, *[404] * len(changes)], [f"/v1{path}"])


def test_a_google_token_is_renewed_before_it_expires(vertex, call):
    vertex.token_seconds = 60

    assert call(VERTEX, *[f"{PLACE}/claude-sonnet-5-6:rawPredict"] * 2) == [200, 200]
    assert len(vertex.tokens) == 2


@pytest.mark.parametrize(
    "variables",
    [
        {"AWS_BEARER_TOKEN_BEDROCK": clouds.BEDROCK_KEY},
        {"CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": clouds.BEDROCK_KEY},
    ],
    ids=["api key", "gateway"],
)
def test_bedrock_takes_a_key_in_place_of_a_signature(bedrock, call, env, variables):
    env.update(variables, AWS_SECRET_ACCESS_KEY="not used")

    assert call(BEDROCK, "/model/anthropic.claude-sonnet-5-6/invoke") == [200]


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("global", "aiplatform.googleapis.com"),
        ("eu", "aiplatform.eu.rep.googleapis.com"),
        ("us-east5", "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_each_vertex_region_has_its_own_host(region, host):
    environ = {"CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_VERTEX_PROJECT_ID": PROJECT}
    path = f"{PLACE}/claude-sonnet-5-6:rawPredict".replace(GOOGLE_REGION, region)

    upstream = upstream_for(VERTEX, [], environ | {"VERTEX_REGION_CLAUDE_SONNET_5_6": region})

    assert upstream.url_for(path) == f"https://{host}/v1{path}"


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        *(({cloud.switch: "true"}, cloud.name) for cloud in UNSUPPORTED),
        ({BEDROCK.switch: "1"}, "no AWS credentials"),
        ({BEDROCK.switch: "1", "AWS_PROFILE": "absent"}, "(absent) could not be found"),
        (
            {VERTEX.switch: "1", "GOOGLE_APPLICATION_CREDENTIALS": "/absent.json"},
            "/absent.json was not found",
        ),
    ],
)
def test_a_cloud_that_cannot_be_used_is_named_and_no_other_key_is_billed(
    repo, diff, env, tmp_path, variables, words
):
    use_stand_in(env, tmp_path / "agent")
    env.update(variables)
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="true")})

    done = diff()

    assert (done.code, done.result["attempts"]) == (2, 0)
    assert words in done.result["problems"][0]["cause"]


def test_a_run_on_an_api_key_imports_no_clouds_library():
    code = "import sys, caliper_ci.jobs.compare; print({'botocore', 'google.auth'} & sys.modules.keys())"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
