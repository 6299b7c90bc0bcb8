"""Checks the installed editors. One that is not set up may be unused, so that is a warning."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from keel.app.doctor.check import Check
from keel.app.doctor.machine import CANNOT_RUN, first_line_of

_MIN_NEOVIM_VERSION = (0, 11)
# These are under the home folder. They are read directly, since running VS Code writes files.
_EXTENSION_FOLDERS = {
    "code": (".vscode", ".vscode-server"),
    "code-insiders": (".vscode-insiders",),
    "codium": (".vscode-oss",),
    "code-server": (".local/share/code-server",),
}
_NOT_INSTALLED = "Not on the PATH."


def check_neovim() -> Check:
    if not (nvim := shutil.which("nvim")):
        return Check("Neovim", "skip", _NOT_INSTALLED)
    try:
        # Neovim creates a log file even for `--version`.
        version = first_line_of([nvim, "--version"], os.environ | {"NVIM_LOG_FILE": os.devnull})
    except CANNOT_RUN as error:
        return Check("Neovim", "warn", f"It does not run ({error}). Install it again.")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _MIN_NEOVIM_VERSION:
        minimum = ".".join(map(str, _MIN_NEOVIM_VERSION))
        return Check("Neovim", "warn", f"{version} is too old. Install {minimum} or later.")
    return Check("Neovim", "ok", f"{version}. In it, `:checkhealth keel` checks the plugin.")


def check_vscode() -> Check:
    for folders in _EXTENSION_FOLDERS.values():
        for folder in folders:
            for extension in (Path.home() / folder / "extensions").glob("keel.keel-*"):
                return Check("VS Code", "ok", f"The extension is in {extension}.")
    for program in filter(shutil.which, _EXTENSION_FOLDERS):
        fix = f"Run `{program} --install-extension keel.vsix`; see docs/vscode.md."
        return Check("VS Code", "warn", f"Keel's extension is not installed. {fix}")
    return Check("VS Code", "skip", _NOT_INSTALLED)


def check_helix(folder: Path) -> Check:
    if not (shutil.which("hx") or shutil.which("helix")):
        return Check("Helix", "skip", _NOT_INSTALLED)
    user_file = _helix_folder() / "languages.toml"
    languages: dict[str, list[str]] = {}
    command = None
    for file in filter(Path.exists, (user_file, folder / ".helix" / "languages.toml")):
        try:
            config = tomllib.loads(file.read_text("utf-8"))
            command = config.get("language-server", {}).get("keel", {}).get("command", command)
            languages |= _servers_by_language(config)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            return Check("Helix", "warn", f"{file} cannot be read ({error}). Correct it.")
    if command is None:
        fix = 'with `command = "keel"` and `args = ["lsp"]`; see docs/editors.md.'
        return Check("Helix", "warn", f"Add `[language-server.keel]` to {user_file}, {fix}")
    if not shutil.which(str(command)):
        fix = f"Give `command` the full path in {user_file}."
        return Check("Helix", "FAIL", f"It starts `{command}`, which is not found. {fix}")
    if not (served := [name for name, servers in languages.items() if "keel" in servers]):
        fix = f'Add "keel" to the `language-servers` of each `[[language]]` in {user_file}.'
        return Check("Helix", "warn", f"No language uses Keel. {fix}")
    return Check("Helix", "ok", f"Keel serves {', '.join(map(str, served))}.")


def _helix_folder() -> Path:
    """Return Helix's configuration folder, which follows the XDG convention on macOS too."""
    variable = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".config", "helix")


def _servers_by_language(config: dict[str, Any]) -> dict[str, list[str]]:
    """List each language's servers, which are given as a name or as a table with a name."""
    return {
        language["name"]: [item if isinstance(item, str) else item["name"] for item in servers]
        for language in config.get("language", [])
        if (servers := language.get("language-servers")) is not None
    }
