"""One file of settings, or the editor's, on its way from what was written to what is used."""

import json
import os
import re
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
_EMPTY_LIST = re.compile(r"\w+\W?\s*:\s*\[\s*\]")
_RULE_WORD = re.compile(r"(?i)\b(deny|ask|tools|disallowedTools|ignorePatterns)\b")
_DESTINATION_WORD = re.compile(r"\b(model|providers?|spending_cap)\b")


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
    only_rules: bool = False
    """Keel uses only its deny and ask rules."""
    substituted: dict[Keys, dict[str, str]] = field(default_factory=dict)
    """For each setting, the text that each of its placeholders stood for."""
    rejected: list[Keys] = field(default_factory=list)

    @property
    def foreign(self) -> bool:
        """Written for another agent."""
        return self.path is not None and self.path.stem != "keel"

    def read(self, text: str | None = None) -> None:
        """From `text`, or else from the disk."""
        assert self.path
        try:
            text = read_small(self.path) if text is None else text
            document = parse(text)
        except OSError as error:
            self.block((), f"{self.path.name} cannot be read: {error.strerror or error}.")
        except MalformedError as error:
            self._unreadable(f"{self.path.name} cannot be read: {error}.", text or "", error.line)
        else:
            self.lines = document.lines
            # Of two plain actions the last wins, as it does among any rules that match.
            lost_rules = {
                key
                for key, old, new in document.replaced
                if old != new
                and not (isinstance(old, str) and isinstance(new, str))
                and holds_restriction((key,), old)
            }
            for keys, line in document.repeated:
                if keys[-1] in lost_rules:
                    message = "is set again further down, so its rules are lost. Merge the two."
                    self.block(keys, f"{named(keys)} {message}", line)
                else:
                    message = f"{named(keys)} is set again further down, which wins. Remove one."
                    self.report(keys, message, line=line)
            self.take(document.value)

    def take(self, value: Any) -> None:
        if isinstance(value, dict):
            self.data = swept(value)
        else:
            self._unreadable('Settings must be one object, as in {"effort": "low"}.', str(value))

    def _unreadable(self, message: str, text: str, line: int = 0) -> None:
        """Stop prompts only if the text may restrict the agent, or say where code is sent."""
        names_destination = not self.only_rules and _DESTINATION_WORD.search(text)
        if names_destination or _RULE_WORD.search(_EMPTY_LIST.sub("", text)):
            self.block((), message, line)
        else:
            self.report((), message, "warning" if self.foreign else "error", line)

    def report(
        self,
        keys: Keys,
        message: str,
        level: Level = "warning",
        line: int | None = None,
        claim: Claim | None = None,
        blocks: bool = False,
    ) -> None:
        path = well_formed(str(self.path)) if self.path else None
        line = self.line_of(keys) if line is None else line
        finding = Finding(path, well_formed(message), line, level, claim=claim, blocks=blocks)
        self.findings.append(finding)

    def block(self, keys: Keys, message: str, line: int | None = None) -> None:
        """Report a restriction that cannot be enforced. No prompt runs until it is corrected."""
        self.report(keys, message, "error", line, blocks=True)

    def reject(self, keys: Keys, problem: str, value: Any = None) -> None:
        """Report a value that is left out. In another agent's file, that is mostly a warning."""
        self.rejected.append(keys)
        message = f"{named(keys)} {problem}. Correct or remove that setting."
        is_cap = keys == ("spending_cap",) and not self.only_rules  # The cap is a rule that asks.
        is_restriction = is_rule(keys) and not _only_allows(value)
        if is_cap or is_restriction or holds_restriction(keys, value):
            self.block(keys, message)
        elif self.foreign and not is_destination(keys):
            self.report(keys, f"{named(keys)} {problem}. It is left out.")
        else:
            self.report(keys, message, "error")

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


def is_destination(keys: Keys) -> bool:
    """Return whether a request would go to another host without this setting."""
    if keys[0] == "provider":
        return keys[2:] in ((), ("options",), ("options", "baseURL"), ("options", "proxy"))
    return keys[0] == "model"


def is_rule(keys: Keys) -> bool:
    own = keys[2:3] if keys[0] == "agent" else keys[:1]
    return own in (("permission",), ("permissions",), ("tools",))


def holds_restriction(keys: Keys, value: Any) -> bool:
    """Return whether a value that Keel would drop looks like a deny or ask rule, or has one."""
    key = str(keys[-1]).lower()
    if key.startswith(("_", "/", "#", "$")):  # JSON has no comments, so people rename keys.
        return False
    if isinstance(value, list) and value and re.fullmatch(r"den(y|ied).?|ask|disallowed.*", key):
        return True
    if value is False:
        return keys[-2:-1] == ("tools",)
    if value == "ask":  # Settings that are not rules have this value too.
        return any(re.match("perm|bash|edit|read|webfetch", str(name).lower()) for name in keys)
    return value == "deny" or any(
        holds_restriction((*keys, name), child) for name, child in children(value)
    )


def _only_allows(value: Any) -> bool:
    if isinstance(value, dict):
        return all(
            _only_allows(child) or (key == "allow" and isinstance(child, list))
            for key, child in value.items()
        )
    return value is True or value in ("allow", [])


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
