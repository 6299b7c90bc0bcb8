"""Which files are taken to hold secrets or settings. Their text is never looked at."""

import fnmatch
import os
import re
from pathlib import Path

from keel.locations import config_folder, opencode_folder

SETTINGS_NAMES = frozenset({"keel.json", "keel.jsonc", "opencode.json", "opencode.jsonc"})
_SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".envrc", ".dev.vars",
    "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
    ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials",
    "credentials", "credentials.json", "credentials.toml", ".credentials.json",
    "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml",
    "client_secret*.json", "service-account*.json", "*.tfvars", "*.tfstate", "*.tfstate.backup",
)  # fmt: skip
_SECRET_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".kube"})
_SAMPLE_SUFFIXES = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)))
# Changing these makes something run later, or changes what Keel itself may do.
_GUARDED_FOLDERS = frozenset(
    {".git", ".keel", ".opencode", ".claude", ".vscode", ".idea", ".helix", ".zed", ".vim"}
)
_GUARDED_NAMES = SETTINGS_NAMES | {
    *(".nvim.lua", ".nvimrc", ".exrc", ".neoconf.json"),
    *(".dir-locals.el", ".dir-locals-2.el", ".kateproject"),
}


def holds_settings(path: Path) -> bool:
    is_named = (name := _plain(path.name)) in _GUARDED_NAMES or name.endswith(".sublime-project")
    return is_named or not _GUARDED_FOLDERS.isdisjoint(map(_plain, path.parts))


def is_secret(path: Path) -> bool:
    name = _plain(path.name)
    if name in SETTINGS_NAMES:  # The user's own can hold the providers' keys.
        own = (
            str((folder / name).resolve()).lower()
            for folder in (config_folder(), opencode_folder())
        )
        return os.path.realpath(path).lower() in own
    if name.endswith(_SAMPLE_SUFFIXES):
        return False
    return bool(_SECRET_NAME.match(name)) or not _SECRET_FOLDERS.isdisjoint(
        map(str.lower, path.parts)
    )


def _plain(name: str) -> str:
    """Some file systems ignore case, and Windows' takes `name::$DATA` for `name`."""
    return name.lower().partition("::")[0]
