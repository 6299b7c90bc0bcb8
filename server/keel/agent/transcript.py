"""A session as Markdown, for the user. Each entry is rendered once."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import assert_never

from keel.agent.call_titles import call_title
from keel.agent.history_words import history_words
from keel.agent.transcript_blocks import (
    YOU,
    Block,
    excerpt,
    item,
    mark,
    prompted,
    quoted,
    said,
    spaced,
    with_plain_ends,
)
from keel.context.rules.file import RULES_KEY
from keel.context.skills.telling import SKILL_KEY
from keel.conversation import entries
from keel.conversation.entries import Entry, Reply, Section, ToolResult
from keel.conversation.follower import Follower
from keel.conversation.markdown import code_block, code_span, plain
from keel.conversation.parts import Text
from keel.conversation.usage import Finish, Spent

_SIGNS = {"done": "✓", "failed": "✗", "refused": "✗", "held": "↻", "cancelled": "✗"}
_REASON_LENGTH, _QUOTE_LENGTH = 160, 60


def turn_prompts(branch: list[Entry]) -> list[entries.Prompt]:
    """Those that began a turn, which are the places to rewind to."""
    return [each for each in branch if isinstance(each, entries.Prompt) and not each.steering]


class Transcript(Follower):
    def __init__(
        self, session: str, output_uri: Callable[[str], str], child_uri: Callable[[str], str] = str
    ) -> None:
        """`output_uri` says where the managed file of a given name can be read, and
        `child_uri` where a sub-agent's session can.
        """
        self._child_uri = child_uri
        self._session, self._output_uri = session, output_uri
        super().__init__()

    def markdown(self, streaming: Reply | None, activity: str | None, unasked: bool = False) -> str:
        """`streaming` is the reply in flight, and `activity` what a running turn is doing."""
        ending = list(said(streaming)) if streaming else []
        ending += [Block(f"_Now:_ {code_span(activity)}")] if activity else []
        ending += [Block(f"---\n\n{self._spent}")] if self._spent.input else []
        heading, *rest = self._blocks
        heading = Block(heading.text + " (commands run unasked)" * unasked)
        return "".join(gap + block.text for gap, block in spaced([heading, *rest, *ending])) + "\n"

    def placed(self) -> Iterator[tuple[int, Block]]:
        """Each finished block with its first line in `markdown`, from 0."""
        line = 0
        for gap, block in spaced(self._blocks):
            yield line + len(gap), block
            line += len(gap) + block.text.count("\n")

    def message_at(self, line: int) -> int | None:
        """The position of the message that is shown on a line, from 0."""
        for first, block in self.placed():
            if first <= line <= first + block.text.count("\n"):
                return block.message
        return None

    def turn_at(self, line: int) -> int | None:
        """The position of the prompt that began the turn in which a line is."""
        above = [b.message for first, b in self.placed() if first <= line and b.text == YOU]
        return above[-1] if above else None

    def _restart(self, branch: list[Entry]) -> None:
        self.last_output: str | None = None
        self._blocks = [Block(f"# Session {self._session}")]
        self._calls: dict[str, tuple[int, str]] = {}
        """Those without a result, each with the index of its block and its title."""
        self._names: dict[int, str] = {}
        """What to call each message, by its position."""
        self._compactions = 0
        self._told: set[str] = set()
        self._spent = Spent()
        self._failed_attempt: tuple[Block, str] | None = None

    def _take(self, entry: Entry) -> None:
        match entry:
            case entries.Prompt():
                self._blocks += prompted(entry)
                self._names[entry.position] = f"your prompt {excerpt(entry.text, _QUOTE_LENGTH)}"
            case Reply():
                self._take_reply(entry)
            case entries.ToolStart():
                index, title = self._calls[entry.call_id]
                self._blocks[index] = item(f"… {title} running")
            case ToolResult():
                index, title = self._calls.pop(entry.call_id)
                self._blocks[index] = self._finished(title, entry)
                self._names[entry.position] = f"the result of {title}"
            case entries.Epoch():
                self._told = set(entry.snapshot)
                labels = ", ".join(code_span(section.label) for section in entry.baseline)
                self._blocks.append(mark(f"Baseline ({entry.reason}): {labels}", *entry.baseline))
            case entries.Update():
                for section in entry.sections:
                    self._take_change(section, is_gone=entry.snapshot[section.key] is None)
            case entries.Reminder():
                section = Section(entry.kind, "Reminder", entry.text)
                self._blocks.append(mark(f"Reminder: {plain(entry.kind)}", section))
            case entries.ReasoningDropped():
                self._blocks.append(item(f"! Earlier reasoning left out: {plain(entry.reason)}"))
            case entries.Prune() | entries.WindowLearned():
                self._blocks.append(mark(plain(history_words(entry))))
            case entries.Compaction():
                self._take_compaction(entry)
            case entries.CompactionFailed():
                self._count(*entry.calls)
                reason = code_span(entry.reason)
                self._blocks.append(item(f"! Not compacted; the history is unchanged: {reason}"))
            case entries.Pin():
                verb, name = "Pinned" if entry.pinned else "Unpinned", self._names[entry.target]
                self._blocks.append(
                    mark(f"{verb} {name} (position {entry.target})", message=entry.target)
                )
            case entries.SpendingAllowed():
                self._blocks.append(mark("You let the session go on past its spending cap"))
            case entries.CompactionDue():
                pass  # Its outcome is shown.
            case entries.Todos():
                for todo in entry.items:
                    box = "x" if todo.status == "completed" else " "
                    self._blocks.append(item(f"[{box}] {plain(todo.content)}"))
            case entries.Failure():
                self._take_failure(entry.message)
            case entries.ChildStarted():
                words = f"Task for {code_span(entry.agent)}: {plain(entry.description)}"
                uri = self._child_uri(entry.session)
                self._blocks.append(Block(f"- {words} [transcript]({uri})", is_item=True, link=uri))
            case entries.ChildEnded():
                for finish in entry.calls:
                    self._spent.add(finish.usage, finish.cost)
            case entries.Rewind() | entries.Undo() | entries.Redo():
                pass  # No branch holds one.
            case _:
                assert_never(entry)

    def _take_reply(self, reply: Reply) -> None:
        self._blocks += said(reply)
        words = " ".join(part.text for part in reply.parts if isinstance(part, Text))
        self._names[reply.position] = f"the reply {excerpt(words, _QUOTE_LENGTH)}"
        for call in reply.calls:
            title = code_span(call_title(call))
            self._calls[call.id] = len(self._blocks), title
            self._blocks.append(item(f"… {title} waiting"))
        if (finish := reply.finish) is None:
            self._blocks.append(item("! Keel stopped before this reply was finished."))
            return
        self._count(finish)
        if finish.stop == "failed":
            reason = f": {code_span(finish.detail)}" if finish.detail else "."
            self._blocks.append(item(f"! This attempt failed{reason}"))
            self._failed_attempt = self._blocks[-1], finish.detail
        elif finish.stop == "cancelled":
            self._blocks.append(item("! Cancelled."))
        elif finish.stop == "length":
            self._blocks.append(item("! The reply reached the model's output limit."))

    def _take_compaction(self, compaction: entries.Compaction) -> None:
        """What was replaced stays in the transcript, above a mark."""
        self._count(*compaction.calls)
        self._compactions += 1
        name, blocks = f"Summary {self._compactions}", self._blocks
        kept = (i for i, each in enumerate(blocks) if (each.message or 0) >= compaction.kept_from)
        # Between steps no call is open, so this moves no index in `_calls`.
        blocks.insert(
            next(kept, len(blocks)), mark(f"{name} replaces the messages above this line")
        )
        told = [Section("summary", name, compaction.summary)]
        told += [Section("carried", "Carried over", compaction.carried)] * bool(compaction.carried)
        blocks += [Block(f"## {name}"), mark(history_words(compaction), *told)]
        blocks += (item(f"Kept as it is: {self._names[at]}") for at in compaction.live)
        blocks.append(Block(quoted(compaction.summary)))

    def _count(self, *calls: Finish) -> None:
        for finish in calls:
            self._spent.add(finish.usage, finish.cost)

    def _take_change(self, section: Section, *, is_gone: bool) -> None:
        kind, arrived, name = "Context", "updated", section.label
        if section.key.startswith(RULES_KEY):
            kind, arrived = "Rules", "injected"
        elif section.key.startswith(SKILL_KEY):
            kind, arrived, name = "Skill", "loaded", section.key.removeprefix(SKILL_KEY)
        verb = "removed" if is_gone else "updated" if section.key in self._told else arrived
        (self._told.discard if is_gone else self._told.add)(section.key)
        self._blocks.append(mark(f"{kind} {verb}: {code_span(name)}", section))

    def _take_failure(self, message: str) -> None:
        if self._failed_attempt:
            block, detail = self._failed_attempt
            if block is self._blocks[-1] and detail in message:
                self._blocks.pop()  # It would be said twice.
        self._blocks.append(Block(f"**Failed.**\n\n{with_plain_ends(code_block(message))}"))

    def _finished(self, title: str, result: ToolResult) -> Block:
        text, link = f"- {_SIGNS[result.status]} {title}", None
        if result.status == "held":
            text += " held: not made, since the model had not seen this file's rules"
        elif result.status != "done":
            text += f" {result.status}: {excerpt(result.text, _REASON_LENGTH)}"
        if result.output:
            self.last_output, link = result.output, self._output_uri(result.output)
            text += f" [whole output]({link})"
        elif len(result.touched) == 1:
            link = Path(result.touched[0]).as_uri()
        if result.diff:
            text += f"\n\n{with_plain_ends(code_block(result.diff, 'diff'))}"
        return Block(text, is_item=True, link=link, message=result.position)
