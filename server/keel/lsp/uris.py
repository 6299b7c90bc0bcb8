"""Reads `file:` URIs, however an editor spells them. `Path.as_uri` writes them."""

import errno
import os
import re
from pathlib import Path
from urllib.parse import unquote

_URI = re.compile(r"(?P<scheme>[a-zA-Z][\w+.-]*):(?://(?P<host>[^/?#]*))?(?P<path>[^?#]*)")
_DRIVE = re.compile(r"/?([a-zA-Z]):")


def split_uri(uri: str) -> tuple[str, str, str]:
    """Return the scheme, the host and the decoded path. All are empty if it is not a URI."""
    if not (match := _URI.match(uri)):
        return "", "", ""
    host, path = (unquote(match[part] or "", errors="surrogateescape") for part in ("host", "path"))
    return match["scheme"].lower(), host, path


def path_of(uri: str) -> Path | None:
    """Return the path, with symlinks unresolved, or None if this machine cannot reach it."""
    name = file_name(uri, windows=os.name == "nt")
    if not name:
        return None
    try:
        os.stat(name)  # noqa: PTH116 - called for most messages
    except OSError as error:
        if error.errno == errno.ELOOP:  # Resolving a symlink loop would raise later.
            return None
    except ValueError:
        return None
    return Path(name)


def file_name(uri: str, *, windows: bool) -> str | None:
    scheme, host, path = split_uri(uri)
    if scheme != "file" or not path.startswith("/") or "\0" in path:
        return None
    is_local = host.lower() in ("", "localhost")
    if not windows:
        return path if is_local else None
    if not is_local:
        path = f"//{host}{path}"
    elif drive := _DRIVE.match(path):
        path = f"{drive[1].upper()}:{path[drive.end() :]}"
    return path.replace("/", "\\")
