"""Helpers for producing JSON that every server can read."""

from typing import Any

import msgspec

from keel.conversation.parts import parse_arguments
from keel.conversation.text import sanitize_unicode

Json = dict[str, Any]


def dump_json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(sanitize_json(value))


def sanitize_json(value: Any) -> Any:
    """Return the same JSON value without lone surrogates."""
    match value:
        case str():
            return sanitize_unicode(value)
        case dict():
            return {sanitize_json(key): sanitize_json(item) for key, item in value.items()}
        case list() | tuple():
            return [sanitize_json(item) for item in value]
    return value


def compact_json_object(text: str) -> bytes | None:
    """Return `text` in compact form if it is a JSON object, else None."""
    try:
        value = parse_arguments(text)
        return dump_json(value) if isinstance(value, dict) else None
    except (ValueError, RecursionError):
        return None
