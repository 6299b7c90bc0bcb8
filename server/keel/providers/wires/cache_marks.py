"""Adds Claude's cache breakpoints to requests, for Anthropic's own format and for OpenRouter."""

from keel.conversation.model_request import AssistantMessage, ModelRequest
from keel.conversation.text import dump_json
from keel.providers.rejections import OptionalField, RejectedOptions
from keel.providers.wires.json_values import Json

_LIFETIMES = {"short": "5m", "long": "1h"}
_END_OF_BLOCKS = b"}]}"

OPTIONAL_CACHE_FIELDS = (
    OptionalField("cache_control.ttl", r"\bttl\b"),
    OptionalField("cache_control", "prompt caching"),
)


def system_blocks(request: ModelRequest, rejected: RejectedOptions) -> list[Json]:
    """Return the system prompt with a mark, so sessions with the same tools can share its cache."""
    block: Json = {"type": "text", "text": request.system}
    mark = _mark(request, rejected)
    return [{**block, "cache_control": mark} if mark else block]


def mark_history(
    encoded: list[bytes], request: ModelRequest, rejected: RejectedOptions
) -> list[bytes]:
    """Mark the end of this request and the end of the previous one.

    A mark finds cached text only within the 20 blocks before it, and one step can add more. Every
    encoded message that is not the assistant's must end with its list of blocks.
    """
    if not (mark := _mark(request, rejected)):
        return encoded
    messages = request.messages
    replies = (i for i in range(len(messages))[::-1] if isinstance(messages[i], AssistantMessage))
    marked_end = b',"cache_control":' + dump_json(mark) + _END_OF_BLOCKS
    for index in (next(replies, 0) - 1, len(messages) - 1):
        if index >= 0 and not isinstance(messages[index], AssistantMessage):
            encoded[index] = encoded[index].removesuffix(_END_OF_BLOCKS) + marked_end
    return encoded


def _mark(request: ModelRequest, rejected: RejectedOptions) -> Json | None:
    if request.cache == "none" or "cache_control" in rejected.fields:
        return None
    if "cache_control.ttl" in rejected.fields:
        return {"type": "ephemeral"}
    return {"type": "ephemeral", "ttl": _LIFETIMES[request.cache]}
