"""What a command of `workspace/executeCommand` is made of."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from keel.lsp.window import Window

Commands = dict[str, tuple[type[Struct], Callable[[Window, Any], Awaitable[Any]]]]
"""By name, the type of its one argument and what runs it."""


class Nothing(Struct, forbid_unknown_fields=True):
    pass
