"""The pieces of Markdown that a transcript is made of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from textwrap import shorten

from keel.conversation.entries import Prompt, Reply, Section
from keel.conversation.markdown import code_span, plain
from keel.conversation.parts import Attachment, Reasoning, Text

YOU = "## You"
_FENCE = re.compile(r"^( {0,3})(`{3,}|~{3,})(.*)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    is_item: bool = False
    """Neighbouring items form one list, with no blank line between them."""
    link: str | None = None
    """The URI that its first line leads to."""
    sections: tuple[Section, ...] = ()
    """For a mark, what the model was told there."""
    message: int | None = None
    """The position of the prompt, reply or tool result that it shows."""


def prompted(prompt: Prompt) -> Iterator[Block]:
    at = prompt.position
    yield Block(f"{YOU} (steering the running turn)" if prompt.steering else YOU, message=at)
    yield Block(contained(prompt.text), message=at)
    for attached in prompt.attachments:
        label = attached.label if isinstance(attached, Attachment) else attached.name
        yield item(f"Attached: {code_span(label)}", at)
    for name in prompt.skills:
        yield item(f"Skill named: {code_span(name)}", at)
    yield Block(f"## Keel ({plain(prompt.agent)}, {plain(prompt.model)})")


def said(reply: Reply) -> Iterator[Block]:
    for part in reply.parts:
        if isinstance(part, Text) and part.text.strip():
            yield Block(contained(part.text), message=reply.position)
        elif isinstance(part, Reasoning) and part.text.strip():
            yield Block(quoted(part.text), message=reply.position)


def item(text: str, message: int | None = None) -> Block:
    return Block(f"- {text}", is_item=True, message=message)


def mark(text: str, *sections: Section, message: int | None = None) -> Block:
    return Block(f"- ◆ {text}", is_item=True, sections=sections, message=message)


def quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in contained(text).split("\n"))


def excerpt(text: str, length: int) -> str:
    return code_span(shorten(text[: 4 * length], length, placeholder="…"))


def spaced(blocks: list[Block]) -> Iterator[tuple[str, Block]]:
    """Each block with the line ends that go before it."""
    yield "", blocks[0]
    for before, block in pairwise(blocks):
        is_tight = block.is_item and before.is_item and "\n" not in before.text
        yield "\n" if is_tight else "\n\n", block


def contained(text: str) -> str:
    """Markdown as it was written, but with no code block left open to swallow what follows."""
    text, opened, closing = with_plain_ends(text).strip("\n"), "", ""
    for indent, fence, rest in _FENCE.findall(text):
        if not opened and not (fence[0] == "`" and "`" in rest):
            opened, closing = fence, indent + fence
        elif opened and fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{closing}" if opened else text


def with_plain_ends(text: str) -> str:
    """So that an editor counts the same lines as `placed`."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
