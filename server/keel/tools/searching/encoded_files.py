"""Lets a search see notebooks and files in legacy encodings as `read` shows them.

ripgrep sees only bytes. So the first search also runs patterns that give such files a hit, and each
file with a suspect hit is searched again in a decoded copy.
"""

import re
import shutil
from pathlib import Path

from keel.conversation.text import sanitize_unicode
from keel.workspace.editable import to_editable
from keel.workspace.encoding import is_unicode
from keel.workspace.files import MAX_EDIT_BYTES, FileState
from keel.workspace.notebook import NOTEBOOK_SUFFIX

_NOTEBOOK_KEY = '"nbformat":'
_NOT_UTF8 = r"(?-u:(?:^|[\x00-\x09\x0b-\x7f])[\x80-\xc1]|[\xc2-\xff](?:[^\x80-\xbf\n]|$))"
_LINE_CUT = b" [... "
"""ripgrep prints this in place of the end of a long line."""


def extra_patterns(pattern: str) -> list[str]:
    """Return the regexes that find the files in which `pattern` may match only after decoding."""
    tokens = set(re.findall(r"\\.|\[\^|.", pattern))
    names_non_ascii = not pattern.isascii() or bool(tokens & {r"\x", r"\u", r"\U", r"\p", r"\P"})
    extra = []
    if names_non_ascii:
        extra.append(_NOT_UTF8)
    elif tokens & {".", "[^", r"\w", r"\W", r"\S", r"\D"}:
        # Matching bytes keeps the pattern's literals, which is what makes ripgrep fast.
        widened = re.sub(r"\\.", lambda m: r"[\w\x80-\xff]" if m[0] == r"\w" else m[0], pattern)
        extra.append(f"(?-u:{widened})")
    if names_non_ascii or tokens & {'"', r"\"", "^", "$", r"\\", r"\t"}:
        extra.append(_NOTEBOOK_KEY)
    return extra


def needs_decoding(name: str, printed: bytes, has_extra_patterns: bool) -> bool:
    """Return whether the lines that ripgrep printed for a file cannot be shown as they are."""
    if name.lower().endswith(NOTEBOOK_SUFFIX):
        return True
    if has_extra_patterns:
        return not printed.isascii() or _LINE_CUT in printed or _NOTEBOOK_KEY.encode() in printed
    return not is_unicode(printed.decode(errors="surrogateescape"))


def write_decoded_copy(path: Path, unsaved: str | None, copy: Path) -> None:
    if unsaved is not None:
        text = to_editable(FileState(path, unsaved, version=0)).text
        copy.write_bytes(sanitize_unicode(text).encode())
    elif path.stat().st_size > MAX_EDIT_BYTES:
        shutil.copyfile(path, copy)
    else:
        state = FileState(path, path.read_bytes().decode(errors="surrogateescape"))
        copy.write_bytes(to_editable(state).text.encode(errors="surrogateescape"))
