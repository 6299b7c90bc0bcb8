"""Reads the text files that people write for Keel: rules, skills and settings."""

import json
from pathlib import Path

from keel.config.charsets import likely_encodings
from keel.conversation.text import normalize_line_breaks


def read_text(path: Path) -> str:
    """Return a file's text with LF line ends, or raise an `OSError` that names the cause."""
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:  # Guess only now: a guess garbles UTF-8 with box drawing.
        if not (encodings := likely_encodings(data)):
            raise OSError("it is not text") from None
        text = data.decode(encodings[0], "replace")
    return normalize_line_breaks(text)
