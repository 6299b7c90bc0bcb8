"""Writes pending changes in git's patch format, with the files' exact bytes."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from keel.changes.current import Content
from keel.changes.reviewing.file_diff import FileDiff
from keel.workspace.diffs import unified_diff

_NO_FILE = "/dev/null"
_LINK_MODE, _PLAIN_MODE, _EXECUTABLE_MODE = "120000", "100644", "100755"
# Bytes are handled as Latin-1 text, in which these two characters cannot occur.
_CARRIAGE_RETURN, _NO_NEWLINE = "\ue000", "\ue001"
_NEEDS_QUOTING = re.compile(r'[^ -~]|["\\]')
_ESCAPES = {"\t": r"\t", "\n": r"\n", '"': r"\"", "\\": "\\\\"}


def patch_of(diff: FileDiff, root: Path) -> bytes:
    """Name the file relative to `root`. As in git, a folder has no entry."""
    old_path, before = diff.without(diff.hunks)
    old, new = (_relative(path, root) for path in (old_path, diff.path))
    before, after = (Content() if c.kind == "folder" else c for c in (before, diff.current))
    if before.kind == after.kind:
        lines = list(_entry(old, new, before, after)) if after.kind else []
    else:
        lines = list(_entry(old, old, before, Content())) if before.kind else []
        lines += _entry(new, new, Content(), after) if after.kind else ()
    return "".join(f"{line}\n" for line in lines).encode("latin-1")


def _entry(old: str, new: str, before: Content, after: Content) -> Iterator[str]:
    left, right = _quoted(f"a/{old}"), _quoted(f"b/{new}")
    yield f"diff --git {left} {right}"
    if before.version is None:
        left = _NO_FILE
        yield f"new file mode {_git_mode(after)}"
    elif after.version is None:
        right = _NO_FILE
        yield f"deleted file mode {_git_mode(before)}"
    elif before.version.mode and after.version.mode not in (None, before.version.mode):
        yield f"old mode 10{before.version.mode:04o}"
        yield f"new mode 10{after.version.mode:04o}"
    if old != new:
        yield f"rename from {_quoted(old)}"
        yield f"rename to {_quoted(new)}"
    if before.version and after.version and before.version.digest == after.version.digest:
        return
    if _is_binary(before) or _is_binary(after):
        yield f"Binary files {left} and {right} differ"
    elif hunks := unified_diff(_marked_text(before), _marked_text(after)):
        for marker, name in (("---", left), ("+++", right)):
            yield f"{marker} {name}" + ("\t" if " " in name else "")
        hunks = hunks.replace(_CARRIAGE_RETURN, "\r")
        yield hunks.replace(_NO_NEWLINE, "\n\\ No newline at end of file")


def _is_binary(content: Content) -> bool:
    """A file that is too large to have been copied counts as binary too."""
    return content.version is not None and (content.data is None or b"\0" in content.data)


def _marked_text(content: Content) -> str:
    """Mark the line endings, which `unified_diff` leaves out."""
    text = (content.data or b"").decode("latin-1").replace("\r", _CARRIAGE_RETURN)
    return text if not text or text.endswith("\n") else f"{text}{_NO_NEWLINE}\n"


def _git_mode(content: Content) -> str:
    if content.kind == "link":
        return _LINK_MODE
    mode = (content.version.mode if content.version else None) or 0
    return _EXECUTABLE_MODE if mode & stat.S_IXUSR else _PLAIN_MODE


def _relative(path: Path, root: Path) -> str:
    name = path.relative_to(root if path.is_relative_to(root) else path.anchor)
    return os.fsencode(name.as_posix()).decode("latin-1")


def _quoted(name: str) -> str:
    escaped = _NEEDS_QUOTING.sub(lambda c: _ESCAPES.get(c[0], f"\\{ord(c[0]):03o}"), name)
    return name if escaped == name else f'"{escaped}"'
