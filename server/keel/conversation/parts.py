"""The pieces that prompts, replies and tool results are made of.

These types are stored as JSON, so their tags and field names must not change.
"""

import json
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from keel.conversation.text import sanitize_value

# What a provider needs back in order to go on from a part: a signature, encrypted reasoning.
# Only the adapter that wrote it can read it, and only the model that made it is given it.
Continuation = dict[str, Any]


class Part(Struct, frozen=True, omit_defaults=True):
    pass


class Text(Part, frozen=True, tag="text"):
    text: str
    continuation: Continuation | None = None


class Reasoning(Part, frozen=True, tag="reasoning"):
    text: str
    continuation: Continuation | None = None


class ToolCall(Part, frozen=True, tag="call"):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be broken."""
    continuation: Continuation | None = None


class Media(Part, frozen=True, tag="media"):
    """An image or a PDF."""

    name: str
    mime: str
    data: bytes


class LineRange(Struct, frozen=True, array_like=True):
    """Lines of a file, counted from 1. By default, all of them."""

    first: int = 1
    last: int | None = None
    """None stands for the end of the file."""


class Attachment(Part, frozen=True, tag="attachment"):
    """Text that came with a prompt: a selection, diagnostics, a mentioned file."""

    label: str
    """What the user sees in its place."""
    text: str
    """What the model sees."""
    path: str | None = None
    digest: str | None = None
    """A digest of the file's text, if the attachment counts as having read the file."""
    shown: LineRange | None = None
    """The lines of that file which `text` holds in full."""


ReplyPart = Text | Reasoning | ToolCall


def parse_arguments(text: str) -> Any:
    """Parse a call's arguments, accepting raw line breaks and replacing lone surrogates."""
    arguments = json.loads(text or "{}", strict=False)
    return sanitize_value(arguments) if "\\u" in text else arguments


def join_fragments(fragments: Iterable[ReplyPart]) -> list[ReplyPart]:
    """Join streamed fragments into parts, copying each piece of text once.

    A fragment joins the part before it if that is of its kind and still open. A continuation,
    even an empty one, closes its part. Tool calls arrive whole.
    """
    runs: list[list[ReplyPart]] = []
    for fragment in fragments:
        if runs and _continues(runs[-1][-1], fragment):
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    return [_as_one_part(run) for run in runs]


def append_fragments(parts: list[ReplyPart], *fragments: ReplyPart) -> None:
    """Add fragments to a reply's parts. Each call copies the last part, so pass many at once."""
    parts[-1:] = join_fragments([*parts[-1:], *fragments])


def _continues(last: ReplyPart, fragment: ReplyPart) -> bool:
    is_open = not isinstance(last, ToolCall) and last.continuation is None
    return is_open and type(last) is type(fragment)


def _as_one_part(run: list[ReplyPart]) -> ReplyPart:
    last = run[-1]
    if isinstance(last, ToolCall) or len(run) == 1:
        return last
    text = "".join(part.text for part in run if not isinstance(part, ToolCall))
    return type(last)(text, last.continuation)
