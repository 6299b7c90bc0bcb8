"""Claude's cache marks, on Anthropic's own format and through OpenRouter."""

from keel.conversation.request import AssistantMessage, Request
from keel.providers.wires.values import Json, dump

_LIFETIMES = {"short": "5m", "long": "1h"}
_END_OF_BLOCKS = b"}]}"


def system_blocks(request: Request) -> list[Json]:
    """Marked, so that other sessions with the same tools and system text can share them."""
    block: Json = {"type": "text", "text": request.system}
    return [block if request.cache == "none" else {**block, "cache_control": _mark(request)}]


def mark_history(encoded: list[bytes], request: Request) -> list[bytes]:
    """Marks the end of this request and the end of the one before.

    A mark finds cached text only within 20 blocks before it, and one step can add more.
    Each of `encoded` that is not the model's must end with its list of blocks.
    """
    if request.cache == "none":
        return encoded
    messages = request.messages
    replies = (i for i in range(len(messages))[::-1] if isinstance(messages[i], AssistantMessage))
    marked_end = b',"cache_control":' + dump(_mark(request)) + _END_OF_BLOCKS
    for index in (next(replies, 0) - 1, len(messages) - 1):
        if index >= 0 and not isinstance(messages[index], AssistantMessage):
            encoded[index] = encoded[index].removesuffix(_END_OF_BLOCKS) + marked_end
    return encoded


def _mark(request: Request) -> Json:
    return {"type": "ephemeral", "ttl": _LIFETIMES[request.cache]}
