"""A session as Markdown, for the user. Each moment is rendered once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

from keel.agent.views.timeline import Moment, Timeline, said
from keel.conversation.entries import ChildStarted, Entry, Prompt, Reply, Section, ToolResult
from keel.conversation.markdown import (
    code_block,
    code_span,
    contained,
    plain,
    quoted,
    with_plain_ends,
)

_YOU = "## You"
_SIGNS = {"waiting": "…", "running": "…", "done": "✓", "held": "↻"}


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    is_item: bool = False
    """Neighbouring items form one list, with no blank line between them."""
    link: str | None = None
    """The URI that its first line leads to."""
    sections: tuple[Section, ...] = ()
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
        self._rendered: dict[Moment, list[Block]] = {}

    def follow(self, branch: list[Entry]) -> Self:
        self.timeline.follow(branch)
        return self

    def markdown(self, streaming: Reply | None, activity: str | None, unasked: bool = False) -> str:
        """`streaming` is the reply in flight, and `activity` what a running turn is doing."""
        blocks = self._blocks(unasked)
        blocks += chain.from_iterable(map(self._render, said(streaming) if streaming else ()))
        blocks += [Block(f"_Now:_ {code_span(activity)}")] if activity else []
        blocks += [Block(f"---\n\n{spent}")] if (spent := self.timeline.spent).input else []
        return "".join(gap + block.text for gap, block in _spaced(blocks)) + "\n"

    def placed(self) -> Iterator[tuple[int, Block]]:
        """Each finished block with its first line in `markdown`, from 0."""
        line = 0
        for gap, block in _spaced(self._blocks()):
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
        above = [b.message for first, b in self.placed() if first <= line and b.text == _YOU]
        return above[-1] if above else None

    def link_of(self, moment: Moment) -> str | None:
        match moment.entry:
            case ToolResult(output=str(output)):
                return self._output_uri(output)
            case ToolResult(touched=[only]):
                return Path(only).as_uri()
            case ChildStarted(session=child):
                return self._child_uri(child)
        return None

    def _blocks(self, unasked: bool = False) -> list[Block]:
        known = self._rendered
        self._rendered = {m: known.get(m) or self._render(m) for m in self.timeline.moments}
        heading = Block(f"# Session {self._session}" + " (commands run unasked)" * unasked)
        return [heading, *chain.from_iterable(self._rendered.values())]

    def _render(self, moment: Moment) -> list[Block]:
        text, at, link = moment.text, moment.message, self.link_of(moment)
        labels = f": {', '.join(map(code_span, moment.labels))}" if moment.labels else ""
        match moment.kind:
            case "prompt":
                assert isinstance(moment.entry, Prompt)
                return list(_prompted(moment.entry, moment.labels))
            case "text":
                return [Block(contained(text), message=at)]
            case "reasoning":
                return [Block(quoted(text), message=at)]
            case "summary":
                return [Block(f"## {moment.labels[0]}"), Block(quoted(text))]
            case "failure":
                return [Block(f"**Failed.**\n\n{with_plain_ends(code_block(text))}")]
            case "call":
                line = _called(moment, labels, link)
            case "mark":
                line = f"◆ {plain(text)}{labels}"
            case "warning":
                line = f"! {plain(text)}{labels}"
            case "task":
                line = f"{plain(text)} [transcript]({link})"
            case "todo":
                line = f"[{'x' if moment.status == 'completed' else ' '}] {plain(text)}"
        return [Block(f"- {line}", True, link, moment.sections, at)]


def _prompted(prompt: Prompt, labels: tuple[str, ...]) -> Iterator[Block]:
    at = prompt.position
    yield Block(f"{_YOU} (steering the running turn)" if prompt.steering else _YOU, message=at)
    yield Block(contained(prompt.text), message=at)
    for what, names in (("Attached", labels), ("Skill named", prompt.skills)):
        yield from (Block(f"- {what}: {code_span(name)}", True, message=at) for name in names)
    yield Block(f"## Keel ({plain(prompt.agent)}, {plain(prompt.model)})")


def _called(moment: Moment, reason: str, link: str | None) -> str:
    status, result = moment.status, moment.entry
    line = f"{_SIGNS.get(status, '✗')} {code_span(moment.text)}"
    line += "" if status == "done" else f" {status}{reason}"
    if isinstance(result, ToolResult):
        line += f" [whole output]({link})" if result.output else ""
        line += f"\n\n{with_plain_ends(code_block(result.diff, 'diff'))}" if result.diff else ""
    return line


def _spaced(blocks: list[Block]) -> Iterator[tuple[str, Block]]:
    """Each block with the line ends that go before it."""
    yield "", blocks[0]
    for before, block in pairwise(blocks):
        is_tight = block.is_item and before.is_item and "\n" not in before.text
        yield "\n" if is_tight else "\n\n", block
