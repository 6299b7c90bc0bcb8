"""The pieces that prompts, replies and tool results are made of.

These types are stored as JSON. Their tags and field names are a lasting format.
"""

import json
from typing import Any

from msgspec import Struct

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


class Attachment(Part, frozen=True, tag="attachment"):
    """Text that came with a prompt: a selection, diagnostics, a mentioned file."""

    label: str
    """What the user sees in its place."""
    text: str
    """What the model sees."""
    path: str | None = None
    digest: str | None = None
    """Of the file's text, where this counts as having read it."""


ReplyPart = Text | Reasoning | ToolCall


def parse_arguments(text: str) -> Any:
    """Lets through raw line breaks, which weaker models write, and escaped lone surrogates."""
    return json.loads(text or "{}", strict=False)


def extend(parts: list[ReplyPart], fragment: ReplyPart) -> None:
    """Adds a streamed fragment. It joins a last part of its kind that is still open.

    A continuation, even an empty one, closes its part. Tool calls arrive whole.
    """
    last = parts[-1] if parts else None
    if (
        isinstance(fragment, Text | Reasoning)
        and isinstance(last, type(fragment))
        and last.continuation is None
    ):
        parts[-1] = type(fragment)(last.text + fragment.text, fragment.continuation)
    else:
        parts.append(fragment)
