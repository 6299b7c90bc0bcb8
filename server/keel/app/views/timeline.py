"""Turns a session's log into the items that the chat and the Markdown transcript both show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, assert_never

from keel.app.events import describe_history_entry
from keel.context.rules.file import RULES_KEY
from keel.context.skills.sources import SKILL_KEY
from keel.conversation import entries
from keel.conversation.entries import ContextSection, Entry, Prompt, Reply, ToolResult
from keel.conversation.escaping import escape_line
from keel.conversation.log_reducer import LogReducer
from keel.conversation.parts import Attachment, Reasoning, Text, ToolCall
from keel.conversation.text import truncate
from keel.conversation.usage import Finish, UsageTotal
from keel.tools.registry import describe_call
from keel.workspace.folders import display_path

TimelineKind = Literal[
    "prompt", "text", "reasoning", "call", "mark", "task", "todo", "summary", "warning", "failure"
]
_REASON_LENGTH, _QUOTE_LENGTH = 160, 60
_MAX_CHANGED_NAMES = 10
_UNFINISHED = "This reply is unfinished: Keel was stopped, or still writes it in another window."
_UNSEEN_RULES = "not made, since the model had not seen this file's rules"


@dataclass(frozen=True, slots=True, eq=False)
class TimelineItem:
    """An item that changes is replaced by a new object, so renderings can be cached by identity."""

    kind: TimelineKind
    text: str
    labels: tuple[str, ...] = ()
    """The names of what the item is about, or the reason why it failed."""
    status: str = ""
    message: int | None = None
    """The position of the prompt, reply or tool result that it shows."""
    entry: Prompt | ToolResult | entries.ChildStarted | None = None
    call: ToolCall | None = None
    sections: tuple[ContextSection, ...] = ()
    """For a mark, the context that the model was sent at that point."""
    pinned: bool = False


def turn_prompts(branch: list[Entry]) -> list[Prompt]:
    """Return the prompts that began a turn, which are the points that undo can go back to."""
    return [entry for entry in branch if isinstance(entry, Prompt) and not entry.steering]


def changed_names(paths: Sequence[str | Path], folder: Path) -> tuple[str, ...]:
    """Name the files that a command changed, for its row. A long list ends with a count."""
    shown = sorted(map(str, paths))[:_MAX_CHANGED_NAMES]
    names = tuple(escape_line(display_path(Path(path), folder)) for path in shown)
    return (*names, f"and {more:,} more") if (more := len(paths) - len(shown)) else names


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
        """The index in `items` of each tool call that has no result yet, by call id."""
        self._names: dict[int, tuple[str, str]] = {}
        """A name for each message, and its text, by the message's position."""
        self._compactions = 0
        self._source_keys: set[str] = set()
        self._failed_attempt: TimelineItem | None = None

    def _apply(self, entry: Entry) -> None:
        add = self.items.append
        match entry:
            case Prompt():
                add(_prompt_item(entry))
                self._names[entry.position] = "your prompt", entry.text
            case Reply():
                self._add_reply(entry)
            case entries.ToolStart():
                index = self._open_calls[entry.call_id]
                self.items[index] = replace(self.items[index], status="running")
            case ToolResult():
                self._add_result(entry)
            case entries.Epoch():
                self._source_keys = set(entry.snapshot)
                labels = tuple(section.label for section in entry.baseline)
                text = f"Baseline ({entry.reason})"
                add(TimelineItem("mark", text, labels, sections=entry.baseline))
            case entries.ContextUpdate():
                for section in entry.sections:
                    self._add_update(section, is_removed=entry.snapshot[section.key] is None)
            case entries.Reminder():
                sections = (ContextSection(entry.kind, "Reminder", entry.text),)
                add(TimelineItem("mark", f"Reminder: {entry.kind}", sections=sections))
            case entries.ReasoningDropped():
                add(TimelineItem("warning", "Earlier reasoning left out", (entry.reason,)))
            case entries.Prune() | entries.ContextWindowLearned():
                add(TimelineItem("mark", describe_history_entry(entry)))
            case entries.Compaction():
                self._add_compaction(entry)
            case entries.CompactionFailed():
                self._add_usage(*entry.calls)
                text = "Not compacted; the history is unchanged"
                add(TimelineItem("warning", text, (entry.reason,)))
            case entries.Pin():
                self._add_pin(entry)
            case entries.SpendingAllowed():
                add(TimelineItem("mark", "You let the session go on past its spending cap"))
            case entries.Todos():
                self.todos = entry.items
                self.items += (
                    TimelineItem("todo", todo.content, status=todo.status) for todo in entry.items
                )
            case entries.Failure():
                self._add_failure(entry.message)
            case entries.ChildStarted():
                text = f"Task for {entry.agent}: {entry.description}"
                add(TimelineItem("task", text, entry=entry))
            case entries.ChildEnded():
                self._add_usage(*entry.calls)
            case entries.CompactionDue():
                pass  # Its outcome is shown.
            case entries.Rewind() | entries.Undo() | entries.Redo():
                pass  # These never appear in a branch.
            case _:
                assert_never(entry)

    def _add_reply(self, reply: Reply) -> None:
        add = self.items.append
        self.items += reply_items(reply)
        text = " ".join(part.text for part in reply.parts if isinstance(part, Text))
        self._names[reply.position] = "the reply", text
        for call in reply.calls:
            self._open_calls[call.id] = len(self.items)
            add(TimelineItem("call", describe_call(call).title, status="waiting", call=call))
        if (finish := reply.finish) is None:
            add(TimelineItem("warning", _UNFINISHED))
            return
        self._add_usage(finish)
        if finish.stop == "failed":
            reason = (finish.detail,) if finish.detail else ()
            self._failed_attempt = TimelineItem("warning", "This attempt failed", reason)
            add(self._failed_attempt)
        elif finish.stop == "cancelled":
            add(TimelineItem("warning", "Cancelled."))
        elif finish.stop == "length":
            add(TimelineItem("warning", "The reply reached the model's output limit."))

    def _add_result(self, result: ToolResult) -> None:
        index, status = self._open_calls.pop(result.call_id), result.status
        call_item = self.items[index]
        reason = _UNSEEN_RULES if status == "held" else result.text
        labels = () if status == "done" else (truncate(reason, _REASON_LENGTH),)
        if status == "done" and result.exit_code:
            status, labels = "failed", (f"exit code {result.exit_code}",)
        self.items[index] = replace(
            call_item, labels=labels, status=status, message=result.position, entry=result
        )
        self._names[result.position] = "the result of", call_item.text
        self.last_output = result.output or self.last_output

    def _add_pin(self, pin: entries.Pin) -> None:
        for index, item in enumerate(self.items):
            if item.message == pin.target:
                self.items[index] = replace(item, pinned=pin.pinned)
        name, quote = self._describe_message(pin.target)
        text = f"{'Pinned' if pin.pinned else 'Unpinned'} {name} at position {pin.target}"
        self.items.append(
            TimelineItem("mark", text, (quote,), message=pin.target, pinned=pin.pinned)
        )

    def _add_compaction(self, compaction: entries.Compaction) -> None:
        """Add the summary. The messages that it replaces stay visible, above a mark."""
        self._add_usage(*compaction.calls)
        self._compactions += 1
        name, items = f"Summary {self._compactions}", self.items
        kept = (i for i, item in enumerate(items) if (item.message or 0) >= compaction.kept_from)
        # Between steps no call is open, so this moves no index in `_open_calls`.
        divider = TimelineItem("mark", f"{name} replaces the messages above this line")
        items.insert(next(kept, len(items)), divider)
        sections = [ContextSection("summary", name, compaction.summary)]
        if compaction.carried:
            sections.append(ContextSection("carried", "Carried over", compaction.carried))
        items.append(TimelineItem("summary", compaction.summary, (name,)))
        items.append(
            TimelineItem("mark", describe_history_entry(compaction), sections=tuple(sections))
        )
        for what, quote in map(self._describe_message, compaction.live):
            items.append(TimelineItem("mark", f"Kept as it is: {what}", (quote,)))

    def _add_update(self, section: ContextSection, *, is_removed: bool) -> None:
        kind, first_verb, name = "Context", "updated", section.label
        if section.key.startswith(RULES_KEY):
            kind, first_verb = "Rules", "injected"
        elif section.key.startswith(SKILL_KEY):
            kind, first_verb, name = "Skill", "loaded", section.key.removeprefix(SKILL_KEY)
        if is_removed:
            verb = "removed"
            self._source_keys.discard(section.key)
        else:
            verb = "updated" if section.key in self._source_keys else first_verb
            self._source_keys.add(section.key)
        self.items.append(TimelineItem("mark", f"{kind} {verb}", (name,), sections=(section,)))

    def _add_failure(self, message: str) -> None:
        last = self._failed_attempt
        if last and last is self.items[-1] and all(label in message for label in last.labels):
            self.items.pop()  # The failure repeats this warning.
        self.items.append(TimelineItem("failure", message))

    def _describe_message(self, position: int) -> tuple[str, str]:
        name, text = self._names[position]
        return name, truncate(text, _QUOTE_LENGTH)

    def _add_usage(self, *calls: Finish) -> None:
        for finish in calls:
            self.spent.add(finish.usage, finish.cost)


def _prompt_item(prompt: Prompt) -> TimelineItem:
    labels = (
        item.label if isinstance(item, Attachment) else item.name for item in prompt.attachments
    )
    text, status = prompt.command or prompt.text, "steering" if prompt.steering else ""
    return TimelineItem("prompt", text, tuple(labels), status, prompt.position, prompt)
