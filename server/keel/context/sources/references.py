"""References."""

from collections.abc import Iterable
from typing import Any

from keel.context.source import Finder, Scope, Source


class References(Finder):
    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return ()
