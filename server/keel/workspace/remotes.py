"""Parses the ways in which people write a git repository's address in settings."""

import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from keel.conversation.errors import KeelError
from keel.workspace.folders import absolute_path

_URL = re.compile(r"(https?|ssh|git)://\w\S*|file:///.+")
_SCP = re.compile(r"(\w[\w.-]*@)?\w[\w.-]*:(?!//|[:-])\S+")
_OWNER_AND_NAME = re.compile(r"\w[\w-]*/[\w.-]+")
_HOST_AND_PATH = re.compile(r"\w[\w-]*(\.[\w-]+)+/\S+")
_BRANCH = re.compile(r"(?!-)[^\s~^:?*\[\\]+")
_CREDENTIALS = re.compile(r"(?<=://)[^/]\S*@|(?<=\?)\S+")
"""Matches the user info before the host, and the query string."""


@dataclass(frozen=True, slots=True, repr=False)
class GitRemote:
    url: str
    """The URL may hold credentials, so it goes to git and nowhere else."""
    branch: str | None

    @property
    def slug(self) -> str:
        """A folder name for the clone, which stays the same when a password changes."""
        address = _CREDENTIALS.sub("", self.url).rstrip("/?")
        name = re.split(r"[/:]", address)[-1].removesuffix(".git")
        identity = re.sub(r"(?<=://)[^/]*@", "", self.url), self.branch
        digest = sha256(ascii(identity).encode()).hexdigest()[:10]
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{digest}"

    def redact(self, message: str) -> str:
        """Mask credentials. Git hides only passwords, and only in an address that it can parse."""
        message = _CREDENTIALS.sub("", message)
        credentials = ":".join(_CREDENTIALS.findall(self.url)).removeprefix("git@")
        pieces = {*re.split(r"[:/@&=]", credentials), *re.split(r"[:/@&=]", unquote(credentials))}
        for piece in sorted(pieces - {""}, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", message)
        return message


def parse_remote(written: str, branch: str | None, home: Path) -> GitRemote:
    """Parse an address, rejecting any that git could take for an option or a program to run."""
    if branch is not None and not (_BRANCH.fullmatch(branch) and branch.isprintable()):
        raise KeelError('its "branch" is not the name of a branch or tag')
    if written.isprintable():
        if written.startswith((".", "/", "~")):
            return GitRemote(absolute_path(written, home).as_uri(), branch)
        if _URL.fullmatch(written) or _SCP.fullmatch(written):
            return GitRemote(written, branch)
        if _OWNER_AND_NAME.fullmatch(written):
            return GitRemote(f"https://github.com/{written}", branch)
        if _HOST_AND_PATH.fullmatch(written):
            return GitRemote(f"https://{written}", branch)
    raise KeelError(
        'its "repository" must be owner/repo, host/path, user@host:path, a local path, '
        "or an https, http, ssh, git or file URL"
    )
