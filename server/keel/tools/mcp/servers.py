"""Placeholder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from keel.context.source import Finder, Scope, Source


class McpServers(Finder):
    def __init__(self, home: Path) -> None:
        self._home = home

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()

    @property
    def any_configured(self) -> bool:
        """As of the last `prepare`. Decides whether the two tools are offered."""
        return False
