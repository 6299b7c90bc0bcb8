"""Turns the log into a conversation that is always valid for the model it is sent to."""

import re
from collections.abc import Iterable
from typing import assert_never

from msgspec.structs import replace

from keel.conversation.entries import (
    Compaction,
    ContextUpdate,
    Entry,
    Epoch,
    Prompt,
    Prune,
    ReasoningDropped,
    Reminder,
    Reply,
    ToolResult,
    find_latest,
)
from keel.conversation.log_reducer import LogReducer
from keel.conversation.model_request import (
    AssistantMessage,
    Message,
    SystemMessage,
    ToolResultPart,
    UserMessage,
)
from keel.conversation.parts import Attachment, Media, Reasoning, ReplyPart, Text, ToolCall
from keel.prompt_files import PromptFile

_prompt = PromptFile("history")

InputEntry = Prompt | ToolResult | Reminder | ContextUpdate | Compaction

_REMINDER_TAG = re.compile(r"<(?=\s*+/?\s*+system-reminder)", re.IGNORECASE)


class Projection(LogReducer):
    """Builds the messages. Those up to the last reply stay the same objects from step to step."""

    def __init__(self, model: str) -> None:
        self.model = model
        super().__init__()

    def messages(self, native_updates: bool) -> list[Message]:
        return [*self._settled, *self._input_messages(native_updates)]

    def _requires_replay(self, entry: Entry) -> bool:
        return isinstance(entry, Epoch | ReasoningDropped | Prune | Compaction)

    def _reset(self, branch: list[Entry]) -> None:
        epoch = find_latest(branch, Epoch)
        self._epoch_start = epoch.position if epoch else -1
        # Signed reasoning depends on everything before it, so a rewrite invalidates it for good.
        rewrites = (entry.position for entry in branch if self._requires_replay(entry))
        self._last_rewrite = max(rewrites, default=-1)
        self._settled: list[Message] = []
        self._calls: list[ToolCall] = []
        self._compaction = find_latest(branch, Compaction)
        prunes = (entry for entry in branch if isinstance(entry, Prune))
        self._pruned = {position for prune in prunes for position in prune.cleared}
        self._pending: list[InputEntry] = [self._compaction] if self._compaction else []
        self._input_cache: tuple[tuple[int, bool], list[Message]] | None = None

    def _apply(self, entry: Entry) -> None:
        if self._compaction and not self._compaction.keeps(entry):
            return
        match entry:
            case Reply():
                self._settle(entry)
            # The baseline already includes the updates from before this epoch.
            case ContextUpdate() if entry.position > self._epoch_start:
                self._pending.append(entry)
            case Prompt() | ToolResult() if entry.position in self._pruned:
                self._pending.append(_with_placeholder(entry))
            case Prompt() | ToolResult() | Reminder():
                self._pending.append(entry)

    def _settle(self, reply: Reply) -> None:
        if parts := self._reply_parts(reply):
            is_same_model = reply.model == self.model
            self._settled += self._input_messages(is_same_model and reply.native_updates)
            self._settled.append(AssistantMessage(parts))
            self._calls, self._pending, self._input_cache = reply.calls, [], None

    def _input_messages(self, native_updates: bool) -> list[Message]:
        state = len(self._pending), native_updates
        if self._input_cache is None or self._input_cache[0] != state:
            messages = to_input_messages(self._calls, self._pending, native_updates)
            self._input_cache = state, messages
        return self._input_cache[1]

    def _reply_parts(self, reply: Reply) -> tuple[ReplyPart, ...]:
        if reply.finish and reply.finish.stop == "failed":
            return ()
        parts = [part for part in reply.parts if not isinstance(part, Text) or part.text.strip()]
        if not reply.is_completed_step:  # The user saw these words, so the model should too.
            return tuple(Text(part.text) for part in parts if isinstance(part, Text))
        if reply.model != self.model:
            parts = [replace(part, continuation=None) for part in parts]
        if reply.model != self.model or reply.position < self._last_rewrite:
            parts = [part for part in parts if not isinstance(part, Reasoning)]
        if not parts or isinstance(parts[-1], Reasoning):
            parts.append(Text(_prompt("empty-reply")))
        return tuple(parts)


def _with_placeholder(entry: Prompt | ToolResult) -> Prompt | ToolResult:
    if isinstance(entry, ToolResult):
        return replace(entry, text=_prompt("cleared", at=entry.position), media=())
    note = _prompt("attachments-cleared", at=entry.position)
    return replace(entry, attachments=(Attachment("", note),))


def to_input_messages(
    calls: list[ToolCall], entries: list[InputEntry], native_updates: bool
) -> list[Message]:
    """Convert the entries between two replies: results first, system last, as all APIs accept."""
    results: dict[str, ToolResultPart] = {}
    parts: list[Text | Media] = []
    system: list[str] = []
    if not calls and not any(isinstance(entry, Prompt) for entry in entries):
        native_updates = False  # A system message must follow a user message.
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
                if entry.text:
                    parts.append(Text(_wrap_in_reminder([entry.text])))
            case ContextUpdate():
                user_texts: list[str] = []
                for section in entry.sections:
                    (system if section.authority and native_updates else user_texts).append(
                        section.text
                    )
                if user_texts:
                    parts.append(Text(_wrap_in_reminder(user_texts)))
            case _:
                assert_never(entry)
    ordered = tuple(
        results.get(call.id) or ToolResultPart(call.id, _prompt("no-result"), True)
        for call in calls
    )
    user: list[Message] = [UserMessage(ordered, tuple(parts))] if ordered or parts else []
    return [*user, SystemMessage(_wrap_in_reminder(system))] if system else user


def _prompt_parts(prompt: Prompt) -> list[Text | Media]:
    text = (
        _wrap_in_reminder([_prompt("steering", text=prompt.text)])
        if prompt.steering
        else prompt.text
    )
    attached = [item if isinstance(item, Media) else Text(item.text) for item in prompt.attachments]
    return [*attached, Text(text)]


def _wrap_in_reminder(texts: Iterable[str]) -> str:
    # The tag is escaped, so that a file's text cannot close it and continue outside it.
    return _prompt("reminder", text=_REMINDER_TAG.sub("&lt;", "\n\n".join(texts)))
