"""A request's messages as plain text."""

from keel.conversation.parts import Media, Reasoning, ReplyPart, ToolCall
from keel.conversation.request import AssistantMessage, Message, Role, UserMessage


def readable(message: Message) -> tuple[Role, str]:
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


def _part(part: ReplyPart | Media) -> str:
    if isinstance(part, Media):
        return f"[{part.mime}: {part.name}]"
    if isinstance(part, ToolCall):
        return f"[call {part.id}]\n{part.name} {part.arguments}"
    return f"[reasoning]\n{part.text}" if isinstance(part, Reasoning) else part.text
