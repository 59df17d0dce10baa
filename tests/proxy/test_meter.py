"""What the key proxy counts and charges, between a real HTTP client and a provider with a set reply.

Dollars for a million tokens, in the order input, output, cache read, write for 5 minutes and for an hour:
Sonnet 4.6 is 3, 15, 0.30, 3.75 and 6. Opus 4.6 is 5 and 25. GPT-5.5 is 5, 30 and 0.50. A search is $0.01.
"""

import base64
import contextlib
import http.client
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from caliper_ci.model import SCRIPTED_MODEL, Api, Usage
from caliper_ci.proxy.clouds import BEDROCK, VERTEX
from caliper_ci.proxy.meter import Meter
from caliper_ci.proxy.prices import price_of
from caliper_ci.proxy.server import KeyProxy, ModelApiHandler
from caliper_ci.proxy.services import upstream_for
from caliper_ci.proxy.token_counts import Item
from caliper_ci.proxy.upstream import find_upstream
from caliper_ci.system.loopback import LoopbackServer
from tests.support.cli import ROOT
from tests.support.clouds import FRAMES, frame
from tests.support.isolations import wait_until

SONNET, OPUS, GPT = "claude-sonnet-4-6", "claude-opus-4-6", "gpt-5.5"
MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
VERTEX_MODELS = "/projects/ours/locations/us-east5/publishers/anthropic/models"
CACHED = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 10_000,
    "cache_creation_input_tokens": 3000,
    "cache_creation": {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 1000},
}
CACHED_USAGE = Usage(1000, 200, 10_000, 3000)
CACHED_DOLLARS = 0.003 + 0.003 + 0.003 + 0.0075 + 0.006
"""On Sonnet, with 200 tokens of output."""


class Provider(LoopbackServer):
    """With `hangs`, it sends its reply, if it has one, and then waits for the caller to leave."""

    def __init__(self):
        super().__init__(Handler)
        self.status, self.content_type, self.reply, self.hangs = 200, "application/json", b"", False
        self.bodies = []


class Handler(ModelApiHandler):
    def do_POST(self):
        server = self.server
        status, reply, hangs = server.status, server.reply, server.hangs
        server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        if not hangs:
            return self.send_whole(status, server.content_type, reply)
        if reply:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(reply)
        return self.rfile.read()


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


def proxy_to(provider, path, meter=None):
    service = Api.ANTHROPIC if path.startswith(MESSAGES) else Api.OPENAI
    service = {"model": BEDROCK, "projects": VERTEX}.get(path.split("/")[1], service)
    addresses = ("ANTHROPIC", "OPENAI", "ANTHROPIC_BEDROCK", "ANTHROPIC_VERTEX")
    environ = {
        **{f"{name}_BASE_URL": provider.url for name in addresses},
        **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "sk-dummy-0123456789"),
        **dict.fromkeys(("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "CLAUDE_CODE_SKIP_VERTEX_AUTH"), "1"),
        "AWS_REGION": "eu-west-1",
        "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
    }
    return KeyProxy(upstream_for(service, (), environ), environ, meter)


def request(model=SONNET, **fields):
    """Padded to 4,000 characters, which is an estimate of 1,000 tokens."""
    return json.dumps({"model": model, **fields}).ljust(4000).encode()


def post(proxy, grant, path=MESSAGES, body=None):
    return urllib3.request(
        "POST", proxy.url + path, body=body or request(), headers={"x-api-key": grant.token}
    )


@contextlib.contextmanager
def left_open(proxy, grant, body):
    with contextlib.closing(http.client.HTTPConnection(*proxy.server_address, timeout=60)) as connection:
        connection.request("POST", MESSAGES, body, {"x-api-key": grant.token})
        yield connection


@pytest.fixture
def charged(provider):
    """Makes one call, and returns its charges. A list is a stream's events."""

    def call(path, reply, body=None):
        provider.reply = encoded(reply)
        with proxy_to(provider, path) as proxy, proxy.grant() as grant:
            assert post(proxy, grant, path, body).data == provider.reply
        assert provider.bodies[-1] == (body or request())
        total = grant.tab.total
        assert (proxy.meter.dollars, proxy.meter.tokens) == (total.dollars, total.usage.total)
        return total

    return call


def encoded(reply):
    if isinstance(reply, list):
        lines = (event if isinstance(event, str) else json.dumps(event) for event in reply)
        return "".join(f"data: {line}\n\n" for line in lines).encode()
    return reply if isinstance(reply, bytes) else json.dumps(reply).encode()


def message(model=SONNET, **usage):
    return {"type": "message", "model": model, "content": [{"type": "text", "text": "Hi."}], "usage": usage}


def messages_stream(model=SONNET, **last_usage):
    start = {"model": model, "content": [], "usage": {**CACHED, "output_tokens": 1}}
    usage = {"input_tokens": None, "output_tokens": 200, **last_usage}
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm. " * 60}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hi. " * 40}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def response(**fields):
    usage = {"input_tokens": 11_000, "input_tokens_details": {"cached_tokens": 10_000}, "output_tokens": 200}
    return {"object": "response", "model": GPT, "output": [], "usage": usage, **fields}


def responses_stream(ending="response.completed", **fields):
    return [
        {"type": "response.created", "response": response(usage=None, service_tier="auto")},
        {"type": "response.output_text.delta", "delta": "Hi. " * 100},
        *({"type": "response.output_item.done", "item": item} for item in fields.get("output", ())),
        {"type": ending, "response": response(**fields)},
    ]


def completion(model=GPT, **usage):
    usage = {"prompt_tokens": 11_000, "prompt_tokens_details": {"cached_tokens": 10_000}, **usage}
    choice = {"message": {"content": "Hi."}, "finish_reason": "stop"}
    return {"model": model, "choices": [choice], "usage": {"completion_tokens": 200, **usage}}


def chat_stream():
    call = {"function": {"name": "bash", "arguments": "ls; " * 50}}
    return [
        {"model": GPT, "choices": [{"delta": {"role": "assistant", "content": "Hi. " * 50}}], "usage": None},
        {"model": GPT, "choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]},
        {**completion(), "choices": []},
        "[DONE]",
    ]


@pytest.mark.parametrize(
    ("path", "reply", "usage", "dollars"),
    [
        (MESSAGES, messages_stream(), CACHED_USAGE, CACHED_DOLLARS),
        (MESSAGES, message(**CACHED, output_tokens=200), CACHED_USAGE, CACHED_DOLLARS),
        (f"{VERTEX_MODELS}/{SONNET}:streamRawPredict", messages_stream(), CACHED_USAGE, CACHED_DOLLARS),
        (RESPONSES, responses_stream(), Usage(1000, 200, 10_000), 0.016),
        (RESPONSES, responses_stream("response.incomplete"), Usage(1000, 200, 10_000), 0.016),
        (RESPONSES, responses_stream("response.failed"), Usage(1000, 200, 10_000), 0.016),
        (RESPONSES, response(), Usage(1000, 200, 10_000), 0.016),
        (CHAT, chat_stream(), Usage(1000, 200, 10_000), 0.016),
        (CHAT, completion(), Usage(1000, 200, 10_000), 0.016),
    ],
)
def test_each_format_is_counted_and_priced(charged, path, reply, usage, dollars):
    total = charged(path, reply)

    assert (total.usage, total.dollars) == (usage, pytest.approx(dollars))
    assert (total.calls, total.stated_calls, total.estimated_calls) == (1, 1, 0)


@pytest.mark.parametrize(
    ("asked", "served", "markup"),
    [(f"eu.anthropic.{OPUS}-v1", SONNET, 1.1), (f"global.anthropic.{SONNET}", None, 1)],
)
def test_bedrocks_frames_are_priced_as_served_or_else_by_the_path(provider, charged, asked, served, markup):
    chunks = ({"bytes": base64.b64encode(encoded(event)).decode()} for event in messages_stream(served))
    provider.content_type = FRAMES
    frames = b"".join(frame({":message-type": "event"}, chunk) for chunk in chunks)

    total = charged(f"/model/{asked}/invoke-with-response-stream", frames, b"{}")

    assert (total.usage, total.dollars) == (CACHED_USAGE, pytest.approx(CACHED_DOLLARS * markup))


@pytest.mark.parametrize(
    ("path", "body"), [(MESSAGES, request(OPUS)), (f"{VERTEX_MODELS}/{OPUS}:rawPredict", b"{}")]
)
def test_a_reply_that_names_no_model_is_priced_as_asked(charged, path, body):
    assert charged(path, message(None, input_tokens=1000, output_tokens=200), body).dollars == pytest.approx(
        0.01
    )


def test_a_compaction_and_an_advisor_are_paid_for_each_at_its_models_price(charged):
    iterations = [
        {"type": "compaction", "input_tokens": 100_000, "output_tokens": 1000},
        {"type": "advisor_message", "model": OPUS, "input_tokens": 2000, "output_tokens": 400},
        {"type": "message", **CACHED, "output_tokens": 200},
    ]

    total = charged(MESSAGES, messages_stream(iterations=iterations))

    assert total.usage == Usage(103_000, 1600, 10_000, 3000)
    assert total.dollars == pytest.approx(0.315 + 0.02 + CACHED_DOLLARS)


SEARCHES = [
    {"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")
]


@pytest.mark.parametrize(
    ("path", "reply", "dollars"),
    [
        (MESSAGES, messages_stream(server_tool_use={"web_search_requests": 3}), CACHED_DOLLARS + 0.03),
        (RESPONSES, responses_stream(output=SEARCHES), 0.016 + 0.02),
        (RESPONSES, response(output=SEARCHES), 0.016 + 0.02),
        (RESPONSES, responses_stream(service_tier="priority"), 0.016 * 2.5),
        (CHAT, {**completion(), "service_tier": "flex"}, 0.016 / 2),
        (CHAT, completion(total_tokens=11_300, completion_tokens_details={"reasoning_tokens": 100}), 0.019),
        (CHAT, completion(total_tokens=11_200, completion_tokens_details={"reasoning_tokens": 100}), 0.016),
        (CHAT, completion(f"anthropic/{SONNET}", cache_creation_input_tokens=1000), 0.003 + 0.00375 + 0.003),
    ],
)
def test_searches_tiers_and_gateways_counts_change_the_price(charged, path, reply, dollars):
    assert charged(path, reply).dollars == pytest.approx(dollars)


def test_fast_mode_costs_twice_as_much(charged):
    usual, fast = (
        charged(MESSAGES, messages_stream("claude-opus-4-8", speed=speed)) for speed in ("standard", "fast")
    )

    assert fast.dollars == pytest.approx(2 * usual.dollars)


@pytest.mark.parametrize(
    ("path", "reply", "usage", "stated"),
    [
        (MESSAGES, messages_stream()[:3], Usage(1000, 100, 10_000, 3000), 1),
        (MESSAGES, [*messages_stream()[:3], {"type": "error"}], Usage(1000, 100, 10_000, 3000), 1),
        (MESSAGES, b'{"content": [{"text": "'.ljust(400), Usage(1000, 100), 0),
        (RESPONSES, responses_stream()[:2], Usage(1000, 100), 0),
        (RESPONSES, responses_stream(usage=None), Usage(1000, 100), 0),
        (CHAT, chat_stream()[:2], Usage(1000, 100), 0),
        (CHAT, [*chat_stream()[:2], "[DONE]"], Usage(1000, 100), 0),
    ],
)
def test_what_a_reply_does_not_state_is_estimated(charged, path, reply, usage, stated):
    total = charged(path, reply)

    assert (total.usage, total.stated_calls, total.estimated_calls) == (usage, stated, 1)
    assert total.dollars > 0


def test_an_image_is_not_estimated_as_text(charged):
    image = base64.b64encode(bytes(range(256)) * 10_000).decode()
    body = request(images=[image, f"data:image/png;base64,{image}"])

    assert 3200 < charged(CHAT, chat_stream()[:2], body).usage.input < 3300


def test_a_count_of_zero_is_a_count(charged):
    total = charged(MESSAGES, message(input_tokens=0, output_tokens=0))

    assert (total.usage, total.dollars, total.stated_calls, total.estimated_calls) == (Usage(0, 0), 0, 1, 0)


@pytest.mark.parametrize("absurd", [-5, True, 10**30, "7", float("nan"), float("inf"), [1], {"a": 1}])
def test_an_absurd_count_is_no_count(charged, absurd):
    names = (
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation",
        "iterations",
        "speed",
    )
    reply = message(**dict.fromkeys(names, absurd), server_tool_use={"web_search_requests": absurd})

    total = charged(MESSAGES, reply)

    assert (total.usage, total.estimated_calls) == (Usage(1000, 9), 1)
    assert total.dollars == pytest.approx(0.003135)


def test_more_cached_tokens_than_tokens_give_no_refund(charged):
    total = charged(CHAT, completion(prompt_tokens=5))

    assert (total.usage, total.dollars) == (Usage(0, 200, 10_000), pytest.approx(0.011))


@pytest.mark.parametrize(
    ("path", "status", "reply"),
    [
        (f"{MESSAGES}/count_tokens", 200, {"input_tokens": 1000}),
        (f"{VERTEX_MODELS}/count-tokens:rawPredict", 200, {"input_tokens": 1000}),
        (MESSAGES, 429, {"error": {"message": "Slow down."}}),
        (MESSAGES, 200, [{"type": "error", "error": {"message": "Overloaded."}}]),
        (MESSAGES, 200, b"<html>Sign in</html>"),
        (RESPONSES, 200, [responses_stream()[0], responses_stream("response.failed", usage=None)[-1]]),
    ],
)
def test_counting_and_refused_calls_are_free(provider, charged, path, status, reply):
    provider.status = status

    total = charged(path, reply)

    assert (total.calls, total.dollars) == (0, None)


def test_a_call_that_reaches_no_server_is_free():
    with Provider() as gone:
        pass
    with proxy_to(gone, MESSAGES) as proxy, proxy.grant() as grant:
        assert post(proxy, grant).status == 502

    assert (proxy.meter.tokens, proxy.meter.dollars) == (0, None)


def test_a_stream_that_is_open_when_the_attempt_ends_is_charged_then(provider):
    provider.reply, provider.hangs = encoded(messages_stream()[:3]), True
    with proxy_to(provider, MESSAGES) as proxy, contextlib.ExitStack() as stack:
        with proxy.grant() as grant:
            connection = stack.enter_context(left_open(proxy, grant, request()))
            connection.getresponse().read(len(provider.reply))

        assert grant.tab.total.dollars == proxy.meter.dollars == pytest.approx(CACHED_DOLLARS - 0.0015)
        assert proxy.meter.estimated_calls == 1


@pytest.mark.parametrize(("served", "dollars"), [(OPUS, pytest.approx(0.005)), ("qwen3:8b", None)])
def test_a_call_with_no_reply_yet_is_charged_to_the_model_that_last_answered(provider, served, dollars):
    provider.reply = encoded(message(served, input_tokens=1, output_tokens=1))
    with proxy_to(provider, MESSAGES) as proxy:
        with proxy.grant() as earlier:
            post(proxy, earlier)
        provider.reply, provider.hangs = b"", True
        with proxy.grant() as grant, left_open(proxy, grant, request()):
            wait_until(lambda: len(provider.bodies) == 2)

    assert (grant.tab.total.usage, grant.tab.total.dollars) == (Usage(1000, 0), dollars)


def input_price(model, address="http://127.0.0.1:11434/v1"):
    """Only the address's text is used."""
    upstream = find_upstream(Api.OPENAI, {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": address})
    dollars = price_of(Item(Usage(1000, 0)), model, {}, upstream)
    return dollars and round(dollars * 1000, 6)


@pytest.mark.parametrize("address", ["http://127.0.0.1:11434/v1", "https://models.invalid/v1"])
@pytest.mark.parametrize(
    "model",
    [
        *("qwen3:8b", "llama-3.1-8b", "gpt-oss-20b", "gpt-oss:20b", "openai/gpt-oss-120b", "gemma-3"),
        *("deepseek-r1", "deepseek-chat", "mistral-7b", "devstral-small", "kimi-k2", "glm-4.6", "command-r"),
        *(
            f"qwen3-{SONNET}",
            f"{SONNET}-distill",
            f"someone/{OPUS}-27B-GGUF",
            f"{SONNET}:latest",
            "claude-99",
        ),
    ],
)
def test_an_open_or_unknown_model_on_a_server_of_ones_own_has_no_price(model, address):
    assert input_price(model, address) is None


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        (SONNET, 3),
        ("anthropic/claude-sonnet-4.6", 3),
        ("openrouter/anthropic/Claude-Sonnet-4-6", 3),
        ("vertex_ai/claude-haiku-4-5@20251001", 1),
        (f"bedrock/us.anthropic.{SONNET}", 3.3),
        ("openai/gpt-5.5-2026-04-23", 5),
        ("google/gemini-2.0-flash", 0.1),
    ],
)
def test_a_closed_model_has_its_makers_price_behind_any_gateway(model, dollars):
    assert input_price(model) == dollars


def test_an_open_model_has_the_price_of_a_host_that_is_known():
    assert input_price("llama-3.1-8b-instant", "https://api.groq.com/openai/v1") == 0.05


def test_models_with_no_price_have_tokens_and_the_first_few_are_named(provider):
    with proxy_to(provider, MESSAGES) as proxy, proxy.grant() as grant:
        for name in ["qwen3:8b", "qwen3:8b", *(f"{number}{'x' * 5000}" for number in range(20))]:
            provider.reply = encoded(message(name, input_tokens=9, output_tokens=1))
            post(proxy, grant)

    names = proxy.meter.unpriced_models
    assert (proxy.meter.dollars, proxy.meter.tokens, names[0], len(names)) == (None, 220, "qwen3:8b", 10)
    assert max(map(len, names)) < 150


def test_a_rehearsal_does_not_import_the_price_table():
    program = (
        "import sys, caliper_ci.runner.attempt, tests.proxy.test_meter as here\n"
        f"price = here.input_price({SCRIPTED_MODEL!r}, 'https://models.invalid')\n"
        "print(price, 'genai_prices' in sys.modules)"
    )

    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)

    assert done.stdout == "None False\n", done.stderr


def test_calls_side_by_side_are_each_counted_once(provider):
    provider.reply = encoded(messages_stream())
    with proxy_to(provider, MESSAGES) as proxy, proxy.grant() as grant, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: post(proxy, grant), range(64)))

    assert (proxy.meter.tokens, proxy.meter.dollars) == (64 * 14_200, pytest.approx(64 * CACHED_DOLLARS))


def test_every_proxy_refuses_once_the_run_is_a_tenth_past_its_budget(provider):
    meter = Meter(max_cost=1)
    provider.reply = encoded(message(OPUS, input_tokens=0, output_tokens=4200))  # $0.105
    with (
        proxy_to(provider, MESSAGES, meter) as proxy,
        proxy_to(provider, CHAT, meter) as other_proxy,
        proxy.grant() as spender,
        other_proxy.grant() as other,
    ):
        assert [post(proxy, spender).status for _ in range(11)] == [200] * 11
        assert post(proxy, spender, f"{MESSAGES}/count_tokens").status == 200
        assert post(other_proxy, other, CHAT).status == 400

    assert (spender.log.so_far().over_budget, other.log.so_far().over_budget) == (False, True)
    assert (len(provider.bodies), meter.dollars) == (12, pytest.approx(1.155))
