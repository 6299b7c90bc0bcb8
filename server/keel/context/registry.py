"""Loads the Context Sources in a fixed order."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from keel.context.source import Finder, Scope, Source, UnavailableError

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sample:
    """One source at one boundary: a value, or the reason why there is none for now."""

    source: Source[Any]
    value: Any = None
    encoded: bytes = b""
    problem: str | None = None


class Registry:
    def __init__(self, finders: Sequence[Finder]) -> None:
        self._finders = finders

    def sample(self, scope: Scope) -> list[Sample]:
        """Sources with nothing to tell are left out. Of two with one key, the first counts."""
        samples: dict[str, Sample | None] = {}
        for find in self._finders:
            for source in find(scope):
                if source.key not in samples:
                    samples[source.key] = sample_of(source, scope)
        return [sample for sample in samples.values() if sample]


def sample_of(source: Source[Any], scope: Scope) -> Sample | None:
    try:
        if (value := source.load(scope)) is None:
            return None
        return Sample(source, value, msgspec.json.encode(value))
    except (UnavailableError, OSError) as error:
        return Sample(source, problem=str(error))
    except Exception as error:  # One broken source must not end the turn.
        _logger.exception("The Context Source %s failed", source.key)
        return Sample(source, problem=repr(error))
