"""Skills."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from keel.context.source import Finder, Scope, Source


class Skills(Finder):
    def __init__(self, home: Path) -> None:
        self._home = home

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()

    def for_model(self, scope: Scope) -> list[str]:
        """The names that the `skill` tool may load."""
        return []

    def for_user(self, scope: Scope) -> list[str]:
        """The names that the user may name in a prompt."""
        return []
