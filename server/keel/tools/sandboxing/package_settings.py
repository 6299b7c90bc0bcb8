"""Gives commands the package managers' settings that hold a token, without the token."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from keel.locations import ensure_private_folder
from keel.permissions.paths import PathPolicy
from keel.permissions.sandbox.links import resolve_trusted
from keel.tools.sandboxing.toolchains import CREDENTIAL, LINE_BASED_SETTINGS

_USER_IN_URL = re.compile(rb"(?<=://)[^/\s]*@")
_SECRET_SETTING = re.compile(rb"(?i)[^=]*(?:auth|token|secret|passw|key)[\w\"'-]*\s*(?:[=:]|\s\S)")
_MULTILINE_STRING = re.compile(rb"\"\"\"|'''")


def substitutes(policy: PathPolicy, folder: Path, has_secrets: bool) -> Iterator[tuple[Path, Path]]:
    """Yield each settings file with the file to show in its place. Copies go into `folder`."""
    for path in map(Path.home().resolve().joinpath, LINE_BASED_SETTINGS):
        with suppress(OSError):
            if not (path.is_file() and CREDENTIAL.search(text := path.read_bytes())):
                continue
            real = resolve_trusted(path, policy.folders)
            if real and not any(policy.restriction("read", name) for name in (path, real)):
                yield path, real if has_secrets else _write_copy(text, folder)


def _write_copy(text: bytes, folder: Path) -> Path:
    text = b"" if _MULTILINE_STRING.search(text) else b"".join(_public_lines(text))
    copy = ensure_private_folder(folder) / f"settings-{hashlib.sha256(text).hexdigest()[:16]}"
    if not copy.exists():
        copy.write_bytes(text)
    return copy


def _public_lines(text: bytes) -> Iterator[bytes]:
    """Leave out comments, and each secret setting with the indented lines that continue it."""
    secret_indent = None
    for line in _USER_IN_URL.sub(b"", text).splitlines(keepends=True):
        indent, content = len(line) - len(line.lstrip()), line.strip()
        is_continued = secret_indent is not None and indent > secret_indent
        if is_continued or not content or content.startswith((b"#", b";")):
            continue
        is_secret = CREDENTIAL.search(line) or _SECRET_SETTING.match(line)
        secret_indent = indent if is_secret else None
        if not is_secret:
            yield line
