"""JSON that every server can read."""

from typing import Any

import msgspec

from keel.conversation.parts import parse_arguments
from keel.conversation.text import well_formed

Json = dict[str, Any]


def dump(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(scrubbed(value))


def scrubbed(value: Any) -> Any:
    """The same JSON value without lone surrogates."""
    match value:
        case str():
            return well_formed(value)
        case dict():
            return {scrubbed(key): scrubbed(item) for key, item in value.items()}
        case list() | tuple():
            return [scrubbed(item) for item in value]
    return value


def as_object(text: str) -> bytes | None:
    """`text` in compact form if it is a JSON object."""
    try:
        value = parse_arguments(text)
        return dump(value) if isinstance(value, dict) else None
    except (ValueError, RecursionError):
        return None
