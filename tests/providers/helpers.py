"""Short ways to write requests and streams."""

import json

from keel.conversation.model_request import (
    AssistantMessage,
    ModelRequest,
    ToolResultPart,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Text, ToolCall, append_fragments
from tests.support.model import Raw

READ = ToolSpec("read", "Reads a file.", {"type": "object", "properties": {}})


def user(text):
    return UserMessage(parts=(Text(text),))


def request(*messages, **fields):
    return ModelRequest("Be brief.", (READ,), list(messages or [user("Hi")]), "session-1", **fields)


def step(*parts, text="contents", media=()):
    """Return a reply and the user message that follows it."""
    calls = [part for part in parts if isinstance(part, ToolCall)]
    results = tuple(ToolResultPart(call.id, text, media=media) for call in calls)
    return AssistantMessage(parts), UserMessage(results) if results else user("Go on")


async def ask(provider, *messages, **fields):
    """Return the reply's parts, joined as the loop joins them, and its `Finish`."""
    *fragments, finish = [item async for item in provider.stream(request(*messages, **fields))]
    parts = []
    for fragment in fragments:
        append_fragments(parts, fragment)
    return parts, finish


def body(provider, *messages, **fields):
    return json.loads(provider.body(request(*messages, **fields)))


def events(*items):
    """Return a Messages or Responses stream."""
    return Raw(200, "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in items))


def chunks(*deltas, finish="stop", usage=None):
    """Return a Chat Completions stream."""
    items = [{"choices": [{"delta": delta}]} for delta in deltas]
    items.append({"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage})
    return Raw(200, "".join(f"data: {json.dumps(it)}\n\n" for it in items) + "data: [DONE]\n\n")
