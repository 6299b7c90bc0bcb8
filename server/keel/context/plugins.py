"""Loads context sources from other Python packages through `keel.context_sources`."""

import asyncio
from collections.abc import Iterable
from typing import Any

from keel.config.findings import Finding
from keel.context.source import Finder, Scope, Source

ENTRY_POINT_GROUP = "keel.context_sources"


class PluginFinder(Finder):
    def __init__(self) -> None:
        self._loaded: tuple[list[Source[Any]], list[Finding]] | None = None

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return self._loaded[0] if self._loaded else ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        return self._loaded[1] if self._loaded else ()

    async def prepare(self, scope: Scope) -> None:
        self._loaded = self._loaded or await asyncio.to_thread(_load_plugins)


def _load_plugins() -> tuple[list[Source[Any]], list[Finding]]:
    from importlib.metadata import entry_points

    sources: dict[str, Source[Any]] = {}
    findings = []
    entries = entry_points(group=ENTRY_POINT_GROUP)
    for entry in sorted(entries, key=lambda entry: (entry.name, entry.value)):
        try:
            source = entry.load()()
            if not isinstance(source, Source):
                raise TypeError("it does not make a Source")
            if source.key.startswith("keel/") or source.key in sources:
                raise ValueError(f"its key {source.key} is taken")
            sources[source.key] = source
        except Exception as error:  # A bug in another package must not stop Keel.
            message = f"This Context Source cannot be loaded: {error}"
            findings.append(Finding(entry.value, message, state="skipped"))
    return list(sources.values()), findings
