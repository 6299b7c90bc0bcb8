"""Messages and entries as plain text."""

from keel.conversation.entries import Entry, Prompt, Reply, ToolResult
from keel.conversation.model_request import AssistantMessage, Message, Role, UserMessage
from keel.conversation.parts import Attachment, Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.text import truncate_middle


def message_text(message: Message) -> tuple[Role, str]:
    """The text is exact. What is in square brackets stands for the wire's own structure."""
    if isinstance(message, AssistantMessage):
        return "assistant", "\n\n".join(map(_part, message.parts))
    if isinstance(message, UserMessage):
        results = [
            "\n".join([f"[result of {each.call_id}]", each.text, *map(_part, each.media)])
            for each in message.results
        ]
        return "user", "\n\n".join([*results, *map(_part, message.parts)])
    return "system", message.text


def entry_text(entry: Entry, longest_call: int = 10**9) -> str:
    """What was said in an entry, without reasoning or media."""
    if isinstance(entry, Prompt):
        attached = [each.text for each in entry.attachments if isinstance(each, Attachment)]
        return "\n\n".join([*attached, entry.text])
    if isinstance(entry, Reply):
        calls = [truncate_middle(f"{c.name} {c.arguments}", longest_call, "…") for c in entry.calls]
        return "\n".join([*(part.text for part in entry.parts if isinstance(part, Text)), *calls])
    return entry.text if isinstance(entry, ToolResult) else ""


def entry_media(entry: Entry) -> tuple[Media, ...]:
    if isinstance(entry, Prompt):
        return tuple(each for each in entry.attachments if isinstance(each, Media))
    return entry.media if isinstance(entry, ToolResult) else ()


def _part(part: ReplyPart | Media) -> str:
    if isinstance(part, Media):
        return f"[{part.mime}: {part.name}]"
    if isinstance(part, ToolCall):
        return f"[call {part.id}]\n{part.name} {part.arguments}"
    return f"[reasoning]\n{part.text}" if isinstance(part, Reasoning) else part.text
