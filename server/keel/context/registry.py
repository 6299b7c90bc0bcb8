"""Loads the Context Sources in a fixed order."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from keel.config.findings import Finding
from keel.context.source import Finder, Scope, Source, UnavailableError
from keel.conversation.redaction import redact_bytes
from keel.conversation.text import dump_json

_logger = logging.getLogger(__name__)
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}".encode()


@dataclass(frozen=True, slots=True)
class SourceSample:
    """A source's value before one model call, or the reason that it is unavailable."""

    source: Source[Any]
    value: Any = None
    encoded: bytes = b""
    problem: str | None = None


class SourceRegistry:
    def __init__(self, finders: Sequence[Finder]) -> None:
        self.finders = finders

    def sample(self, scope: Scope) -> list[SourceSample]:
        """Load each source that has a value. If two share a key, the first one wins."""
        samples: dict[str, SourceSample | None] = {}
        for finder in self.finders:
            for source in finder.sources(scope):
                if source.key not in samples:
                    samples[source.key] = sample_source(source, scope)
        return [sample for sample in samples.values() if sample]

    def dormant(self, scope: Scope) -> list[SourceSample]:
        sources = (source for finder in self.finders for source in finder.dormant(scope))
        return [sample for source in sources if (sample := sample_source(source, scope))]

    def findings(self, scope: Scope) -> list[Finding]:
        findings = (finding for finder in self.finders for finding in finder.findings(scope))
        return list(dict.fromkeys(findings))

    def readable(self, scope: Scope) -> list[Path]:
        return [folder for finder in self.finders for folder in finder.readable(scope)]

    async def prepare(self, scope: Scope) -> None:
        for finder in self.finders:
            await finder.prepare(scope)

    async def close(self) -> None:
        for finder in self.finders:
            await finder.close()


def sample_source(source: Source[Any], scope: Scope) -> SourceSample | None:
    try:
        if (value := source.load(scope)) is None:
            return None
        encoded = dump_json(value)
        masked = redact_bytes(encoded)
        if masked != encoded or _REPLACEMENT in masked:  # The sent and stored values must match.
            value = msgspec.json.decode(masked, type=source.value_type)
        return SourceSample(source, value, masked)
    except (UnavailableError, OSError) as error:
        return SourceSample(source, problem=str(error))
    except Exception as error:  # One broken source must not end the turn.
        _logger.exception("The Context Source %s failed", source.key)
        return SourceSample(source, problem=repr(error))
