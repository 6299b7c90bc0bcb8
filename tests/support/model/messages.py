"""Anthropic's Messages API."""

import json
import re

from tests.support.model.recorded import Piece
from tests.support.model.replies import Call, Think
from tests.support.model.rules import Rejected, blocks_of, check_conversation, require, text_of

NAME = "messages"
PATH = "/v1/messages"

_FIELDS = {
    *("model", "messages", "max_tokens", "system", "tools", "tool_choice", "stream"),
    *("thinking", "output_config", "cache_control", "stop_sequences", "metadata"),
    *("container", "diagnostics", "inference_geo", "service_tier", "speed"),
}
_BLOCKS = {
    "user": {"text", "image", "document", "tool_result"},
    "assistant": {"text", "thinking", "tool_use"},
    "system": {"text"},
    "tool_result": {"text", "image", "document"},
}
_TAKES_SYSTEM_ROLE = r"claude-(opus-(4-8|5)|(sonnet|haiku)-5-[5-9]|fable|mythos)"
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(seen):
    body = seen.body
    for name in body:
        require(name in _FIELDS, f"{name}: Extra inputs are not permitted")
    require(body["max_tokens"] > 0, "max_tokens: must be at least 1 when streaming")
    seen.preamble = blocks_of(body.get("system") or [])
    seen.system = text_of(_pieces(seen.preamble, "system"))
    for tool in body.get("tools", []):
        require(tool["input_schema"]["type"] == "object", "input_schema.type: must be 'object'")
        seen.tools.append(tool["name"])
    for message in body["messages"]:
        role = message["role"]
        require(role in ("user", "assistant", "system"), f"Unexpected role {role!r}")
        require(message["content"], "all messages must have non-empty content")
        seen.add(role, message, _pieces(blocks_of(message["content"]), role))


def check(seen, late_system):
    check_conversation(seen, call_id=r"[a-zA-Z0-9_-]+")
    _check_system_messages(seen)
    _check_cache_marks(seen.body)
    for position, message in enumerate(seen.messages):
        for block in message.of("reasoning"):
            require(
                block.id == seen.signature(block.text, position),
                f"messages.{position}: Invalid `signature` in `thinking` block. "
                "The block is bound to a different conversation.",
            )
        last = message.pieces[-1]
        require(last.kind != "reasoning", "an assistant message cannot end with `thinking`")


def overflow(tokens, window):
    return Rejected(f"prompt is too long: {tokens} tokens > {window} maximum")


def error(status, message, code):
    kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    details = {"error_code": code} if code else {}
    return {"type": "error", "error": {"type": kind, "message": message, **details}}


def stream_error(message, code):
    return _event("error", error={"type": code or "overloaded_error", "message": message})


def stream(seen, reply, usage, number):
    """Returns the events up to the end of the last block, and those that close the reply."""
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": seen.body["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
    }
    totals = {}
    if usage:
        message["usage"] = {
            "input_tokens": usage.fresh,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": min(usage.output, 1),
        }
        totals = {"usage": {"output_tokens": usage.output}}
    events = [_event("message_start", message=message), _event("ping")]
    for index, block in enumerate(reply.blocks):
        start, deltas = _block(seen, reply, block)
        events.append(_event("content_block_start", index=index, content_block=start))
        events += [_event("content_block_delta", index=index, delta=delta) for delta in deltas]
        events.append(_event("content_block_stop", index=index))
    ordinary = "tool_use" if reply.calls else "end_turn"
    stop = {None: ordinary, "length": "max_tokens", "refusal": "refusal"}[reply.stop]
    delta = {"stop_reason": stop, "stop_sequence": None}
    return events, [_event("message_delta", delta=delta, **totals), _event("message_stop")]


def _block(seen, reply, block):
    def deltas(kind, key, text):
        return [{"type": kind, key: delta} for delta in reply.deltas(text)]

    if isinstance(block, Call):
        start = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
        return start, deltas("input_json_delta", "partial_json", block.arguments)
    if isinstance(block, Think):
        signature = {"type": "signature_delta", "signature": seen.signature(block.text)}
        start = {"type": "thinking", "thinking": "", "signature": ""}
        return start, [*deltas("thinking_delta", "thinking", block.text), signature]
    return {"type": "text", "text": ""}, deltas("text_delta", "text", block)


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _pieces(blocks, holder):
    for block in blocks:
        require(block["type"] in _BLOCKS[holder], f"{holder}: unexpected `{block['type']}` block")
    return [_piece(block) for block in blocks]


def _piece(block):
    match block["type"]:
        case "text":
            require(block["text"].strip(), "text content blocks must be non-empty")
            return Piece("text", block["text"])
        case "thinking":
            require("cache_control" not in block, "cache_control cannot be set on thinking")
            return Piece("reasoning", block["thinking"], block["signature"])
        case "tool_use":
            require(isinstance(block["input"], dict), "tool_use.input: must be a dictionary")
            arguments = json.dumps(block["input"], ensure_ascii=False)
            return Piece("call", arguments, block["id"], block["name"])
        case "tool_result":
            content = blocks_of(block.get("content") or [])
            require(content or not block.get("is_error"), "an error's content cannot be empty")
            return Piece("result", text_of(_pieces(content, "tool_result")), block["tool_use_id"])
        case _:
            require(block["source"], "source: Field required")
            return Piece("media")


def _check_system_messages(seen):
    roles = [None, *(message["role"] for message in seen.body["messages"]), None]
    for before, role, after in zip(roles, roles[1:], roles[2:], strict=False):
        if role == "system":
            supported = re.match(_TAKES_SYSTEM_ROLE, seen.body["model"])
            require(supported, "role 'system' is not supported on this model")
            require(
                before == "user" and after in ("assistant", None),
                "a system message must follow a user turn, and be last or precede an assistant's",
            )


def _check_cache_marks(body):
    holders = [*body.get("tools", []), *blocks_of(body.get("system") or [])]
    for message in body["messages"]:
        for block in blocks_of(message["content"]):
            holders += [*blocks_of(block.get("content") or []), block]
    marks = [holder["cache_control"] for holder in [*holders, body] if holder.get("cache_control")]
    require(len(marks) <= 4, f"A maximum of 4 blocks with cache_control. Found {len(marks)}.")
    lifetimes = [mark.get("ttl", "5m") for mark in marks]
    require(set(lifetimes) <= {"5m", "1h"}, "cache_control.ttl: must be '5m' or '1h'")
    require(lifetimes == sorted(lifetimes), "a ttl='1h' block must not come after a ttl='5m' block")
