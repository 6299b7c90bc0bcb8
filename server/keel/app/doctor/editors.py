"""Checks the editors that are installed. One that is not set up may not be in use, so it warns."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

from keel.app.doctor.check import Check
from keel.app.doctor.machine import CANNOT_RUN, first_line_of

_OLDEST_NEOVIM = (0, 11)
# Under the home folder. They are read directly, since asking VS Code makes it write files.
_EXTENSION_FOLDERS = {
    "code": (".vscode", ".vscode-server"),
    "code-insiders": (".vscode-insiders",),
    "codium": (".vscode-oss",),
    "code-server": (".local/share/code-server",),
}
_ABSENT = "Not on the PATH."


def check_neovim() -> Check:
    if not (nvim := shutil.which("nvim")):
        return Check("Neovim", "skip", _ABSENT)
    try:
        # Even for this, it would make a log file.
        said = first_line_of([nvim, "--version"], os.environ | {"NVIM_LOG_FILE": os.devnull})
    except CANNOT_RUN as error:
        return Check("Neovim", "warn", f"It does not run ({error}). Install it again.")
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_NEOVIM:
        oldest = ".".join(map(str, _OLDEST_NEOVIM))
        return Check("Neovim", "warn", f"{said} is too old. Install {oldest} or later.")
    return Check("Neovim", "ok", f"{said}. In it, `:checkhealth keel` checks the plugin.")


def check_vscode() -> Check:
    for folders in _EXTENSION_FOLDERS.values():
        for folder in folders:
            for extension in (Path.home() / folder / "extensions").glob("keel.keel-*"):
                return Check("VS Code", "ok", f"The extension is in {extension}.")
    for program in filter(shutil.which, _EXTENSION_FOLDERS):
        fix = f"Run `{program} --install-extension keel.vsix`; see docs/vscode.md."
        return Check("VS Code", "warn", f"Keel's extension is not installed. {fix}")
    return Check("VS Code", "skip", _ABSENT)


def check_helix(folder: Path) -> Check:
    if not (shutil.which("hx") or shutil.which("helix")):
        return Check("Helix", "skip", _ABSENT)
    own = _helix_folder() / "languages.toml"
    languages: dict[str, list[str]] = {}
    command = None
    for file in filter(Path.exists, (own, folder / ".helix" / "languages.toml")):
        try:
            config = tomllib.loads(file.read_text("utf-8"))
            command = config.get("language-server", {}).get("keel", {}).get("command", command)
            languages |= _servers_by_language(config)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            return Check("Helix", "warn", f"{file} cannot be read ({error}). Correct it.")
    if command is None:
        fix = 'with `command = "keel"` and `args = ["lsp"]`; see docs/editors.md.'
        return Check("Helix", "warn", f"Add `[language-server.keel]` to {own}, {fix}")
    if not shutil.which(str(command)):
        fix = f"Give `command` the full path in {own}."
        return Check("Helix", "FAIL", f"It starts `{command}`, which is not found. {fix}")
    if not (served := [name for name, servers in languages.items() if "keel" in servers]):
        fix = f'Add "keel" to the `language-servers` of each `[[language]]` in {own}.'
        return Check("Helix", "warn", f"No language uses Keel. {fix}")
    return Check("Helix", "ok", f"Keel serves {', '.join(map(str, served))}.")


def _helix_folder() -> Path:
    """Helix follows the XDG convention on macOS too."""
    variable = "APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".config", "helix")


def _servers_by_language(config: dict[str, Any]) -> dict[str, list[str]]:
    """A server is given by its name, or by a table that also limits its features."""
    return {
        language["name"]: [each if isinstance(each, str) else each["name"] for each in servers]
        for language in config.get("language", [])
        if (servers := language.get("language-servers")) is not None
    }
