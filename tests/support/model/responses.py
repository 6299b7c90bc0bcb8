"""OpenAI's Responses API."""

import json

from tests.support.model.chat import error
from tests.support.model.recorded import Piece
from tests.support.model.replies import Call, Think
from tests.support.model.rules import Rejected, blocks_of, check_conversation, require, text_of

__all__ = ["NAME", "PATH", "check", "error", "overflow", "read", "stream", "stream_error"]

NAME = "responses"
PATH = "/v1/responses"

_INPUT = ("input_text", "input_image", "input_file")
_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


def read(seen):
    body = seen.body
    seen.tools = [tool["name"] for tool in body.get("tools", [])]
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        role, pieces = _item(item)
        seen.add(role, item, pieces)
    if instructions := body.get("instructions"):
        seen.preamble, seen.system = [instructions], instructions
    if seen.messages and seen.messages[0].role == "system":
        opening = seen.messages.pop(0)
        seen.preamble += opening.items
        seen.system = "\n".join(filter(None, [seen.system, opening.text]))


def check(seen, late_system):
    require(seen.body.get("store") is False, "`store` must be false, or the provider keeps a copy")
    check_conversation(seen, call_id=r".{1,64}")
    for position, message in enumerate(seen.messages):
        for item in message.of("reasoning"):
            require(
                item.id == seen.signature(position=position),
                "The encrypted content could not be verified.",
                "invalid_encrypted_content",
            )
        require(
            message.pieces[-1].kind != "reasoning",
            "Item of type 'reasoning' was provided without its required following item.",
        )


def overflow(tokens, window):
    message = "Your input exceeds the context window of this model."
    return Rejected(message, "context_length_exceeded")


def stream_error(message, code):
    return _event("error", code=code or "server_error", message=message, param=None)


def stream(seen, reply, usage, number):
    """Returns the events up to the end of the last item, and the one that closes the reply."""
    response = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "model": seen.body["model"],
        "status": "in_progress",
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    events, output = [("created", {"response": response})], []
    for index, block in enumerate(reply.blocks):
        write = {Call: _call, Think: _reasoning, str: _message}[type(block)]
        added, steps, done = write(seen, reply, block, f"{number}_{index}")
        place = {"output_index": index, "item_id": done["id"]}
        events.append(("output_item.added", {"output_index": index, "item": added}))
        events += [(kind, place | fields) for kind, fields in steps]
        events.append(("output_item.done", {"output_index": index, "item": done}))
        output.append(done)

    final = response | {"status": "completed", "output": output, "usage": usage and _usage(usage)}
    if reply.stop == "length" or (reply.stop == "refusal" and not reply.blocks):
        reason = "max_output_tokens" if reply.stop == "length" else "content_filter"
        final |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    events.append((final["status"], {"response": final}))
    texts = [
        _event(f"response.{kind}", sequence, **fields)
        for sequence, (kind, fields) in enumerate(events)
    ]
    return texts[:-1], texts[-1:]


def _call(seen, reply, call, suffix):
    item = {"type": "function_call", "id": f"fc_{suffix}", "call_id": call.id, "name": call.name}
    steps = [
        *(("function_call_arguments.delta", {"delta": d}) for d in reply.deltas(call.arguments)),
        ("function_call_arguments.done", {"arguments": call.arguments}),
    ]
    added = item | {"arguments": "", "status": "in_progress"}
    return added, steps, item | {"arguments": call.arguments, "status": "completed"}


def _reasoning(seen, reply, thought, suffix):
    part = {"type": "summary_text", "text": thought.text}
    steps = [
        ("reasoning_summary_part.added", {"part": part | {"text": ""}}),
        *(("reasoning_summary_text.delta", {"delta": d}) for d in reply.deltas(thought.text)),
        ("reasoning_summary_text.done", {"text": thought.text}),
        ("reasoning_summary_part.done", {"part": part}),
    ]
    steps = [(kind, fields | {"summary_index": 0}) for kind, fields in steps if thought.text]
    signature = seen.signature()
    # As on the real API, only the finished item holds the whole of the encrypted content.
    added = {
        "type": "reasoning",
        "id": f"rs_{suffix}",
        "summary": [],
        "encrypted_content": signature[:8],
    }
    summary = [part] if thought.text else []
    return added, steps, added | {"summary": summary, "encrypted_content": signature}


def _message(seen, reply, text, suffix):
    if reply.stop == "refusal":
        kind, key, part, extra = "refusal", "refusal", {}, {}
    else:
        kind, key, part, extra = "output_text", "text", {"annotations": []}, {"logprobs": []}
    part |= {"type": kind, key: text}
    steps = [
        ("content_part.added", {"part": part | {key: ""}}),
        *((f"{kind}.delta", {"delta": delta, **extra}) for delta in reply.deltas(text)),
        (f"{kind}.done", {key: text, **extra}),
        ("content_part.done", {"part": part}),
    ]
    phase = "commentary" if reply.calls else "final_answer"
    item = {"type": "message", "id": f"msg_{suffix}", "role": "assistant", "phase": phase}
    return (
        item | {"status": "in_progress", "content": []},
        [(kind, fields | {"content_index": 0}) for kind, fields in steps],
        item | {"status": "completed", "content": [part]},
    )


def _usage(usage):
    prompt = usage.fresh + usage.cache_read + usage.cache_write
    cache = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write}
    return {
        "input_tokens": prompt,
        "input_tokens_details": cache,
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt + usage.output,
    }


def _event(kind, sequence=0, **fields):
    data = json.dumps({"type": kind, "sequence_number": sequence, **fields})
    return f"event: {kind}\ndata: {data}\n\n"


def _item(item):
    match item.get("type", "message"):
        case "message":
            require(item["role"] in _ROLES, f"Invalid value for role: {item['role']!r}")
            require(item["content"], "a message's content must not be empty")
            types = ("output_text", "refusal") if item["role"] == "assistant" else _INPUT
            return _ROLES[item["role"]], _pieces(item["content"], types)
        case "function_call":
            require(isinstance(item["arguments"], str), "arguments: expected a string")
            return "assistant", [Piece("call", item["arguments"], item["call_id"], item["name"])]
        case "function_call_output":
            text = text_of(_pieces(item["output"] or [], _INPUT))
            return "user", [Piece("result", text, item["call_id"])]
        case "reasoning":
            signature = item.get("encrypted_content")
            require(signature, "Item not found. Items are not persisted when `store` is false.")
            summary = "\n".join(part["text"] for part in item["summary"])
            return "assistant", [Piece("reasoning", summary, signature)]
        case other:
            raise Rejected(f"Invalid value for an item's type: {other!r}")


def _pieces(content, types):
    pieces = []
    for part in blocks_of(content, types[0]):
        require(part["type"] in types, f"Invalid value: {part['type']!r}. Supported: {types}")
        text = part.get("text", part.get("refusal"))
        require(text != "", "text parts must be non-empty")
        pieces.append(Piece("media") if text is None else Piece("text", text))
    return pieces
