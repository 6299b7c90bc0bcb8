"""Lets a commit be signed through an agent, while the private keys stay out of the sandbox."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from keel.locations import find_program
from keel.tools.sandboxing.repository import Repository

_PUBLIC_GPG_FILES = (
    "pubring.kbx",
    "pubring.gpg",
    "trustdb.gpg",
    "gpg.conf",
    "public-keys.d",
    "common.conf",
)
_TRUE = ("true", "yes", "on", "1", "")


@dataclass(frozen=True, slots=True)
class SigningPaths:
    readable: list[Path] = field(default_factory=list)
    substitutes: dict[Path, Path] = field(default_factory=dict)


def signing_paths(repository: Repository, environment: Mapping[str, str]) -> SigningPaths:
    if repository.setting("commit.gpgsign") not in _TRUE:
        return SigningPaths()
    if repository.setting("gpg.format") == "ssh":
        key = (repository.setting("user.signingkey") or "").removesuffix(".pub")
        paths = Path(f"{key}.pub").expanduser(), Path(environment.get("SSH_AUTH_SOCK", ""))
        return SigningPaths([path for path in paths if path.is_absolute()])
    try:
        _gpgconf(environment, "--launch", "gpg-agent")
        home, socket, restricted = (
            Path(_gpgconf(environment, "--list-dirs", name))
            for name in ("homedir", "agent-socket", "agent-extra-socket")
        )
    except (OSError, subprocess.SubprocessError):  # Git then reports that it cannot sign.
        return SigningPaths()
    # The ordinary socket would export keys. Without a runtime folder, gpg looks in its home.
    sockets = dict.fromkeys([socket, home / socket.name], restricted)
    return SigningPaths([home / name for name in _PUBLIC_GPG_FILES], sockets)


def _gpgconf(environment: Mapping[str, str], *arguments: str) -> str:
    program = find_program("gpgconf")
    output = subprocess.check_output([program, *arguments], env=environment, text=True, timeout=10)
    return unquote(output.rstrip("\n"))
