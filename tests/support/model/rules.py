"""What all three APIs demand of a conversation."""

import re


class Rejected(Exception):
    """A request that the real API would answer with 400."""

    def __init__(self, message, code=None):
        super().__init__(message)
        self.code = code


def require(condition, message, code=None):
    if not condition:
        raise Rejected(message, code)


def check_conversation(seen, call_id):
    """`call_id` is the wire's pattern for the id of a call."""
    require(seen.messages, "at least one message is required")
    require(seen.messages[-1].role != "assistant", "the conversation ends on an assistant message")
    require(len(set(seen.tools)) == len(seen.tools), "tool names must be unique")
    for name in seen.tools:
        require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"malformed tool name {name!r}")

    used, waiting = set(), []
    for message in seen.messages:
        results = message.of("result")
        answered = [result.id for result in results]
        for id_ in answered:
            require(id_ in waiting, f"the result for {id_!r} has no call just before it")
            waiting.remove(id_)
        require(not waiting, f"calls without a result immediately after: {waiting}")
        require(message.pieces[: len(results)] == results, "tool results must come first")
        for call in message.of("call"):
            require(re.fullmatch(call_id, call.id), f"call id {call.id!r} must match {call_id}")
            require(call.id not in used, f"call ids must be unique: {call.id!r}")
            require(re.fullmatch(r"[\w-]+", call.name, re.ASCII), f"malformed name {call.name!r}")
            used.add(call.id)
            waiting.append(call.id)


def blocks_of(content, text_type="text"):
    return [{"type": text_type, "text": content}] if isinstance(content, str) else content


def text_of(pieces):
    return "\n".join(piece.text for piece in pieces if piece.kind == "text")
