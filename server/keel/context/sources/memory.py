"""Placeholder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from keel.context.source import Finder, Scope, Source


class Memory(Finder):
    def __init__(self, home: Path) -> None:
        self._home = home

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()
