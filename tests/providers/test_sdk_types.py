"""Keel writes and reads the wire formats itself. These tests show when the SDKs move away."""

import asyncio
import json
from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import Annotated, Literal, Required, Union, get_args, get_origin

import anthropic
import pytest
from anthropic.types import StopReason, message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import ResponseError, response_create_params
from typing_extensions import get_type_hints, is_typeddict

from keel.conversation.model_request import Effort, SystemMessage, UserMessage
from keel.conversation.parts import Media, Text
from keel.providers.errors import ProviderError, TransientError
from keel.providers.model_list import available_models
from tests.providers.helpers import ask, body, events, step, user
from tests.support.model import MODELS, Call, Think

PARAMS = {
    "messages": message_create_params.MessageCreateParamsStreaming,
    "responses": response_create_params.ResponseCreateParamsStreaming,
    "chat": completion_create_params.CompletionCreateParamsStreaming,
}
# The types describe items that the server has stored. With `store: false` an id is refused.
LEFT_OUT = {
    "ResponseReasoningItemParam": {"id"},
    "ResponseOutputMessageParam": {"id", "status"},
    "ResponseOutputTextParam": {"annotations"},
}
MEDIA = (Media("a.png", "image/png", b"\x89PNG"), Media("a.pdf", "application/pdf", b"%PDF"))


@cache
def fields_of(kind):
    return get_type_hints(kind, include_extras=True)


def fits(value, kind):
    """Stricter than pydantic, which lets unknown members pass and checks no `Iterable`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return fits(value, arguments[0])
    if origin in (Union, UnionType):
        return any(fits(value, item) for item in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (list, Iterable):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if is_typeddict(kind):
        fields = fields_of(kind)
        needed = {name for name, each in fields.items() if get_origin(each) is Required}
        return (
            isinstance(value, dict)
            and needed - LEFT_OUT.get(kind.__name__, set()) <= value.keys() <= fields.keys()
            and all(fits(each, fields[name]) for name, each in value.items())
        )
    return (origin or kind) in (object, type(value))


@pytest.mark.parametrize(
    ("wire", "name"),
    [
        ("messages", "anthropic/claude-opus-5-5"),
        ("messages", "anthropic/claude-haiku-4-5"),
        ("responses", "openai/gpt-6.2-sol"),
        ("responses", "openai/gpt-5.2"),
        ("chat", "openai/gpt-5.2"),
    ],
)
async def test_a_request_is_of_the_sdks_parameter_type(model, connect, wire, name):
    provider = await connect(name, wire=wire)
    model.script([*[Think("Hm")] * (wire != "chat"), "Reading.", Call("read", filePath="a")])
    parts, _ = await ask(provider)
    history = [UserMessage(parts=(Text("Hi"), *MEDIA)), *step(*parts, media=MEDIA)]
    history += [SystemMessage("News"), *step(Text("Done."))]

    for effort in (None, *get_args(Effort)):
        for lifetime in ("none", "short", "long"):
            sent = body(provider, *history, effort=effort, cache=lifetime)
            assert fits(sent, PARAMS[wire]), sent

    sent["input" if wire == "responses" else "messages"][-1]["content"][0]["txet"] = ""
    assert not fits(sent, PARAMS[wire])


async def test_each_stop_reason_has_its_meaning(model, connect):
    provider, found = await connect(MODELS["messages"]), {}
    for reason in get_args(StopReason):
        delta = {"type": "message_delta", "delta": {"stop_reason": reason}}
        model.script(events(delta, {"type": "message_stop"}))
        found[reason] = (await ask(provider))[1].stop
    assert found == {
        "end_turn": "done",
        "stop_sequence": "done",
        "tool_use": "done",
        "pause_turn": "done",  # Only the server's own tools pause a turn, and Keel asks for none.
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "refusal": "refused",
        "schema_enforcement_failed": "refused",
    }


async def test_a_failed_response_is_tried_again_only_where_that_can_help(model, connect):
    provider, retried = await connect(MODELS["responses"]), set()
    for code in get_args(ResponseError.model_fields["code"].annotation):
        error = {"code": code, "message": "No."}
        model.script(events({"type": "response.failed", "response": {"error": error}}))
        with pytest.raises(ProviderError) as caught:
            await ask(provider, user("Hi"))
        if isinstance(caught.value, TransientError):
            retried.add(code)
        assert ("usage policy" in str(caught.value)) == ("policy" in code)
    assert retried == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}


async def test_the_model_list_is_whole_and_asked_for_in_the_sdks_version(serve, providers_with):
    heads = []

    async def handle(reader, writer):
        heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        count = 30 if "/v1/models?limit=1000 " in head else 20
        listed = [{"id": f"m{n}", "max_input_tokens": 9000} for n in range(count)]
        writer.write(f"HTTP/1.1 200 OK\r\n\r\n{json.dumps({'data': listed})}".encode())

    entry = {"wire": "messages", "options": {"baseURL": await serve(handle)}}
    providers = providers_with(provider={"own": entry})
    offered = await asyncio.to_thread(available_models, providers.get_endpoint("own"))
    assert len(offered) == 30
    assert (await providers.get("own/m29")).model.window == 9000
    with anthropic.Anthropic(api_key="unused") as sdk:
        assert f"anthropic-version: {sdk.default_headers['anthropic-version']}" in heads[0]
