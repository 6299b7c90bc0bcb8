"""A session as the user sees it. The chat and the Markdown transcript both show these moments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, assert_never

from keel.app.views.history_labels import describe_history_entry
from keel.context.rules.file import RULES_KEY
from keel.context.skills.sources import SKILL_KEY
from keel.conversation import entries
from keel.conversation.entries import ContextSection, Entry, Prompt, Reply, ToolResult
from keel.conversation.log_reducer import LogReducer
from keel.conversation.parts import Attachment, Reasoning, Text, ToolCall
from keel.conversation.text import truncate
from keel.conversation.usage import Finish, UsageTotal
from keel.tools.registry import describe_call

TimelineKind = Literal[
    "prompt", "text", "reasoning", "call", "mark", "task", "todo", "summary", "warning", "failure"
]
_REASON_LENGTH, _QUOTE_LENGTH = 160, 60
_UNFINISHED = "This reply is unfinished: Keel was stopped, or still writes it in another window."
_HELD = "not made, since the model had not seen this file's rules"


@dataclass(frozen=True, slots=True, eq=False)
class TimelineItem:
    """One that changes is replaced, so what was made of it can be kept by its identity."""

    kind: TimelineKind
    text: str
    labels: tuple[str, ...] = ()
    """What it concerns, or why it went wrong."""
    status: str = ""
    message: int | None = None
    """The position of the prompt, reply or tool result that it shows."""
    entry: Prompt | ToolResult | entries.ChildStarted | None = None
    call: ToolCall | None = None
    sections: tuple[ContextSection, ...] = ()
    """For a mark, what the model was told there."""
    pinned: bool = False


def turn_prompts(branch: list[Entry]) -> list[Prompt]:
    """Those that began a turn, which are the places to rewind to."""
    return [each for each in branch if isinstance(each, Prompt) and not each.steering]


def reply_items(reply: Reply) -> Iterator[TimelineItem]:
    for part in reply.parts:
        if isinstance(part, Text | Reasoning) and part.text.strip():
            kind: TimelineKind = "text" if isinstance(part, Text) else "reasoning"
            yield TimelineItem(kind, part.text, message=reply.position)


class Timeline(LogReducer):
    def _reset(self, branch: list[Entry]) -> None:
        self.items: list[TimelineItem] = []
        self.spent = UsageTotal()
        self.todos: tuple[entries.Todo, ...] = ()
        self.last_output: str | None = None
        self._open_calls: dict[str, int] = {}
        """Those without a result, each with the index of its moment."""
        self._names: dict[int, tuple[str, str]] = {}
        """What to call each message, and its words, by its position."""
        self._compactions = 0
        self._told: set[str] = set()
        self._failed_attempt: TimelineItem | None = None

    def _apply(self, entry: Entry) -> None:
        add = self.items.append
        match entry:
            case Prompt():
                add(_prompted(entry))
                self._names[entry.position] = "your prompt", entry.text
            case Reply():
                self._take_reply(entry)
            case entries.ToolStart():
                index = self._open_calls[entry.call_id]
                self.items[index] = replace(self.items[index], status="running")
            case ToolResult():
                self._take_result(entry)
            case entries.Epoch():
                self._told = set(entry.snapshot)
                labels = tuple(section.label for section in entry.baseline)
                add(
                    TimelineItem(
                        "mark", f"Baseline ({entry.reason})", labels, sections=entry.baseline
                    )
                )
            case entries.ContextUpdate():
                for section in entry.sections:
                    self._take_change(section, is_gone=entry.snapshot[section.key] is None)
            case entries.Reminder():
                told = (ContextSection(entry.kind, "Reminder", entry.text),)
                add(TimelineItem("mark", f"Reminder: {entry.kind}", sections=told))
            case entries.ReasoningDropped():
                add(TimelineItem("warning", "Earlier reasoning left out", (entry.reason,)))
            case entries.Prune() | entries.ContextWindowLearned():
                add(TimelineItem("mark", describe_history_entry(entry)))
            case entries.Compaction():
                self._take_compaction(entry)
            case entries.CompactionFailed():
                self._count(*entry.calls)
                add(
                    TimelineItem(
                        "warning", "Not compacted; the history is unchanged", (entry.reason,)
                    )
                )
            case entries.Pin():
                self._take_pin(entry)
            case entries.SpendingAllowed():
                add(TimelineItem("mark", "You let the session go on past its spending cap"))
            case entries.Todos():
                self.todos = entry.items
                self.items += (
                    TimelineItem("todo", t.content, status=t.status) for t in entry.items
                )
            case entries.Failure():
                self._take_failure(entry.message)
            case entries.ChildStarted():
                add(
                    TimelineItem(
                        "task", f"Task for {entry.agent}: {entry.description}", entry=entry
                    )
                )
            case entries.ChildEnded():
                self._count(*entry.calls)
            case entries.CompactionDue():
                pass  # Its outcome is shown.
            case entries.Rewind() | entries.Undo() | entries.Redo():
                pass  # No branch holds one.
            case _:
                assert_never(entry)

    def _take_reply(self, reply: Reply) -> None:
        add = self.items.append
        self.items += reply_items(reply)
        words = " ".join(part.text for part in reply.parts if isinstance(part, Text))
        self._names[reply.position] = "the reply", words
        for call in reply.calls:
            self._open_calls[call.id] = len(self.items)
            add(TimelineItem("call", describe_call(call).title, status="waiting", call=call))
        if (finish := reply.finish) is None:
            add(TimelineItem("warning", _UNFINISHED))
            return
        self._count(finish)
        if finish.stop == "failed":
            reason = (finish.detail,) if finish.detail else ()
            self._failed_attempt = TimelineItem("warning", "This attempt failed", reason)
            add(self._failed_attempt)
        elif finish.stop == "cancelled":
            add(TimelineItem("warning", "Cancelled."))
        elif finish.stop == "length":
            add(TimelineItem("warning", "The reply reached the model's output limit."))

    def _take_result(self, result: ToolResult) -> None:
        index, status = self._open_calls.pop(result.call_id), result.status
        called = self.items[index]
        reason = _HELD if status == "held" else result.text
        labels = () if status == "done" else (_excerpt(reason, _REASON_LENGTH),)
        if status == "done" and result.exit_code:
            status, labels = "failed", (f"exit code {result.exit_code}",)
        self.items[index] = replace(
            called, labels=labels, status=status, message=result.position, entry=result
        )
        self._names[result.position] = "the result of", called.text
        self.last_output = result.output or self.last_output

    def _take_pin(self, pin: entries.Pin) -> None:
        for at, each in enumerate(self.items):
            if each.message == pin.target:
                self.items[at] = replace(each, pinned=pin.pinned)
        name, quote = self._named(pin.target)
        words = f"{'Pinned' if pin.pinned else 'Unpinned'} {name} at position {pin.target}"
        self.items.append(
            TimelineItem("mark", words, (quote,), message=pin.target, pinned=pin.pinned)
        )

    def _take_compaction(self, compaction: entries.Compaction) -> None:
        """What was replaced stays, above a mark."""
        self._count(*compaction.calls)
        self._compactions += 1
        name, moments = f"Summary {self._compactions}", self.items
        kept = (i for i, each in enumerate(moments) if (each.message or 0) >= compaction.kept_from)
        # Between steps no call is open, so this moves no index in `_open_calls`.
        line = TimelineItem("mark", f"{name} replaces the messages above this line")
        moments.insert(next(kept, len(moments)), line)
        told = [ContextSection("summary", name, compaction.summary)]
        told += [ContextSection("carried", "Carried over", compaction.carried)] * bool(
            compaction.carried
        )
        moments.append(TimelineItem("summary", compaction.summary, (name,)))
        moments.append(
            TimelineItem("mark", describe_history_entry(compaction), sections=tuple(told))
        )
        for what, quote in map(self._named, compaction.live):
            moments.append(TimelineItem("mark", f"Kept as it is: {what}", (quote,)))

    def _take_change(self, section: ContextSection, *, is_gone: bool) -> None:
        kind, arrived, name = "Context", "updated", section.label
        if section.key.startswith(RULES_KEY):
            kind, arrived = "Rules", "injected"
        elif section.key.startswith(SKILL_KEY):
            kind, arrived, name = "Skill", "loaded", section.key.removeprefix(SKILL_KEY)
        verb = "removed" if is_gone else "updated" if section.key in self._told else arrived
        (self._told.discard if is_gone else self._told.add)(section.key)
        self.items.append(TimelineItem("mark", f"{kind} {verb}", (name,), sections=(section,)))

    def _take_failure(self, message: str) -> None:
        last = self._failed_attempt
        if last and last is self.items[-1] and all(each in message for each in last.labels):
            self.items.pop()  # It would be said twice.
        self.items.append(TimelineItem("failure", message))

    def _named(self, position: int) -> tuple[str, str]:
        name, words = self._names[position]
        return name, _excerpt(words, _QUOTE_LENGTH)

    def _count(self, *calls: Finish) -> None:
        for finish in calls:
            self.spent.add(finish.usage, finish.cost)


def _prompted(prompt: Prompt) -> TimelineItem:
    labels = (
        each.label if isinstance(each, Attachment) else each.name for each in prompt.attachments
    )
    text, status = prompt.command or prompt.text, "steering" * prompt.steering
    return TimelineItem("prompt", text, tuple(labels), status, prompt.position, prompt)


def _excerpt(text: str, length: int) -> str:
    return truncate(text, length)
