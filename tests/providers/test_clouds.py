import asyncio
import base64
import json
import re
import struct
import sys
import zlib

import pytest

from keel.providers.errors import ProviderError
from tests.lsp.conftest import start  # noqa: F401
from tests.providers.helpers import ask, body

REPLY = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 0}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
]


def aws_frame(event):
    fields = {b":message-type": b"event", b":event-type": b"chunk"}
    head = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in fields.items()
    )
    body = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def answering(seen, body, kind="text/event-stream", status=200):
    async def handle(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        length = re.search(r"(?i)content-length: (\d+)", head)
        seen.append((head, length and json.loads(await reader.readexactly(int(length[1])))))
        writer.write(f"HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\n\r\n".encode() + body)
        await writer.drain()

    return handle


def sse(events=REPLY):
    return "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events).encode()


@pytest.mark.parametrize(("key", "sent"), [("a-key", "Bearer a-key"), (None, "AWS4-HMAC-SHA256")])
async def test_bedrock_requests_use_its_own_format(serve, connect, monkeypatch, key, sent):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    seen, frames = [], b"".join(map(aws_frame, REPLY))
    url = await serve(answering(seen, frames, "application/vnd.amazon.eventstream"))
    model_id = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    provider = await connect(f"bedrock/{model_id}", baseURL=url, apiKey=key, region="us-east-1")
    parts, _ = await ask(provider)
    [(head, body)] = seen
    assert parts[0].text == "Hello"
    assert head.startswith(f"POST /model/{model_id}/invoke-with-response-stream ")
    assert sent in head
    assert "model" not in body
    assert provider.model.tiers
    assert provider.model.caching


async def test_vertex_requests_use_its_own_format(serve, connect):
    seen = []
    url = await serve(answering(seen, sse()))
    provider = await connect("vertex/claude-opus-5-5", baseURL=url, region="eu", project="p")
    parts, _ = await ask(provider)
    assert parts[0].text == "Hello"
    assert "/projects/p/locations/eu/publishers/anthropic/models/claude-opus-5-5:" in seen[0][0]
    assert "Bearer key-of-vertex" in seen[0][0]


async def test_an_azure_deployment_stands_for_a_known_model(serve, connect):
    seen = []
    url = await serve(answering(seen, b'{"error": "no key-of-azure"}', "application/json", 401))
    settings = {"catalogue": "gpt-5"}
    provider = await connect("azure/prod", baseURL=url, apiVersion="preview", settings=settings)
    with pytest.raises(ProviderError, match=r"did not accept the key.*no \[hidden\]"):
        await ask(provider)
    [(head, body)] = seen
    assert head.startswith("POST /openai/responses?api-version=preview ")
    assert "api-key: key-of-azure" in head
    assert "unused" not in head
    assert body["model"] == "prod"
    assert (provider.model.known_id, provider.model.window) == ("gpt-5", 400_000)


@pytest.mark.parametrize(
    ("suffix", "version", "path"),
    [
        ("", None, "/openai/v1/responses"),
        ("/openai/v1/", None, "/openai/v1/responses"),
        ("/openai/v1/responses", None, "/openai/v1/responses"),
        ("/openai/v1", "2025-04-01-preview", "/openai/v1/responses"),
        ("/openai/v1", "preview", "/openai/v1/responses?api-version=preview"),
        ("/openai/responses?api-version=2025-04", None, "/openai/responses?api-version=2025-04"),
        (
            "/openai/v1/responses?api-version=preview",
            None,
            "/openai/v1/responses?api-version=preview",
        ),
        ("/openai/deployments/a/chat/completions?api-version=2024", None, "/openai/v1/responses"),
        ("/openai/deployments/a", None, "/openai/v1/responses"),
        ("/openai", "2025-04-01-preview", "/openai/responses?api-version=2025-04-01-preview"),
    ],
)
async def test_each_form_of_an_azure_address_works(serve, connect, suffix, version, path):
    seen = []
    url = await serve(answering(seen, b'data: {"type": "response.completed"}\n\n'))
    _, finish = await ask(await connect("azure/gpt-5", baseURL=url + suffix, apiVersion=version))
    assert finish.stop == "done"
    assert seen[0][0].startswith(f"POST {path} ")
    assert "api-key: key-of-azure" in seen[0][0]
    assert "unused" not in seen[0][0]


@pytest.mark.parametrize("cloud", ["bedrock", "vertex"])
async def test_a_cloud_is_asked_to_stream_long_calls(connect, cloud):
    provider = await connect(f"{cloud}/claude-opus-5-5", region="eu", project="p")
    assert body(provider)["tools"][0]["eager_input_streaming"] is True


async def test_bedrock_gets_the_beta_where_it_rejects_eager_streaming(serve, connect):
    seen = []
    error = b'{"message": "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"}'
    answers = [
        answering(seen, error, "application/json", 400),
        answering(seen, b"".join(map(aws_frame, REPLY)), "application/vnd.amazon.eventstream"),
    ]
    url = await serve(lambda reader, writer: answers.pop(0)(reader, writer))
    parts, _ = await ask(await connect("bedrock/claude-haiku-4-5", baseURL=url, region="eu"))
    assert parts[0].text == "Hello"
    assert seen[1][1]["anthropic_beta"] == ["fine-grained-tool-streaming-2025-05-14"]
    assert "eager_input_streaming" not in seen[1][1]["tools"][0]


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "vertex"])
async def test_pings_keep_a_stream_alive(serve, connect, name):
    def encoded(event):
        return aws_frame(event) if name == "bedrock" else sse([event])

    async def handle(reader, writer):
        kind = "application/vnd.amazon.eventstream" if name == "bedrock" else "text/event-stream"
        await answering([], encoded(REPLY[0]), kind)(reader, writer)
        for _ in range(15):  # Together they last longer than the timeout.
            writer.write(encoded({"type": "ping"}))
            await asyncio.sleep(0.05)
        writer.write(b"".join(map(encoded, REPLY[1:])))

    options = {"baseURL": await serve(handle), "region": "eu", "project": "p", "chunkTimeout": 600}
    parts, _ = await ask(await connect(f"{name}/claude-opus-5-5", **options))
    assert parts[0].text == "Hello"


async def test_a_missing_setting_or_extra_is_named(connect, monkeypatch):
    with pytest.raises(ProviderError, match=r"options\.region"):
        await ask(await connect("vertex/claude-opus-5-5", project="p", region="a/b"))
    monkeypatch.setitem(sys.modules, "botocore.exceptions", None)
    with pytest.raises(ProviderError, match=r"anthropic\[bedrock\]"):
        await ask(await connect("bedrock/claude-opus-5-5", region="us-east-1"))


async def test_an_editor_is_answered_through_a_cloud(serve, configure, start):  # noqa: F811
    seen = []
    url = await serve(answering(seen, sse()))
    options = {"baseURL": url, "apiKey": "a-token", "region": "eu", "project": "p"}
    configure(provider={"vertex": {"options": options}}, titles=False)
    editor = await start()
    done = await editor.prompt(model="vertex/claude-opus-5-5")
    assert "Hello" in await editor.page(done["transcript"])
    assert "claude-opus-5-5:streamRawPredict" in seen[0][0]


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
async def test_a_query_in_a_gateways_address_goes_with_every_request(serve, connect, wire):
    seen = []
    url = await serve(answering(seen, b'{"error": "No."}', "application/json", 403))
    with pytest.raises(ProviderError, match="denied access"):
        await ask(await connect("lab/m", wire=wire, baseURL=f"{url}/v1?team=a"))
    path = {"chat": "chat/completions"}.get(wire, wire)
    listing = "limit=1000&" if wire == "messages" else ""
    lines = [head.partition(" HTTP")[0] for head, _ in seen]
    assert lines == [f"GET /v1/models?{listing}team=a", f"POST /v1/{path}?team=a"]
