"""Turns all that was logged between two replies into a user message, and perhaps a system one."""

import re
from collections.abc import Iterable
from typing import assert_never

from keel.conversation.entries import Compaction, ContextUpdate, Prompt, Reminder, ToolResult
from keel.conversation.model_request import Message, SystemMessage, ToolResultPart, UserMessage
from keel.conversation.parts import Media, Text, ToolCall
from keel.prompt_files import PromptFile

_prompt = PromptFile("history")

InputEntry = Prompt | ToolResult | Reminder | ContextUpdate | Compaction

_REMINDER_TAG = re.compile(r"<(?=\s*+/?\s*+system-reminder)", re.IGNORECASE)


def to_input_messages(
    calls: list[ToolCall], entries: list[InputEntry], native_updates: bool
) -> list[Message]:
    """Results come first and the system message last, the one order that every API takes."""
    results: dict[str, ToolResultPart] = {}
    parts: list[Text | Media] = []
    system: list[str] = []
    native_updates &= bool(calls) or any(isinstance(entry, Prompt) for entry in entries)
    for entry in entries:
        match entry:
            case ToolResult():
                failed = entry.status != "done"
                results[entry.call_id] = ToolResultPart(
                    entry.call_id, entry.text, failed, entry.media
                )
            case Prompt():
                parts += _prompt_parts(entry)
            case Compaction():
                text = _prompt("checkpoint", summary=entry.summary, carried=entry.carried)
                parts.append(Text(_REMINDER_TAG.sub("&lt;", text).rstrip()))
            case Reminder():
                parts += [Text(_tagged([entry.text]))] * bool(entry.text)
            case ContextUpdate():
                system += [s.text for s in entry.sections if s.authority and native_updates]
                if rest := [s.text for s in entry.sections if not (s.authority and native_updates)]:
                    parts.append(Text(_tagged(rest)))
            case _:
                assert_never(entry)
    ordered = tuple(
        results.get(c.id) or ToolResultPart(c.id, _prompt("no-result"), True) for c in calls
    )
    user: list[Message] = [UserMessage(ordered, tuple(parts))] if ordered or parts else []
    return [*user, SystemMessage(_tagged(system))] if system else user


def _prompt_parts(prompt: Prompt) -> list[Text | Media]:
    text = _tagged([_prompt("steering", text=prompt.text)]) if prompt.steering else prompt.text
    attached = [each if isinstance(each, Media) else Text(each.text) for each in prompt.attachments]
    return [*attached, Text(text)]


def _tagged(texts: Iterable[str]) -> str:
    # A file's text must not be able to close the tag and speak outside it.
    return _prompt("reminder", text=_REMINDER_TAG.sub("&lt;", "\n\n".join(texts)))
