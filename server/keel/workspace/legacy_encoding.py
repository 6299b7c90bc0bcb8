"""Works out which legacy encoding, such as Windows-1252 or Shift JIS, a file is in.

The functions here take text from `encoding.decode`, where each byte that is not UTF-8 is a lone
surrogate. That form turns back into the same bytes, so it never depends on a guess.
"""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keel.config.charsets import likely_encodings
from keel.workspace.encoding import encode, is_unicode

_DEFAULT_ENCODING = "cp1252"
_SAMPLE_BYTES = 16_384
_HEADER_CHARACTERS = 1024

_DECLARATION = re.compile(
    r"""
      \A(?:.*\n)?.*(?:-\*-|\bvim?:).*?coding[:=][ \t]*(?P<modeline>[\w.-]+)
    | \A(?:.*\n)?[ \t]*\#.*?coding[:=][ \t]*(?P<comment>[\w.-]+)
    | \A<\?xml[^>]*encoding=["'](?P<xml>[\w.-]+)
    | \A\s*<(?s:.*?)<meta[^>]*charset=["']?(?P<html>[\w.-]+)
    | \A@charset\ "(?P<css>[\w.-]+)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt", ".text", ".rst", ".adoc")
# Python and Ruby read a coding comment. A script may have no suffix.
_CODING_COMMENT_SUFFIXES = ("", ".py", ".pyi", ".pyw", ".pyx", ".rb", ".rake", ".gemspec")
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]+")

# Browsers read these labels as larger encodings, and pages rely on that.
_BROWSER_ALIASES = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gbk",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_OTHER_ALPHABETS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8-r", "cp866")
_OTHER_LATIN = ("cp1250", "cp1254", "cp1257", "iso8859-2")
_MAX_INCONCLUSIVE_BYTES = 2
# Two such bytes in a row, or a letter followed by what Windows-1252 reads as a symbol.
_UNLIKE_WESTERN = re.compile(rb"[\x80-\xff]{2}|[A-Za-z][\xa1-\xbf]")


@dataclass(frozen=True, slots=True)
class LegacyEncoding:
    name: str | None
    """The Python codec, or None if no single encoding explains the file."""
    alternatives: tuple[str, ...] = ()
    """Other encodings that explain the file about as well."""


def declared_encoding(path: Path, text: str) -> str | None:
    """Return the codec that the header declares, if the file's format has such declarations."""
    suffix = path.suffix.lower()
    if suffix in _PROSE_SUFFIXES or (not suffix and path.name.isupper()):  # README is prose too.
        return None
    return _header_encoding(text, allow_comment=suffix in _CODING_COMMENT_SUFFIXES)


def _header_encoding(text: str, allow_comment: bool = True) -> str | None:
    """Return the codec named by a modeline, coding comment, XML prolog, `<meta>` or `@charset`."""
    match = _DECLARATION.match(text[:_HEADER_CHARACTERS])
    if match and (allow_comment or match.lastgroup != "comment"):
        with suppress(LookupError, UnicodeError):
            name = codecs.lookup(match[match.lastgroup or 0]).name
            if match.lastgroup in ("html", "css"):
                name = _BROWSER_ALIASES.get(name, name)
            # A header that was readable as ASCII cannot be true if it names, say, UTF-16.
            if match[0].encode("ascii", "ignore").decode(name).endswith(match[0][-1]):
                return "utf-8" if name in ("ascii", "utf-8-sig") else name
    return None


def may_be_legacy(path: Path, text: str) -> bool:
    """True if the file is not UTF-8, or is ASCII and declares another encoding. This is quick."""
    if text.isascii():
        return declared_encoding(path, text) not in (None, "utf-8")
    return not is_unicode(text)


def detect_legacy_encoding(text: str) -> LegacyEncoding | None:
    """Return None for UTF-8, even with a few damaged bytes. Any header is taken as evidence."""
    declared = _header_encoding(text)
    if is_unicode(text) and (declared in (None, "utf-8") or not text.isascii()):
        return None
    if "\0" in text:
        return LegacyEncoding(None)
    data = encode(text, "utf-8")
    if declared and _can_decode(data, declared):
        return LegacyEncoding(declared)

    sample = _non_ascii_sample(data)
    # Some byte pairs in legacy text are valid UTF-8 by chance, but far from most of them.
    sample_text = sample.decode("utf-8", "surrogateescape")
    runs = _NON_ASCII_RUN.findall(sample_text)
    stray = len(_STRAY_BYTE.findall(sample_text))
    if sum(map(len, runs)) - stray >= 4 * stray:
        return None
    # Chance pairs are common in Chinese and Korean, so only whole words show a mix of encodings.
    if 2 * sum(len(run) for run in runs if is_unicode(run)) >= stray:
        return LegacyEncoding(None)

    names = [name for name in likely_encodings(sample) if _can_decode(data, name)]
    if not names:
        return LegacyEncoding(None)
    best = names[0]
    if _can_decode(data, _DEFAULT_ENCODING) and (
        data.decode(_DEFAULT_ENCODING) == data.decode(best) or _is_weak_guess(best, sample)
    ):
        best = _DEFAULT_ENCODING
    return LegacyEncoding(best, tuple(name for name in names if name != best))


def editor_codecs(file_text: str) -> tuple[str, ...]:
    """Return the legacy codecs in which an editor may have opened the file, the likeliest first."""
    legacy = detect_legacy_encoding(file_text)
    guessed = (legacy.name, *legacy.alternatives) if legacy and legacy.name else ()
    return (*guessed, "latin-1") if legacy else ()


def as_file_text(text: str, codec: str) -> str:
    return text.encode(codec).decode("utf-8", "surrogateescape")


def as_decoded(file_text: str, codec: str) -> str:
    return encode(file_text, "utf-8").decode(codec)


def _is_weak_guess(guess: str, sample: bytes) -> bool:
    """Letter statistics say little about a lone `£` or `ï`, which is most often Windows-1252."""
    if _UNLIKE_WESTERN.search(sample):
        return False
    if guess in _OTHER_LATIN:
        return sum(byte > 0x7F for byte in sample) <= _MAX_INCONCLUSIVE_BYTES
    return guess in _OTHER_ALPHABETS  # Their words would be runs of non-ASCII bytes.


def _non_ascii_sample(data: bytes) -> bytes:
    """Source files are mostly ASCII, which would drown the few lines that tell anything."""
    lines: list[bytes] = []
    size = 0
    for line in data.split(b"\n"):
        if not line.isascii():
            lines.append(line)
            size += len(line)
            if size > _SAMPLE_BYTES:
                break
    return b"\n".join(lines)


def _can_decode(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeError:
        return False
    return True
