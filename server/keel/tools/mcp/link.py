"""What the rest of Keel sees of a connected server, free of the SDK's types."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any


class ServerError(Exception):
    """The message says why a server or a call failed."""


@dataclass(frozen=True, slots=True)
class RemoteTool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    images: tuple[str, ...]
    """In base64."""
    failed: bool


@dataclass(frozen=True, slots=True)
class Link:
    tools: tuple[RemoteTool, ...]
    """Sorted by name."""
    call: Callable[[str, dict[str, Any]], Awaitable[Result]]
    """Raises `ServerError`, or `ConnectionError` if the server is gone."""
