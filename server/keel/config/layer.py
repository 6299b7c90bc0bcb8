"""One file of settings, or the editor's, on its way from what was written to what is used."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from keel.config.findings import Claim, Finding
from keel.config.jsonc import Keys, MalformedError, parse
from keel.config.text import read_text
from keel.conversation.text import well_formed

Json = dict[str, Any]
Level = Literal["error", "warning", "info"]

LEFT_OUT: Any = object()
"""Takes the place of a value that is not used, so that a list's other items keep their lines."""

_LARGEST = 1_000_000


@dataclass
class Layer:
    path: Path | None
    """None for the editor's settings."""
    base: Path
    """Where its relative paths start."""
    data: Json = field(default_factory=dict)
    lines: dict[Keys, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    watched: list[Path] = field(default_factory=list)
    filled: bool = False
    """Its placeholders have been replaced."""

    @property
    def foreign(self) -> bool:
        """Written for another agent."""
        return self.path is not None and self.path.stem != "keel"

    def read(self, text: str | None = None) -> None:
        """From `text`, or else from the disk."""
        assert self.path
        try:
            document = parse(read_small(self.path) if text is None else text)
        except OSError as error:
            self.report((), f"{self.path.name} cannot be read: {error.strerror or error}.", "error")
        except MalformedError as error:
            self.report((), f"{self.path.name} cannot be read: {error}.", "error", error.line)
        else:
            self.lines = document.lines
            for keys, line in document.repeated:
                message = f"{named(keys)} is set again further down, which wins. Remove one."
                self.report(keys, message, line=line)
            self.take(document.value)

    def take(self, value: Any) -> None:
        if isinstance(value, dict):
            self.data = swept(value)
        else:
            self.report((), 'Settings must be one object, as in {"effort": "low"}.', "error")

    def report(
        self,
        keys: Keys,
        message: str,
        level: Level = "warning",
        line: int | None = None,
        claim: Claim | None = None,
    ) -> None:
        path = well_formed(str(self.path)) if self.path else None
        line = self.line_of(keys) if line is None else line
        self.findings.append(Finding(path, well_formed(message), line, level, claim=claim))

    def reject(self, keys: Keys, problem: str) -> None:
        """Another agent's file does not stop Keel over a value that it can do without."""
        if self.foreign and not is_vital(keys):
            self.report(keys, f"{named(keys)} {problem}. It is left out.")
        else:
            self.report(keys, f"{named(keys)} {problem}. Correct or remove that setting.", "error")

    def line_of(self, keys: Keys) -> int:
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys, 0)

    def moved(self, old: Keys, new: Keys) -> None:
        """Keeps the lines of a value that now has another place."""
        inner = {keys[len(old) :]: n for keys, n in self.lines.items() if keys[: len(old)] == old}
        self.lines |= {(*new, *keys): line for keys, line in inner.items()}

    def absolute(self, path: str) -> Path:
        return self.base / os.path.expanduser(path)  # noqa: PTH111 - `~nobody` must not raise.


def read_small(path: Path) -> str:
    if path.stat().st_size > _LARGEST or not path.is_file():
        raise OSError(f"it must be a plain file of at most {_LARGEST:,} bytes")
    return read_text(path)


def is_vital(keys: Keys) -> bool:
    """Without it, a rule would be looser, or a request would go to another host."""
    if keys[0] == "provider":
        return keys[2:] in ((), ("options",), ("options", "baseURL"), ("options", "proxy"))
    if keys[0] == "agent":
        return keys[2:3] in (("permission",), ("permissions",), ("tools",))
    return keys[0] in ("model", "permission", "permissions", "tools")


def named(keys: Keys) -> str:
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return f"`{json.dumps(name.removeprefix('.'), ensure_ascii=False)[1:-1]}`"


def children(value: Any) -> list[tuple[Any, Any]]:
    """The keys or positions of an object or list, with the values that are still in use."""
    if not isinstance(value, dict | list):
        return []
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return [(key, child) for key, child in pairs if child is not LEFT_OUT]


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for _, child in children(value):
        yield from strings_in(child)


def swept(value: Any) -> Any:
    """A copy without what is left out. A list that has lost every item does not replace another."""
    if isinstance(value, list):
        kept = [swept(child) for _, child in children(value)]
        return [each for each in kept if each is not LEFT_OUT] if kept or not value else LEFT_OUT
    if isinstance(value, dict):
        pairs = ((key, swept(child)) for key, child in children(value))
        return {key: child for key, child in pairs if child is not LEFT_OUT}
    return value


def merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merged(under.get(key), value) for key, value in over.items()}
    return over
