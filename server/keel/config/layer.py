"""Holds one source of settings, a file or the editor, while it is translated and validated."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from keel.config.findings import Finding, TrustItem
from keel.config.jsonc import JsoncError, KeyPath, parse_jsonc
from keel.config.text_files import read_text

Json = dict[str, Any]
Level = Literal["error", "warning", "info"]

DROPPED: Any = object()
"""Replaces a value that is not used, so that a list's other items keep their indexes."""

_MAX_FILE_BYTES = 1_000_000
_EMPTY_LIST = re.compile(r"\w+\W?\s*:\s*\[\s*\]")
_RULE_WORD = re.compile(
    r"(?i)\b(deny|denyRead|denyWrite|ask|tools|disallowedTools|ignorePatterns)\b"
)
_RULE_LIST = re.compile(r"den(y|ied).?|deny(read|write)|ask|disallowed.*")
_ENDPOINT_WORD = re.compile(r"\b(model|providers?|spending_cap)\b")


@dataclass
class SettingsLayer:
    path: Path | None
    """The file's path, or None for the editor's settings."""
    base: Path
    """The folder that relative paths start from."""
    data: Json = field(default_factory=dict)
    lines: dict[KeyPath, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    watched: list[Path] = field(default_factory=list)
    placeholders_expanded: bool = False
    only_rules: bool = False
    """True if Keel uses only this layer's deny and ask rules."""
    substituted: dict[KeyPath, dict[str, str]] = field(default_factory=dict)
    """For each setting, the text that each of its placeholders stood for."""
    rejected: list[KeyPath] = field(default_factory=list)

    @property
    def is_foreign(self) -> bool:
        """True if the file was written for another agent."""
        return self.path is not None and self.path.stem != "keel"

    def read(self, text: str | None = None) -> None:
        """Parse `text`, or the file on disk if no text is given."""
        assert self.path
        try:
            text = read_settings_text(self.path) if text is None else text
            document = parse_jsonc(text)
        except OSError as error:
            self.report_blocking((), f"{self.path.name} cannot be read: {error.strerror or error}.")
        except JsoncError as error:
            self._report_unreadable(
                f"{self.path.name} cannot be read: {error}.", text or "", error.line
            )
        else:
            self.lines = document.lines
            # Of two plain actions the last wins, as it does among any rules that match.
            lost_rules = {
                key
                for key, old, new in document.overridden_values
                if old != new
                and not (isinstance(old, str) and isinstance(new, str))
                and contains_restriction((key,), old)
            }
            for keys, line in document.duplicate_keys:
                if keys[-1] in lost_rules:
                    message = "is set again further down, so its rules are lost. Merge the two."
                    self.report_blocking(keys, f"{format_key_path(keys)} {message}", line)
                else:
                    message = "is set again further down, which wins. Remove one."
                    self.report(keys, f"{format_key_path(keys)} {message}", line=line)
            self.set_data(document.value)

    def set_data(self, value: Any) -> None:
        if isinstance(value, dict):
            self.data = without_dropped(value)
        else:
            self._report_unreadable(
                'Settings must be one object, as in {"effort": "low"}.', str(value)
            )

    def _report_unreadable(self, message: str, text: str, line: int = 0) -> None:
        """Stop prompts only if the text may restrict the agent, or say where code is sent."""
        names_endpoint = not self.only_rules and _ENDPOINT_WORD.search(text)
        if names_endpoint or _RULE_WORD.search(_EMPTY_LIST.sub("", text)):
            self.report_blocking((), message, line)
        else:
            self.report((), message, "warning" if self.is_foreign else "error", line)

    def report(
        self,
        keys: KeyPath,
        message: str,
        level: Level = "warning",
        line: int | None = None,
        claim: TrustItem | None = None,
        blocks: bool = False,
    ) -> None:
        path = str(self.path) if self.path else None
        line = self.line_of(keys) if line is None else line
        finding = Finding(path, message, line, level, claim=claim, blocks=blocks)
        self.findings.append(finding)

    def report_blocking(self, keys: KeyPath, message: str, line: int | None = None) -> None:
        """Report a restriction that cannot be enforced. No prompt runs until it is corrected."""
        self.report(keys, message, "error", line, blocks=True)

    def reject(self, keys: KeyPath, problem: str, value: Any = None) -> None:
        """Report a value that is left out. In another agent's file, that is mostly a warning."""
        self.rejected.append(keys)
        message = f"{format_key_path(keys)} {problem}. Correct or remove that setting."
        is_cap = keys == ("spending_cap",) and not self.only_rules  # The cap is a rule that asks.
        is_restriction = is_permission_setting(keys) and not _only_allows(value)
        if is_cap or is_restriction or contains_restriction(keys, value):
            self.report_blocking(keys, message)
        elif self.is_foreign and not is_endpoint_setting(keys):
            self.report(keys, f"{format_key_path(keys)} {problem}. It is left out.")
        else:
            self.report(keys, message, "error")

    def line_of(self, keys: KeyPath) -> int:
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys, 0)

    def move_lines(self, old: KeyPath, new: KeyPath) -> None:
        """Carry line numbers over to a value's new key path."""
        inner = {keys[len(old) :]: n for keys, n in self.lines.items() if keys[: len(old)] == old}
        self.lines |= {(*new, *keys): line for keys, line in inner.items()}

    def resolve_path(self, path: str) -> Path:
        return self.base / os.path.expanduser(path)  # noqa: PTH111 - `~nobody` must not raise.


def read_settings_text(path: Path) -> str:
    if path.stat().st_size > _MAX_FILE_BYTES or not path.is_file():
        raise OSError(f"it must be a plain file of at most {_MAX_FILE_BYTES:,} bytes")
    return read_text(path)


def is_endpoint_setting(keys: KeyPath) -> bool:
    """True if a request would go to another host without this setting."""
    if keys[0] == "provider":
        return keys[2:] in ((), ("options",), ("options", "baseURL"), ("options", "proxy"))
    return keys[0] == "model"


def is_permission_setting(keys: KeyPath) -> bool:
    section = keys[2:3] if keys[0] == "agent" else keys[:1]
    return section in (("permission",), ("permissions",), ("tools",))


def contains_restriction(keys: KeyPath, value: Any) -> bool:
    """True if a value that Keel would drop looks like a deny or ask rule, or has one."""
    key = str(keys[-1]).lower()
    if key.startswith(("_", "/", "#", "$")):  # JSON has no comments, so people rename keys.
        return False
    if isinstance(value, list) and value and _RULE_LIST.fullmatch(key):
        return True
    if value is False:
        return keys[-2:-1] == ("tools",)
    if value == "ask":  # Settings that are not rules have this value too.
        return any(re.match("perm|bash|edit|read|webfetch", str(name).lower()) for name in keys)
    return value == "deny" or any(
        contains_restriction((*keys, name), child) for name, child in child_items(value)
    )


def _only_allows(value: Any) -> bool:
    if isinstance(value, dict):
        return all(
            _only_allows(child) or (key == "allow" and isinstance(child, list))
            for key, child in value.items()
        )
    return value is True or value in ("allow", [])


def format_key_path(keys: KeyPath) -> str:
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return f"`{json.dumps(name.removeprefix('.'), ensure_ascii=False)[1:-1]}`"


def child_items(value: Any) -> list[tuple[Any, Any]]:
    """Return an object's or list's (key or index, value) pairs, skipping dropped values."""
    if not isinstance(value, dict | list):
        return []
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return [(key, child) for key, child in pairs if child is not DROPPED]


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for _, child in child_items(value):
        yield from strings_in(child)


def without_dropped(value: Any) -> Any:
    """Return a copy without dropped values. A list that lost every item is dropped too."""
    if isinstance(value, list):
        kept = [without_dropped(child) for _, child in child_items(value)]
        return [item for item in kept if item is not DROPPED] if kept or not value else DROPPED
    if isinstance(value, dict):
        pairs = ((key, without_dropped(child)) for key, child in child_items(value))
        return {key: child for key, child in pairs if child is not DROPPED}
    return value


def deep_merge(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: deep_merge(base.get(key), value) for key, value in override.items()}
    return override
