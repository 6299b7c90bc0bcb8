"""Renders messages and log entries as plain text."""

from keel.conversation.entries import Entry, Prompt, Reply, ToolResult
from keel.conversation.model_request import AssistantMessage, Message, Role, UserMessage
from keel.conversation.parts import Attachment, Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.text import truncate_middle


def message_text(message: Message) -> tuple[Role, str]:
    """Return the role and exact text. Square brackets stand for the wire format's structure."""
    if isinstance(message, AssistantMessage):
        return "assistant", "\n\n".join(map(_part_text, message.parts))
    if isinstance(message, UserMessage):
        results = [
            "\n".join(
                [f"[result of {result.call_id}]", result.text, *map(_part_text, result.media)]
            )
            for result in message.results
        ]
        return "user", "\n\n".join([*results, *map(_part_text, message.parts)])
    return "system", message.text


def entry_text(entry: Entry, max_call_chars: int = 10**9) -> str:
    """Return an entry's text, without reasoning or media."""
    if isinstance(entry, Prompt):
        attached = [item.text for item in entry.attachments if isinstance(item, Attachment)]
        return "\n\n".join([*attached, entry.text])
    if isinstance(entry, Reply):
        texts = [part.text for part in entry.parts if isinstance(part, Text)]
        calls = (f"{call.name} {call.arguments}" for call in entry.calls)
        return "\n".join([*texts, *(truncate_middle(call, max_call_chars, "…") for call in calls)])
    return entry.text if isinstance(entry, ToolResult) else ""


def entry_media(entry: Entry) -> tuple[Media, ...]:
    if isinstance(entry, Prompt):
        return tuple(item for item in entry.attachments if isinstance(item, Media))
    return entry.media if isinstance(entry, ToolResult) else ()


def _part_text(part: ReplyPart | Media) -> str:
    if isinstance(part, Media):
        return f"[{part.mime}: {part.name}]"
    if isinstance(part, ToolCall):
        return f"[call {part.id}]\n{part.name} {part.arguments}"
    return f"[reasoning]\n{part.text}" if isinstance(part, Reasoning) else part.text
