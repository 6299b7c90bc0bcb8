"""Source files as text that turns back into the very same bytes."""

import codecs
import hashlib

BOM = "\ufeff"
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def detect_encoding(data: bytes) -> str:
    """Return UTF-16 if the data starts with its byte-order mark, and otherwise UTF-8."""
    return _UTF16.get(data[:2], "utf-8")


def decode(data: bytes) -> str:
    """Decode, keeping the byte-order mark and line endings. Invalid bytes become surrogates."""
    encoding = detect_encoding(data)
    return data.decode(encoding, _errors(encoding))


def encode(text: str, encoding: str) -> bytes:
    return text.encode(encoding, _errors(encoding))


def is_unicode(text: str) -> bool:
    """Return False if the text holds a surrogate, such as one that stands for a stray byte."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def normalize_text(text: str) -> str:
    """Remove what editors add or hide: the byte-order mark, CRLF and the final newline."""
    if "\r" in text:  # Looking for one character is many times faster than for two.
        text = text.replace("\r\n", "\n")
    return text.removeprefix(BOM).removesuffix("\n")


def text_digest(text: str) -> str:
    """Return a hash that is the same for a buffer and for the file that it is saved as."""
    return hashlib.sha256(normalize_text(text).encode("utf-8", "surrogatepass")).hexdigest()[:32]


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"
