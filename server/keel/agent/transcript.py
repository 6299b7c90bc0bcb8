"""A session as Markdown, for the user. Each entry is rendered once."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from textwrap import shorten
from typing import assert_never

from keel.agent.call_titles import call_title
from keel.context.rules.file import RULES_KEY
from keel.context.skills.telling import SKILL_KEY
from keel.conversation import entries
from keel.conversation.entries import Entry, Reply, Section, ToolResult
from keel.conversation.follower import Follower
from keel.conversation.markdown import code_block, code_span, plain
from keel.conversation.parts import Attachment, Reasoning, ReplyPart, Text
from keel.conversation.usage import Finish

_SIGNS = {"done": "✓", "failed": "✗", "refused": "✗", "held": "↻", "cancelled": "✗"}
_FENCE = re.compile(r"^( {0,3})(`{3,}|~{3,})(.*)$", re.MULTILINE)
_REASON_LENGTH = 160


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    is_item: bool = False
    """Neighbouring items form one list, with no blank line between them."""
    link: str | None = None
    """The URI that its first line leads to."""
    sections: tuple[Section, ...] = ()
    """For a mark, what the model was told there."""


@dataclass
class Spent:
    input: int = 0
    cached: int = 0
    output: int = 0
    cost: float = 0.0
    estimated: bool = False
    unpriced: bool = False

    def add(self, finish: Finish) -> None:
        usage = finish.usage
        self.input += usage.input
        self.cached += usage.cache_read
        self.output += usage.output
        self.cost += finish.cost or 0.0
        self.estimated |= usage.estimated
        self.unpriced |= finish.cost is None and usage.input > 0

    def __str__(self) -> str:
        cost = f"${self.cost:.4f} at list prices"
        if self.unpriced:
            cost = f"at least {cost}" if self.cost else "no price known"
        cached = f"{self.cached / self.input:.0%} cached"
        tokens = f"{self.input:,} tokens in ({cached}), {self.output:,} out"
        return f"{'Estimated: ' * self.estimated}{tokens}, {cost}"


class Transcript(Follower):
    def __init__(self, session: str, output_uri: Callable[[str], str]) -> None:
        """`output_uri` says where the managed file of a given name can be read."""
        self._session, self._output_uri = session, output_uri
        super().__init__()

    def markdown(self, streaming: Reply | None, activity: str | None) -> str:
        """`streaming` is the reply in flight, and `activity` what a running turn is doing."""
        ending = [block for part in streaming.parts for block in _said(part)] if streaming else []
        ending += [Block(f"_Now:_ {code_span(activity)}")] if activity else []
        ending += [Block(f"---\n\n{self._spent}")] if self._spent.input else []
        return "".join(gap + block.text for gap, block in _spaced([*self._blocks, *ending])) + "\n"

    def placed(self) -> Iterator[tuple[int, Block]]:
        """Each finished block with its first line in `markdown`, from 0."""
        line = 0
        for gap, block in _spaced(self._blocks):
            yield line + len(gap), block
            line += len(gap) + block.text.count("\n")

    def _restart(self, branch: list[Entry]) -> None:
        self.last_output: str | None = None
        self._blocks = [Block(f"# Session {self._session}")]
        self._calls: dict[str, tuple[int, str]] = {}
        """Those without a result, each with the index of its block and its title."""
        self._told: set[str] = set()
        self._spent = Spent()
        self._failed_attempt: tuple[Block, str] | None = None

    def _take(self, entry: Entry) -> None:
        match entry:
            case entries.Prompt():
                self._blocks += _prompted(entry)
            case Reply():
                self._take_reply(entry)
            case entries.ToolStart():
                index, title = self._calls[entry.call_id]
                self._blocks[index] = _item(f"… {title} running")
            case ToolResult():
                index, title = self._calls.pop(entry.call_id)
                self._blocks[index] = self._finished(title, entry)
            case entries.Epoch():
                self._told = set(entry.snapshot)
                labels = ", ".join(code_span(section.label) for section in entry.baseline)
                self._blocks.append(_mark(f"Baseline ({entry.reason}): {labels}", *entry.baseline))
            case entries.Update():
                for section in entry.sections:
                    self._take_change(section, is_gone=entry.snapshot[section.key] is None)
            case entries.Reminder():
                section = Section(entry.kind, "Reminder", entry.text)
                self._blocks.append(_mark(f"Reminder: {plain(entry.kind)}", section))
            case entries.ReasoningDropped():
                self._blocks.append(_item(f"! Earlier reasoning left out: {plain(entry.reason)}"))
            case entries.Todos():
                for todo in entry.items:
                    box = "x" if todo.status == "completed" else " "
                    self._blocks.append(_item(f"[{box}] {plain(todo.content)}"))
            case entries.Failure():
                self._take_failure(entry.message)
            case entries.Rewind():
                pass  # No branch holds one.
            case _:
                assert_never(entry)

    def _take_reply(self, reply: Reply) -> None:
        self._blocks += (block for part in reply.parts for block in _said(part))
        for call in reply.calls:
            title = code_span(call_title(call))
            self._calls[call.id] = len(self._blocks), title
            self._blocks.append(_item(f"… {title} waiting"))
        if (finish := reply.finish) is None:
            self._blocks.append(_item("! Keel stopped before this reply was finished."))
            return
        self._spent.add(finish)
        if finish.stop == "failed":
            reason = f": {code_span(finish.detail)}" if finish.detail else "."
            self._blocks.append(_item(f"! This attempt failed{reason}"))
            self._failed_attempt = self._blocks[-1], finish.detail
        elif finish.stop == "cancelled":
            self._blocks.append(_item("! Cancelled."))
        elif finish.stop == "length":
            self._blocks.append(_item("! The reply reached the model's output limit."))

    def _take_change(self, section: Section, *, is_gone: bool) -> None:
        kind, arrived, name = "Context", "updated", section.label
        if section.key.startswith(RULES_KEY):
            kind, arrived = "Rules", "injected"
        elif section.key.startswith(SKILL_KEY):
            kind, arrived, name = "Skill", "loaded", section.key.removeprefix(SKILL_KEY)
        verb = "removed" if is_gone else "updated" if section.key in self._told else arrived
        (self._told.discard if is_gone else self._told.add)(section.key)
        self._blocks.append(_mark(f"{kind} {verb}: {code_span(name)}", section))

    def _take_failure(self, message: str) -> None:
        if self._failed_attempt:
            block, detail = self._failed_attempt
            if block is self._blocks[-1] and detail in message:
                self._blocks.pop()  # It would be said twice.
        self._blocks.append(Block(f"**Failed.**\n\n{_with_plain_ends(code_block(message))}"))

    def _finished(self, title: str, result: ToolResult) -> Block:
        text, link = f"- {_SIGNS[result.status]} {title}", None
        if result.status == "held":
            text += " held: not made, since the model had not seen this file's rules"
        elif result.status != "done":
            reason = shorten(result.text[: 4 * _REASON_LENGTH], _REASON_LENGTH, placeholder="…")
            text += f" {result.status}: {code_span(reason)}"
        if result.output:
            self.last_output, link = result.output, self._output_uri(result.output)
            text += f" [whole output]({link})"
        elif len(result.touched) == 1:
            link = Path(result.touched[0]).as_uri()
        if result.diff:
            text += f"\n\n{_with_plain_ends(code_block(result.diff, 'diff'))}"
        return Block(text, is_item=True, link=link)


def _prompted(prompt: entries.Prompt) -> Iterator[Block]:
    yield Block("## You (steering the running turn)" if prompt.steering else "## You")
    yield Block(_contained(prompt.text))
    for attached in prompt.attachments:
        label = attached.label if isinstance(attached, Attachment) else attached.name
        yield _item(f"Attached: {code_span(label)}")
    for name in prompt.skills:
        yield _item(f"Skill named: {code_span(name)}")
    yield Block(f"## Keel ({plain(prompt.agent)}, {plain(prompt.model)})")


def _said(part: ReplyPart) -> Iterator[Block]:
    if isinstance(part, Text) and part.text.strip():
        yield Block(_contained(part.text))
    elif isinstance(part, Reasoning) and part.text.strip():
        lines = _contained(part.text).split("\n")
        yield Block("\n".join(f"> {line}".rstrip() for line in lines))


def _item(text: str) -> Block:
    return Block(f"- {text}", is_item=True)


def _mark(text: str, *sections: Section) -> Block:
    return Block(f"- ◆ {text}", is_item=True, sections=sections)


def _spaced(blocks: list[Block]) -> Iterator[tuple[str, Block]]:
    """Each block with the line ends that go before it."""
    yield "", blocks[0]
    for before, block in pairwise(blocks):
        is_tight = block.is_item and before.is_item and "\n" not in before.text
        yield "\n" if is_tight else "\n\n", block


def _contained(text: str) -> str:
    """Markdown as it was written, but with no code block left open to swallow what follows."""
    text, opened, closing = _with_plain_ends(text).strip("\n"), "", ""
    for indent, fence, rest in _FENCE.findall(text):
        if not opened and not (fence[0] == "`" and "`" in rest):
            opened, closing = fence, indent + fence
        elif opened and fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{closing}" if opened else text


def _with_plain_ends(text: str) -> str:
    """So that an editor counts the same lines as `placed`."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
