"""Claude's cache marks, on Anthropic's own format and through OpenRouter."""

from keel.conversation.model_request import AssistantMessage, ModelRequest
from keel.providers.rejections import OptionalField, RejectedOptions
from keel.providers.wires.json_values import Json, dump_json

_LIFETIMES = {"short": "5m", "long": "1h"}
_END_OF_BLOCKS = b"}]}"

OPTIONAL_CACHE_FIELDS = (
    OptionalField("cache_control.ttl", r"\bttl\b"),
    OptionalField("cache_control", "prompt caching"),
)


def system_blocks(request: ModelRequest, rejected: RejectedOptions) -> list[Json]:
    """Marked, so that other sessions with the same tools and system text can share them."""
    block: Json = {"type": "text", "text": request.system}
    mark = _mark(request, rejected)
    return [{**block, "cache_control": mark} if mark else block]


def mark_history(
    encoded: list[bytes], request: ModelRequest, rejected: RejectedOptions
) -> list[bytes]:
    """Marks the end of this request and the end of the one before.

    A mark finds cached text only within 20 blocks before it, and one step can add more.
    Each of `encoded` that is not the model's must end with its list of blocks.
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
