"""Chat Completions, as the stricter of the compatible servers speak it."""

import json

from tests.support.model.recorded import Piece
from tests.support.model.replies import Call, Think
from tests.support.model.rules import Rejected, blocks_of, check_conversation, require, text_of

NAME = "chat"
PATH = "/v1/chat/completions"


def read(seen):
    seen.tools = [tool["function"]["name"] for tool in seen.body.get("tools", [])]
    for index, message in enumerate(seen.body["messages"]):
        role, pieces = _message(message)
        if role == "system" and index == 0:
            seen.preamble, seen.system = [message], text_of(pieces)
        else:
            seen.add(role, message, pieces)


def check(seen, late_system):
    require(seen.body.get("tools") != [], "Invalid 'tools': empty array.")
    check_conversation(seen, call_id=r".{1,40}")
    for message in seen.messages:
        require(late_system or message.role != "system", "System message must be at the beginning.")
        for item in message.items[:-1]:
            require(not item.get("tool_calls"), "'tool_calls' must be followed by tool messages")


def overflow(tokens, window):
    return Rejected(
        f"This model's maximum context length is {window} tokens. "
        f"However, your messages resulted in {tokens} tokens.",
        "context_length_exceeded",
    )


def error(status, message, code):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def stream_error(message, code):
    return f"data: {json.dumps(error(500, message, code))}\n\n"


def stream(seen, reply, usage, number):
    """Returns the chunks up to the end of the last block, and those that close the reply."""

    def chunk(**fields):
        head = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 0}
        return f"data: {json.dumps({**head, 'model': seen.body['model'], **fields})}\n\n"

    def choice(delta, finish=None):
        return chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    deltas = [delta for block in reply.blocks for delta in _deltas(reply, block)]
    ordinary = "tool_calls" if reply.calls else "stop"
    stop = {None: ordinary, "length": "length", "refusal": "content_filter"}[reply.stop]
    ending = [choice({}, stop)]
    if usage and seen.body.get("stream_options", {}).get("include_usage"):
        ending.append(chunk(choices=[], usage=_usage(usage)))
    opening = {"role": "assistant", "content": ""}
    return [choice(delta) for delta in [opening, *deltas]], [*ending, "data: [DONE]\n\n"]


def _deltas(reply, block):
    if isinstance(block, Call):
        function = {"name": block.name, "arguments": ""}
        parts = [{"id": block.id, "type": "function", "function": function}]
        parts += [{"function": {"arguments": delta}} for delta in reply.deltas(block.arguments)]
        return [{"tool_calls": [{"index": reply.calls.index(block), **part}]} for part in parts]
    if isinstance(block, Think):
        return [{"reasoning_content": delta} for delta in reply.deltas(block.text)]
    return [{"content": delta} for delta in reply.deltas(block)]


def _usage(usage):
    prompt = usage.fresh + usage.cache_read + usage.cache_write
    cache = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
    return {
        "prompt_tokens": prompt,
        "prompt_tokens_details": cache,
        "completion_tokens": usage.output,
        "completion_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt + usage.output,
    }


def _message(message):
    role = message["role"]
    types = ("text", "image_url", "file") if role == "user" else ("text",)
    pieces = [_piece(part, types) for part in blocks_of(message.get("content") or [])]
    match role:
        case "tool":
            require(message["content"] is not None, "a tool message needs content")
            return "user", [Piece("result", text_of(pieces), message["tool_call_id"])]
        case "assistant":
            require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
            pieces += [_call(call) for call in message.get("tool_calls") or []]
        case "system" | "developer":
            role = "system"
        case _:
            require(role == "user", f"Invalid value for role: {role!r}")
    require(pieces, f"a message with role {role!r} must not be empty")
    return role, pieces


def _piece(part, types):
    require(part["type"] in types, f"Invalid value: {part['type']!r}. Supported: {types}")
    if part["type"] != "text":
        return Piece("media")
    require(part["text"], "text parts must be non-empty")
    return Piece("text", part["text"])


def _call(call):
    arguments = call["function"]["arguments"]
    # Servers parse the arguments again to fill in the model's chat template.
    try:
        json.loads(arguments)
    except ValueError:
        raise Rejected(f"the arguments of call {call['id']!r} are not valid JSON") from None
    return Piece("call", arguments, call["id"], call["function"]["name"])
