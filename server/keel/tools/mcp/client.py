"""What the rest of Keel sees of a connected server, free of the SDK's types."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any


class McpError(Exception):
    """The message says why a server or a call failed."""


@dataclass(frozen=True, slots=True)
class McpTool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class McpResult:
    text: str
    images: tuple[str, ...]
    """The images are encoded in base64."""
    failed: bool


@dataclass(frozen=True, slots=True)
class McpClient:
    tools: tuple[McpTool, ...]
    """The tools are sorted by name."""
    call: Callable[[str, dict[str, Any]], Awaitable[McpResult]]
    """Calls a tool. It raises `McpError`, or `ConnectionError` if the server is gone."""
