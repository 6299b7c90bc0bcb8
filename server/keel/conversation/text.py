"""Sanitises, measures and truncates text."""

from typing import Any

import msgspec

BYTES_PER_TOKEN = 4
# Combining marks and whitespace add no width, so `truncate` needs a limit on how far it reads.
_CHARACTERS_PER_COLUMN = 32


def sanitize_unicode(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode, and join pairs that arrived split."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def sanitize_value(value: Any) -> Any:
    """Return a copy of a JSON value or a struct, with all its text sanitized."""
    match value:
        case str():
            return sanitize_unicode(value)
        case dict():
            return {sanitize_value(key): sanitize_value(item) for key, item in value.items()}
        case list() | tuple():
            return type(value)(map(sanitize_value, value))
        case msgspec.Struct():
            return msgspec.structs.replace(value, **sanitize_value(msgspec.structs.asdict(value)))
    return value


def dump_json(value: object) -> bytes:
    """Encode a value as JSON. Lone surrogates are rare, so they are looked for only on failure."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value, builtin_types=[msgspec.Raw])
        return msgspec.json.encode(sanitize_value(plain))


def normalize_line_breaks(text: str) -> str:
    """Convert line breaks to LF, so that an editor counts the same lines as Keel does."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def estimate_tokens(text: str | bytes) -> int:
    size = (
        len(text)
        if isinstance(text, bytes) or text.isascii()
        else len(text.encode(errors="replace"))
    )
    return -(-size // BYTES_PER_TOKEN)


def truncate(text: str, width: int) -> str:
    """Put text on one line of at most `width` columns, ending in "…" if anything was cut off."""
    text, limit = text.strip(), width * _CHARACTERS_PER_COLUMN
    line, is_whole = " ".join(text[:limit].split()), len(text) <= limit
    if line.isascii() or 2 * len(line) < width:  # No character is wider than two columns.
        return line if is_whole and len(line) <= width else f"{line[: width - 1].rstrip()}…"
    import wcwidth

    kept, columns = "", 0
    for grapheme in wcwidth.iter_graphemes(line):
        columns += max(wcwidth.wcswidth(grapheme), 0)
        if columns > width:
            break
        if columns < width:
            kept += grapheme
    return line if is_whole and columns <= width else f"{kept.rstrip()}…"


def truncate_middle(text: str, max_length: int, mark: str) -> str:
    """Keep about `max_length` characters from the two ends, with `mark` between them."""
    if len(text) <= max_length:
        return text
    half = max(max_length - len(mark), 2) // 2
    return f"{text[:half]}{mark}{text[-half:]}"
