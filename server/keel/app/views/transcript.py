"""A session as Markdown, for the user. Each moment is rendered once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

from keel.app.views.timeline import Timeline, TimelineItem, reply_items
from keel.conversation.entries import ChildStarted, ContextSection, Entry, Prompt, Reply, ToolResult
from keel.conversation.markdown import (
    block_quote,
    close_open_fences,
    code_block,
    code_span,
    escape_inline,
    normalize_line_breaks,
)

_YOU = "## You"
_SIGNS = {"waiting": "…", "running": "…", "done": "✓", "held": "↻"}


@dataclass(frozen=True, slots=True)
class TranscriptBlock:
    text: str
    is_item: bool = False
    """Neighbouring items form one list, with no blank line between them."""
    link: str | None = None
    """The URI that its first line leads to."""
    sections: tuple[ContextSection, ...] = ()
    message: int | None = None


class Transcript:
    def __init__(
        self, session: str, output_uri: Callable[[str], str], child_uri: Callable[[str], str] = str
    ) -> None:
        """`output_uri` says where the managed file of a given name can be read, and
        `child_uri` where a sub-agent's session can.
        """
        self._session, self._output_uri, self._child_uri = session, output_uri, child_uri
        self.timeline = Timeline()
        self._rendered: dict[TimelineItem, list[TranscriptBlock]] = {}

    def follow(self, branch: list[Entry]) -> Self:
        self.timeline.update(branch)
        return self

    def markdown(self, streaming: Reply | None, activity: str | None, unasked: bool = False) -> str:
        """`streaming` is the reply in flight, and `activity` what a running turn is doing."""
        blocks = self._blocks(unasked)
        blocks += chain.from_iterable(
            map(self._render, reply_items(streaming) if streaming else ())
        )
        blocks += [TranscriptBlock(f"_Now:_ {code_span(activity)}")] if activity else []
        blocks += (
            [TranscriptBlock(f"---\n\n{spent}")] if (spent := self.timeline.spent).input else []
        )
        return "".join(gap + block.text for gap, block in _spaced(blocks)) + "\n"

    def blocks_with_lines(self) -> Iterator[tuple[int, TranscriptBlock]]:
        """Each finished block with its first line in `markdown`, from 0."""
        line = 0
        for gap, block in _spaced(self._blocks()):
            yield line + len(gap), block
            line += len(gap) + block.text.count("\n")

    def message_at(self, line: int) -> int | None:
        """The position of the message that is shown on a line, from 0."""
        for first, block in self.blocks_with_lines():
            if first <= line <= first + block.text.count("\n"):
                return block.message
        return None

    def turn_at(self, line: int) -> int | None:
        """The position of the prompt that began the turn in which a line is."""
        above = [
            b.message for first, b in self.blocks_with_lines() if first <= line and b.text == _YOU
        ]
        return above[-1] if above else None

    def link_of(self, moment: TimelineItem) -> str | None:
        match moment.entry:
            case ToolResult(output=str(output)):
                return self._output_uri(output)
            case ToolResult(touched=[only]):
                return Path(only).as_uri()
            case ChildStarted(session=child):
                return self._child_uri(child)
        return None

    def _blocks(self, unasked: bool = False) -> list[TranscriptBlock]:
        known = self._rendered
        self._rendered = {m: known.get(m) or self._render(m) for m in self.timeline.items}
        heading = TranscriptBlock(
            f"# Session {self._session}" + " (commands run unasked)" * unasked
        )
        return [heading, *chain.from_iterable(self._rendered.values())]

    def _render(self, moment: TimelineItem) -> list[TranscriptBlock]:
        text, at, link = moment.text, moment.message, self.link_of(moment)
        labels = f": {', '.join(map(code_span, moment.labels))}" if moment.labels else ""
        match moment.kind:
            case "prompt":
                assert isinstance(moment.entry, Prompt)
                return list(_prompted(moment.entry, moment.labels))
            case "text":
                return [TranscriptBlock(close_open_fences(text), message=at)]
            case "reasoning":
                return [TranscriptBlock(block_quote(text), message=at)]
            case "summary":
                return [
                    TranscriptBlock(f"## {moment.labels[0]}"),
                    TranscriptBlock(block_quote(text)),
                ]
            case "failure":
                return [
                    TranscriptBlock(f"**Failed.**\n\n{normalize_line_breaks(code_block(text))}")
                ]
            case "call":
                line = _called(moment, labels, link)
            case "mark":
                line = f"◆ {escape_inline(text)}{labels}"
            case "warning":
                line = f"! {escape_inline(text)}{labels}"
            case "task":
                line = f"{escape_inline(text)} [transcript]({link})"
            case "todo":
                line = f"[{'x' if moment.status == 'completed' else ' '}] {escape_inline(text)}"
        return [TranscriptBlock(f"- {line}", True, link, moment.sections, at)]


def _prompted(prompt: Prompt, labels: tuple[str, ...]) -> Iterator[TranscriptBlock]:
    at = prompt.position
    yield TranscriptBlock(
        f"{_YOU} (steering the running turn)" if prompt.steering else _YOU, message=at
    )
    yield TranscriptBlock(close_open_fences(prompt.text), message=at)
    for what, names in (("Attached", labels), ("Skill named", prompt.skills)):
        yield from (
            TranscriptBlock(f"- {what}: {code_span(name)}", True, message=at) for name in names
        )
    yield TranscriptBlock(f"## Keel ({escape_inline(prompt.agent)}, {escape_inline(prompt.model)})")


def _called(moment: TimelineItem, reason: str, link: str | None) -> str:
    status, result = moment.status, moment.entry
    line = f"{_SIGNS.get(status, '✗')} {code_span(moment.text)}"
    line += "" if status == "done" else f" {status}{reason}"
    if isinstance(result, ToolResult):
        line += f" [whole output]({link})" if result.output else ""
        line += (
            f"\n\n{normalize_line_breaks(code_block(result.diff, 'diff'))}" if result.diff else ""
        )
    return line


def _spaced(blocks: list[TranscriptBlock]) -> Iterator[tuple[str, TranscriptBlock]]:
    """Each block with the line ends that go before it."""
    yield "", blocks[0]
    for before, block in pairwise(blocks):
        is_tight = block.is_item and before.is_item and "\n" not in before.text
        yield "\n" if is_tight else "\n\n", block
