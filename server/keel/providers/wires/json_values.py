"""Helpers for producing JSON that every server can read."""

from typing import Any

from keel.conversation.parts import parse_arguments
from keel.conversation.text import dump_json

Json = dict[str, Any]


def compact_json_object(text: str) -> bytes | None:
    """Return `text` in compact form if it is a JSON object, else None."""
    try:
        value = parse_arguments(text)
        return dump_json(value) if isinstance(value, dict) else None
    except (ValueError, RecursionError):
        return None
