"""Placeholder."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from keel.lsp.window import Window

COMMANDS: dict[str, tuple[type[Struct], Callable[[Window, Any], Awaitable[Any]]]] = {}
