"""Estimates token counts for content that no provider has counted yet."""

from collections.abc import Iterable

import msgspec

from keel.conversation.entries import (
    Compaction,
    ContextUpdate,
    Entry,
    Prompt,
    Reminder,
    Reply,
    ToolResult,
)
from keel.conversation.model_request import (
    AssistantMessage,
    Message,
    ModelRequest,
    SystemMessage,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Media, ReplyPart, ToolCall
from keel.conversation.text import estimate_tokens
from keel.conversation.usage import Finish, Usage
from keel.history.plain_text import entry_media, entry_text
from keel.providers.model import Model

_FRAMING_TOKENS = 12
_PLACEHOLDER_TOKENS = 15
_IMAGE_TOKENS = 1500
_PDF_BYTES_PER_TOKEN = 40


def request_tokens(request: ModelRequest) -> int:
    fixed = estimate_tokens(request.system) + tool_tokens(request.tools)
    return fixed + sum(map(message_tokens, request.messages))


def entry_tokens(entry: Entry, cleared: bool = False) -> int:
    """Return the tokens that an entry adds to a request, or 0 if the model never sees it."""
    match entry:
        case Prompt() if cleared:
            return estimate_tokens(entry.text) + _PLACEHOLDER_TOKENS
        case ToolResult() if cleared:
            return _PLACEHOLDER_TOKENS + _FRAMING_TOKENS
        case Prompt() | ToolResult():
            media_tokens = part_tokens(entry_media(entry))
            return estimate_tokens(entry_text(entry)) + media_tokens + _FRAMING_TOKENS
        case Reply() if not entry.finish or entry.finish.stop != "failed":
            return part_tokens(entry.parts) + _FRAMING_TOKENS
        case ContextUpdate():
            return sum(estimate_tokens(section.text) for section in entry.sections)
        case Reminder():
            return estimate_tokens(entry.text)
        case Compaction():
            return estimate_tokens(entry.summary + entry.carried) + _FRAMING_TOKENS
    return 0


def with_estimated_usage(
    finish: Finish, model: Model, request: ModelRequest, reply: Reply
) -> Finish:
    """Return `finish`, with usage that is marked as estimated if the server reported none."""
    if finish.usage.input:
        return finish
    usage = Usage(fresh=request_tokens(request), output=part_tokens(reply.parts), estimated=True)
    return msgspec.structs.replace(finish, usage=usage, cost=model.cost(usage))


def usage_by_kind(request: ModelRequest, prompt: str) -> dict[str, int]:
    """Break down a request's tokens by kind. `prompt` is the system text without the baseline."""
    users = [message for message in request.messages if isinstance(message, UserMessage)]
    replies = [message for message in request.messages if isinstance(message, AssistantMessage)]
    updates = [message for message in request.messages if isinstance(message, SystemMessage)]
    prompt_tokens = sum(part_tokens(message.parts) for message in users)
    return {
        "System prompt": estimate_tokens(prompt),
        "Baseline": estimate_tokens(request.system) - estimate_tokens(prompt),
        "Tools": tool_tokens(request.tools),
        "Updates in the system role": sum(map(message_tokens, updates)),
        "Prompts, attachments and reminders": prompt_tokens,
        "Replies": sum(map(message_tokens, replies)),
        "Tool results": sum(map(message_tokens, users)) - prompt_tokens,
    }


def tool_tokens(tools: tuple[ToolSpec, ...]) -> int:
    return sum(estimate_tokens(msgspec.json.encode(tool)) for tool in tools)


def message_tokens(message: Message) -> int:
    if isinstance(message, AssistantMessage):
        return part_tokens(message.parts)
    if isinstance(message, UserMessage):
        texts = sum(estimate_tokens(result.text) for result in message.results)
        media = sum(part_tokens(result.media) for result in message.results)
        return texts + media + part_tokens(message.parts)
    return estimate_tokens(message.text)


def part_tokens(parts: Iterable[ReplyPart | Media]) -> int:
    return sum(map(_tokens, parts))


def _tokens(part: ReplyPart | Media) -> int:
    if isinstance(part, Media):
        is_image = part.mime.startswith("image/")
        return _IMAGE_TOKENS if is_image else _IMAGE_TOKENS + len(part.data) // _PDF_BYTES_PER_TOKEN
    return estimate_tokens(part.name + part.arguments if isinstance(part, ToolCall) else part.text)
