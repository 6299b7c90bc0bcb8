"""Parses JSON with comments and trailing commas, and records the line of each key."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

KeyPath = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to one value."""

_MAX_DEPTH = 50
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = rf"({_STRING})|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_TRAILING_COMMA = rf"({_STRING})|,(?=\s*+[}}\]])"
_TOKEN = rf"{_STRING}|[\[\]{{}},\n]|[^\s\[\]{{}},:]+"
_FIXES = {
    "Expecting ','": "a comma or a closing bracket is missing before this point",
    "Expecting ':'": "a colon is missing after the key",
    "Expecting property": 'write a key in straight double quotes, as in "model", or close the {',
    "Expecting value": "a value is missing; text goes in straight double quotes",
    "Invalid \\": r"write each backslash twice, as in C:\\Users",
    "Invalid control": r"close the quote; inside text, write a line break as \n and a tab as \t",
    "Unterminated": "close the quote",
    "Extra data": "put all settings inside one pair of braces",
}


class JsoncError(ValueError):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class JsoncDocument:
    value: Any
    lines: dict[KeyPath, int] = field(default_factory=dict)
    """The line of each value, counted from 0."""
    duplicate_keys: list[tuple[KeyPath, int]] = field(default_factory=list)
    """Each key that a later one of the same name replaces, with its line."""
    overridden_values: list[tuple[str, Any, Any]] = field(default_factory=list)
    """The names of those keys, each with the value that is lost and the one that wins."""


def parse_jsonc(text: str) -> JsoncDocument:
    """Parse `text`, or raise a `JsoncError` that never quotes it, as it may hold an API key."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text = re.sub(_TRAILING_COMMA, _blank_out, re.sub(_COMMENT, _blank_out, text))
    document = JsoncDocument({})

    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                document.overridden_values.append((key, members[key], value))
            members[key] = value
        return members

    try:
        if text.strip():
            document.value = json.loads(text, object_pairs_hook=to_object)
    except json.JSONDecodeError as error:
        fix = next((fix for start, fix in _FIXES.items() if error.msg.startswith(start)), error.msg)
        raise JsoncError(f"at column {error.colno}, {fix}", error.lineno - 1) from None
    except (RecursionError, ValueError):
        raise JsoncError("it is nested too deeply, or a number is too long", 0) from None
    _record_lines(text, document)
    return document


def _blank_out(match: re.Match[str]) -> str:
    """Replace a comment or comma with spaces, which keeps positions. Leave strings alone."""
    if match[0].startswith("/*") and not match[0].endswith("*/"):
        raise JsoncError("close the comment with */", match.string.count("\n", 0, match.start()))
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _record_lines(text: str, document: JsoncDocument) -> None:
    """Fill in `document.lines` from valid JSON. In `keys`, None is a key not yet read."""
    keys: list[Any] = []
    line = 0
    members: dict[KeyPath, list[KeyPath]] = {}

    def note(key_path: KeyPath) -> None:
        document.lines[key_path] = line
        if key_path:
            members.setdefault(key_path[:-1], []).append(key_path)

    def forget(key_path: KeyPath) -> None:
        document.lines.pop(key_path, None)
        for member in members.pop(key_path, ()):
            forget(member)

    for token in re.findall(_TOKEN, text):
        if token == "\n":
            line += 1
        elif token == ",":
            keys[-1] = keys[-1] + 1 if isinstance(keys[-1], int) else None
        elif token in ("}", "]"):
            keys.pop()
        elif token.startswith('"') and re.search("[\ud800-\udfff]", json.loads(token)):
            raise JsoncError(r"a \u escape is only half of a character; complete it", line)
        elif keys and keys[-1] is None:
            keys[-1] = json.loads(token)
            if (key_path := tuple(keys)) in document.lines:
                document.duplicate_keys.append((key_path, document.lines[key_path]))
                forget(key_path)
            note(key_path)
        else:
            if tuple(keys) not in document.lines:
                note(tuple(keys))
            if token in ("{", "["):
                keys.append(None if token == "{" else 0)
            if len(keys) > _MAX_DEPTH:
                raise JsoncError(f"it is nested more than {_MAX_DEPTH} levels deep", line)
