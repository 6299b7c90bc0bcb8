import asyncio
import json
import socket
import traceback

import pytest

from keel.providers.errors import (
    AuthenticationError,
    BadRequestError,
    ContextOverflowError,
    ProviderError,
    StaleReasoningError,
    SystemRoleError,
    TransientError,
)
from keel.providers.retry import MAX_WAIT_SECONDS, retry_delay
from tests.providers.helpers import ask, events, request, step, user
from tests.support.model import MODELS, Cut, Drop, Fail, Hang, Raw, StreamError, Think


async def failure(provider, *messages):
    with pytest.raises(ProviderError) as caught:
        await ask(provider, *messages)
    return caught.value


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (Fail(401, "Bad key"), AuthenticationError, "options.apiKey"),
        (Fail(403, "No"), ProviderError, "denied access"),
        (Fail(404, "model: nope"), ProviderError, "has no model"),
        (Fail(404, "Not Found"), ProviderError, "options.baseURL"),
        (Fail(402, "Pay"), ProviderError, "Add credit"),
        (Fail(429, "Over", "insufficient_quota"), ProviderError, "Add credit"),
        (Fail(429, "Over", "enforced_spend_limit_reached"), ProviderError, "Add credit"),
        (Fail(400, "Your credit balance is too low"), ProviderError, "Add credit"),
        (Fail(429, "Prompt is too long for 30000 tokens a minute"), TransientError, "rate"),
        (Fail(413, "Limit 6000 tokens", "rate_limit_exceeded"), TransientError, "rate"),
        (Fail(500, "Oops"), TransientError, "HTTP 500"),
        (Fail(529, "Overloaded"), TransientError, "Overloaded"),
        (Fail(400, "Something odd"), BadRequestError, "Something odd"),
        (Fail(400, "role 'system' is not supported on this model"), SystemRoleError, "start"),
        (Fail(500, "System message must be at the beginning."), SystemRoleError, "start"),
        (Cut("Half a"), TransientError, "cut off"),
        (Drop("Half a"), TransientError, "broke"),
        (StreamError("Half a"), TransientError, "Overloaded"),
        (StreamError(code="context_length_exceeded"), ContextOverflowError, "too long"),
        (Raw(502, "<h1>Bad Gateway</h1>"), TransientError, "Bad Gateway"),
        (Raw(200, '{"error": {"code": 402, "message": "Pay"}}'), ProviderError, "Add credit"),
        (Raw(200, "<p>Log in", {"content-type": "text/html"}), ProviderError, "options.baseURL"),
        (Raw(200, "event: x\ndata: {oops\n\n"), TransientError, "not part of"),
        (Raw(200, "event: x\ndata: [1]\n\n"), TransientError, "not part of"),
        (Raw(500, "Final", {"x-should-retry": "false"}), ProviderError, "Final"),
        (Raw(400, "Passing", {"x-should-retry": "true"}), TransientError, "Passing"),
        (Raw(200, '{"error": {"type": "permission_error"}}'), ProviderError, "denied access"),
        (Raw(200, '{"error": {"type": "not_found_error"}}'), ProviderError, "HTTP 404"),
        (Raw(307, "", {"location": "/v1/elsewhere"}), ProviderError, "HTTP 307"),
        (
            Raw(400, '[{"error": {"message": "API key not valid."}}]'),
            AuthenticationError,
            "the key",
        ),
    ],
)
async def test_a_failure_is_classified_and_explained_after_one_attempt(
    model, provider, reply, kind, words
):
    model.script(reply)
    error = await failure(provider)
    assert type(error) is kind
    assert words in str(error)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        ("prompt is too long: 213462 tokens > 200000 maximum", 200_000),
        ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", 200_000),
        ("Your input exceeds the context window of this model.", None),
        ("Input tokens exceed the configured limit of 272000 tokens.", 272_000),
        ("This endpoint's maximum context length is 131,072 tokens. You requested 9", 131_072),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8192).", 8192),
        ("request (5021 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("prompt too long; exceeded max context length by 120 tokens", None),
        ("The number of tokens to keep is greater than the context length", None),
        ("The model is loaded with context length of only 4096 tokens", 4096),
        ("Your request exceeded model token limit: 262144", 262_144),
    ],
)
async def test_each_servers_overflow_error_is_recognised(model, connect, message, limit):
    model.script(Fail(400, message))
    error = await failure(await connect("local/scripted"))
    assert (type(error), error.limit) == (ContextOverflowError, limit)


async def test_llamacpp_reports_overflow_in_its_own_shape_on_every_wire(model, provider):
    error = {"code": 400, "message": "No", "type": "exceed_context_size_error", "n_ctx": 4096}
    model.script(Raw(400, json.dumps({"error": error})))
    assert (await failure(provider)).limit == 4096


async def test_a_failed_response_is_an_error(model, connect):
    error = {"code": "rate_limit_exceeded", "message": "Please try again in 1.5s."}
    model.script(events({"type": "response.failed", "response": {"error": error}}))
    assert (await failure(await connect(MODELS["responses"]))).retry_after == 1.5


@pytest.mark.parametrize("wire", ["messages", "responses"])
async def test_reasoning_behind_a_changed_prefix_is_stale(model, connect, wire):
    model.script([Think("Hm"), "Yes."])
    provider = await connect(MODELS[wire])
    parts, _ = await ask(provider)
    assert type(await failure(provider, user("Changed"), *step(*parts))) is StaleReasoningError
    assert len(model.take_rejections()) == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
    ],
)
async def test_the_servers_wait_is_passed_on(model, provider, headers, seconds):
    model.script(Fail(429, "Slow down", headers=headers))
    assert (await failure(provider)).retry_after == seconds


def test_waits_grow_and_attempts_end():
    delays = [retry_delay(TransientError("x"), attempt) for attempt in range(1, 7)]
    assert delays.pop() is None
    assert delays == sorted(delays)
    assert 0 < delays[0] <= 1


def test_the_servers_wait_is_obeyed_up_to_a_cap():
    assert retry_delay(TransientError("x", retry_after=0), 1) == 0
    assert retry_delay(TransientError("x", retry_after=86_400), 1) == MAX_WAIT_SECONDS
    assert retry_delay(TransientError("x", retry_after=1), 6) is None


async def test_no_secret_shows_in_an_error_or_its_traceback(model, wire, connect):
    key, header = "sk-very-secret", "also-secret"
    provider = await connect(MODELS[wire], apiKey=key, headers={"X-Token": header})
    model.script(Fail(401, f"Wrong: Bearer {key} and {header}"))
    shown = "".join(traceback.format_exception(await failure(provider)))
    assert "Wrong: Bearer [hidden] and [hidden]" in shown
    assert key not in shown


async def test_silence_ends_the_call(model, wire, connect):
    model.script(Hang())
    error = await failure(await connect(MODELS[wire], chunkTimeout=300))
    assert type(error) is TransientError
    assert "chunkTimeout" in str(error)


async def test_keep_alive_comments_do_not_count_as_progress(wire, connect, serve):
    async def chatter(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        while True:
            writer.write(b": still here\n\n")
            await writer.drain()
            await asyncio.sleep(0.01)

    provider = await connect(
        MODELS[wire],
        baseURL=await serve(chatter),
        chunkTimeout=200,
        settings={"limit": {"context": 9000}},
    )
    assert "sent nothing for 0.2 seconds" in str(await failure(provider))


async def test_a_provider_works_again_after_a_cancel(model, provider):
    model.script(Hang("Half"), "Whole.")
    started = asyncio.Event()

    async def listen():
        async for _ in provider.stream(request()):
            started.set()

    task = asyncio.create_task(listen())
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    parts, _ = await ask(provider)
    assert parts[0].text == "Whole."


async def test_a_local_server_that_is_down_fails_at_once_with_how_to_start_it(wire, connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        error = await failure(await connect("ollama/qwen", wire=wire, baseURL=f"http://{address}"))
    assert type(error) is ProviderError
    assert f"ollama at {address}" in str(error)
    assert "`ollama serve`" in str(error)
