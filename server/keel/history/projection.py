"""Turns the log into the conversation that one model is sent. It is always a legal one."""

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
from keel.conversation.model_request import AssistantMessage, Message
from keel.conversation.parts import Attachment, Reasoning, ReplyPart, Text, ToolCall
from keel.history.input_messages import InputEntry, to_input_messages
from keel.prompt_files import PromptFile

_prompt = PromptFile("history")


class Projection(LogReducer):
    """Messages up to the last reply are settled, and stay the same objects from step to step."""

    def __init__(self, model: str) -> None:
        self.model = model
        super().__init__()

    def messages(self, native_updates: bool) -> list[Message]:
        return [*self._settled, *self._lowered(native_updates)]

    def _requires_replay(self, entry: Entry) -> bool:
        return isinstance(entry, Epoch | ReasoningDropped | Prune | Compaction)

    def _reset(self, branch: list[Entry]) -> None:
        epoch = find_latest(branch, Epoch)
        self._epoch_start = epoch.position if epoch else -1
        # Signed reasoning is bound to all that came before it, so a rewrite voids it for good.
        self._last_rewrite = max(
            (e.position for e in branch if self._requires_replay(e)), default=-1
        )
        self._settled: list[Message] = []
        self._calls: list[ToolCall] = []
        self._compaction = find_latest(branch, Compaction)
        self._cleared = {at for e in branch if isinstance(e, Prune) for at in e.cleared}
        self._between: list[InputEntry] = [self._compaction] if self._compaction else []
        self._last_lowered: tuple[tuple[int, bool], list[Message]] | None = None

    def _apply(self, entry: Entry) -> None:
        if self._compaction and not self._compaction.keeps(entry):
            return
        match entry:
            case Reply():
                self._settle(entry)
            case ContextUpdate() if (
                entry.position > self._epoch_start
            ):  # A baseline replaces older ones.
                self._between.append(entry)
            case Prompt() | ToolResult() if entry.position in self._cleared:
                self._between.append(_cleared(entry))
            case Prompt() | ToolResult() | Reminder():
                self._between.append(entry)

    def _settle(self, reply: Reply) -> None:
        if parts := self._replayed(reply):
            own = reply.model == self.model
            self._settled += self._lowered(own and reply.native_updates)
            self._settled.append(AssistantMessage(parts))
            self._calls, self._between, self._last_lowered = reply.calls, [], None

    def _lowered(self, native_updates: bool) -> list[Message]:
        state = len(self._between), native_updates
        if self._last_lowered is None or self._last_lowered[0] != state:
            self._last_lowered = (
                state,
                to_input_messages(self._calls, self._between, native_updates),
            )
        return self._last_lowered[1]

    def _replayed(self, reply: Reply) -> tuple[ReplyPart, ...]:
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


def _cleared(entry: Prompt | ToolResult) -> Prompt | ToolResult:
    if isinstance(entry, ToolResult):
        return replace(entry, text=_prompt("cleared", at=entry.position), media=())
    note = _prompt("attachments-cleared", at=entry.position)
    return replace(entry, attachments=(Attachment("", note),))
