"""Recognises the files that hold secrets or settings, by path alone."""

import fnmatch
import os
import re
from pathlib import Path

from keel.locations import cache_folder, config_folder, data_folder, opencode_folder

SETTINGS_NAMES = frozenset({"keel.json", "keel.jsonc", "opencode.json", "opencode.jsonc"})
_SECRET_NAMES = (
    ".env", ".env.*", "*.env", ".envrc", ".dev.vars",
    "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
    "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
    ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials",
    "credentials", "credentials.json", "credentials.toml", ".credentials.json",
    "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml",
    "client_secret*.json", "service-account*.json", "*.tfvars", "*.tfstate", "*.tfstate.backup",
    ".vault-token", ".my.cnf", ".mylogin.cnf", ".s3cfg", ".boto", ".dockercfg", ".terraformrc",
    "credentials.tfrc.json", ".claude.json", ".authinfo", ".msmtprc", "rclone.conf", ".xauthority",
    ".*_history", ".*-history", ".history", ".zhistory", ".histfile", ".rhistory", ".lesshst",
    ".viminfo", "*.shada", "fish_history", "consolehost_history.txt",
)  # fmt: skip
_SECRET_FOLDERS = frozenset(
    {".ssh", ".gnupg", ".aws", ".kube", ".azure", ".password-store", ".mozilla", ".zsh_sessions"}
)
# These names are ordinary ones anywhere else.
_SECRET_PLACE = re.compile(
    r"/(?:\.docker/config\.json|containers/auth\.json|gh/hosts\.yml|glab-cli/config\.yml"
    r"|\.config/(?:gcloud|op|sops|doctl|hub|google-chrome|chromium)|\.m2/settings\.xml"
    r"|\.gradle/gradle\.properties|(?:opencode|\.codex|\.?composer)/(?:mcp-)?auth\.json"
    r"|huggingface/token|share/(?:python_)?keyrings?|library/keychains|\.claude/history\.jsonl)"
    r"(?:/|\Z)"
)
_LOGIN_NAMES = frozenset(
    {".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases"}
    | {".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".cshrc", ".tcshrc", ".kshrc"}
    | {".login", ".xprofile", ".xinitrc", ".xsession", ".xsessionrc", ".pam_environment"}
    | {".gitconfig", ".vimrc", ".tmux.conf", "microsoft.powershell_profile.ps1"}
)
_LOGIN_PLACE = re.compile(
    r"/(?:\.config/(?:fish|zsh|nushell|powershell|autostart|systemd|environment\.d|git)"
    r"|\.bashrc\.d|\.local/bin|library/launchagents|start menu/programs/startup"
    r"|documents/(?:windows)?powershell)(?:/|\Z)"
)
_SAMPLE_SUFFIXES = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES)))
# Changing these makes something run later, or changes what Keel itself may do.
_PROTECTED_FOLDERS = frozenset(
    {".git", ".keel", ".opencode", ".claude", ".vscode", ".idea", ".helix", ".zed", ".vim"}
)
_PROTECTED_NAMES = SETTINGS_NAMES | {
    *(".nvim.lua", ".nvimrc", ".exrc", ".neoconf.json"),
    *(".dir-locals.el", ".dir-locals-2.el", ".kateproject", ".mcp.json"),
}


SETTINGS_FOLDERS = (".keel", ".opencode", ".claude")
_SENSITIVE_NAMES = _PROTECTED_FOLDERS | _PROTECTED_NAMES | _LOGIN_NAMES
_SENSITIVE_PLACE = re.compile(
    "|".join([*(f"/{re.escape(name)}/" for name in sorted(_SECRET_FOLDERS)), _SECRET_PLACE.pattern])
)


def has_sensitive_name(path: str) -> bool:
    """Return False, quickly, for almost every path that is neither secret nor protected."""
    name = (path := path.lower()).rpartition("/")[2]
    if name in _SENSITIVE_NAMES or name.endswith(".sublime-project"):
        return True
    return bool(_SECRET_NAME.match(name) or _SENSITIVE_PLACE.search(path))


def is_settings_file(path: str) -> bool:
    """True for a file that may hold permission rules."""
    folder, _, name = path.rpartition("/")
    is_claudes = folder.endswith("/.claude") and name.startswith("settings")
    return name in SETTINGS_NAMES or is_claudes


def is_env_file(path: Path) -> bool:
    """True for a file from which an application reads its variables."""
    name = _normalize_name(path.name)
    return name.startswith(".env") or name.endswith(".env") or name == ".dev.vars"


def is_protected_config(path: Path) -> bool:
    is_named = (name := _normalize_name(path.name)) in _PROTECTED_NAMES or name.endswith(
        ".sublime-project"
    )
    return is_named or not _PROTECTED_FOLDERS.isdisjoint(map(_normalize_name, path.parts))


def runs_at_login(path: Path) -> bool:
    """True if the user's shell, desktop or git runs this file without being asked to."""
    return _normalize_name(path.name) in _LOGIN_NAMES or bool(
        _LOGIN_PLACE.search(path.as_posix().lower())
    )


def keel_data_paths() -> list[Path]:
    """Return where Keel keeps its settings, trust, sessions, locks and cache."""
    paths = [config_folder(), data_folder(), cache_folder()]
    if store := os.environ.get("KEEL_STORE_DIR"):  # The folder may hold other things too.
        names = ("keel.db", "keel.db-wal", "keel.db-shm", "keel.db-journal", "keel.lock")
        folder = Path(os.path.expanduser(store))  # noqa: PTH111 - never raises
        paths += [folder / name for name in (*names, "locks", "outputs", "contents", "snapshots")]
    return [Path(os.path.realpath(path)) for path in paths]


def is_secret_file(path: Path) -> bool:
    name = _normalize_name(path.name)
    if name in SETTINGS_NAMES:  # The user's own can hold the providers' keys.
        folders = (config_folder(), opencode_folder())
        user_files = (str((folder / name).resolve()).lower() for folder in folders)
        return os.path.realpath(path).lower() in user_files
    if name.endswith(_SAMPLE_SUFFIXES):
        return False
    return (
        bool(_SECRET_NAME.match(name))
        or not _SECRET_FOLDERS.isdisjoint(map(str.lower, path.parts))
        or bool(_SECRET_PLACE.search(path.as_posix().lower()))
    )


def _normalize_name(name: str) -> str:
    """Lower the case and drop `::$DATA`, both of which some file systems ignore."""
    return name.lower().partition("::")[0]
