"""Renders a session as Markdown for the user. Each timeline item is rendered only once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

from keel.app.views.timeline import Timeline, TimelineItem, changed_names, reply_items
from keel.conversation.entries import ChildStarted, ContextSection, Entry, Prompt, Reply, ToolResult
from keel.conversation.markdown import (
    block_quote,
    close_open_fences,
    code_block,
    code_span,
    escape_inline,
)
from keel.conversation.text import normalize_line_breaks

_STATUS_ICONS = {"waiting": "…", "running": "…", "done": "✓", "held": "↻"}


@dataclass(frozen=True, slots=True)
class TranscriptBlock:
    text: str
    is_item: bool = False
    """Consecutive list items form one list, with no blank line between them."""
    link: str | None = None
    """The URI that the block's first line links to."""
    sections: tuple[ContextSection, ...] = ()
    message: int | None = None
    starts_turn: bool = False


class Transcript:
    def __init__(
        self,
        session: str,
        folder: Path,
        output_uri: Callable[[str], str],
        child_uri: Callable[[str], str] = str,
    ) -> None:
        """The functions give the URI of a saved output, and of a sub-agent's transcript."""
        self._session, self._output_uri, self._child_uri = session, output_uri, child_uri
        self.folder = folder
        """File names are shown relative to this."""
        self.timeline = Timeline()
        self._rendered: dict[TimelineItem, list[TranscriptBlock]] = {}

    def follow(self, branch: list[Entry]) -> Self:
        self.timeline.update(branch)
        return self

    def markdown(
        self, streaming: Reply | None, activity: str | None, auto_approve: bool = False
    ) -> str:
        """`streaming` is the reply in flight, and `activity` what a running turn is doing."""
        blocks = self._blocks(auto_approve)
        if streaming:
            blocks += chain.from_iterable(map(self._render, reply_items(streaming)))
        if activity:
            blocks.append(TranscriptBlock(f"_Now:_ {code_span(activity)}"))
        if self.timeline.spent.input:
            blocks.append(TranscriptBlock(f"---\n\n{self.timeline.spent}"))
        return "".join(gap + block.text for gap, block in _with_separators(blocks)) + "\n"

    def blocks_with_lines(self) -> Iterator[tuple[int, TranscriptBlock]]:
        """Yield each finished block with its first line in `markdown`, counted from 0."""
        line = 0
        for gap, block in _with_separators(self._blocks()):
            yield line + len(gap), block
            line += len(gap) + block.text.count("\n")

    def message_at(self, line: int) -> int | None:
        """Return the position of the message that is shown on a line, counted from 0."""
        for first, block in self.blocks_with_lines():
            if first <= line <= first + block.text.count("\n"):
                return block.message
        return None

    def turn_at(self, line: int) -> int | None:
        """Return the position of the prompt that began the turn shown on a line."""
        above = [
            block.message
            for first, block in self.blocks_with_lines()
            if first <= line and block.starts_turn
        ]
        return above[-1] if above else None

    def link_of(self, item: TimelineItem) -> str | None:
        match item.entry:
            case ToolResult(output=str(output)):
                return self._output_uri(output)
            case ToolResult(touched=[only]):
                return Path(only).as_uri()
            case ChildStarted(session=child):
                return self._child_uri(child)
        return None

    def _blocks(self, auto_approve: bool = False) -> list[TranscriptBlock]:
        cached = self._rendered
        self._rendered = {
            item: cached.get(item) or self._render(item) for item in self.timeline.items
        }
        note = " (auto-approving commands)" if auto_approve else ""
        heading = TranscriptBlock(f"# Session {self._session}{note}")
        return [heading, *chain.from_iterable(self._rendered.values())]

    def _render(self, item: TimelineItem) -> list[TranscriptBlock]:
        text, position, link = item.text, item.message, self.link_of(item)
        labels = f": {', '.join(map(code_span, item.labels))}" if item.labels else ""
        match item.kind:
            case "prompt":
                assert isinstance(item.entry, Prompt)
                return list(_prompt_blocks(item.entry, item.labels))
            case "text":
                return [TranscriptBlock(close_open_fences(text), message=position)]
            case "reasoning":
                return [TranscriptBlock(block_quote(text), message=position)]
            case "summary":
                return [TranscriptBlock(f"## {item.labels[0]}"), TranscriptBlock(block_quote(text))]
            case "failure":
                return [
                    TranscriptBlock(f"**Failed.**\n\n{normalize_line_breaks(code_block(text))}")
                ]
            case "call":
                line = _render_call(item, labels, link, self.folder)
            case "mark":
                line = f"◆ {escape_inline(text)}{labels}"
            case "warning":
                line = f"! {escape_inline(text)}{labels}"
            case "task":
                line = f"{escape_inline(text)} [transcript]({link})"
            case "todo":
                line = f"[{'x' if item.status == 'completed' else ' '}] {escape_inline(text)}"
        return [TranscriptBlock(f"- {line}", True, link, item.sections, position)]


def _prompt_blocks(prompt: Prompt, labels: tuple[str, ...]) -> Iterator[TranscriptBlock]:
    position = prompt.position
    heading = "## You (steering the running turn)" if prompt.steering else "## You"
    yield TranscriptBlock(heading, message=position, starts_turn=not prompt.steering)
    yield TranscriptBlock(close_open_fences(prompt.text), message=position)
    for what, names in (("Attached", labels), ("Skill named", prompt.skills)):
        yield from (
            TranscriptBlock(f"- {what}: {code_span(name)}", True, message=position)
            for name in names
        )
    yield TranscriptBlock(f"## Keel ({escape_inline(prompt.agent)}, {escape_inline(prompt.model)})")


def _render_call(item: TimelineItem, reason: str, link: str | None, folder: Path) -> str:
    status, result = item.status, item.entry
    line = f"{_STATUS_ICONS.get(status, '✗')} {code_span(item.text)}"
    if status != "done":
        line += f" {status}{reason}"
    if isinstance(result, ToolResult) and result.sandbox == "outside":
        line += " (outside the sandbox)"
    if isinstance(result, ToolResult) and result.changed:
        line += f" changed {', '.join(map(code_span, changed_names(result.changed, folder)))}"
    if isinstance(result, ToolResult) and result.output:
        line += f" [whole output]({link})"
    if isinstance(result, ToolResult) and result.diff:
        line += f"\n\n{normalize_line_breaks(code_block(result.diff, 'diff'))}"
    return line


def _with_separators(blocks: list[TranscriptBlock]) -> Iterator[tuple[str, TranscriptBlock]]:
    """Yield each block with the newlines that go before it."""
    yield "", blocks[0]
    for before, block in pairwise(blocks):
        is_tight = block.is_item and before.is_item and "\n" not in before.text
        yield "\n" if is_tight else "\n\n", block
