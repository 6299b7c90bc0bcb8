"""Reads the settings of one folder: the user's file, then the project's, then the editor's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import json5
import msgspec

from keel.config.findings import Finding
from keel.config.settings import Permission, Settings
from keel.config.text import read_text
from keel.config.trust import Trust
from keel.conversation.errors import KeelError
from keel.locations import config_folder

Json = dict[str, Any]

_NAMES = ("keel.json", "keel.jsonc")
# The others name a provider or a program, which a repository must not choose for the user.
_PROJECT_KEYS = frozenset({"effort", "tool_output", "hover"})


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    """Paths in `skills.paths` and `references` are absolute."""
    permissions: tuple[Permission, ...] = ()
    """The `permission` of each trusted layer, the one that wins last."""
    tightening: tuple[Permission, ...] = ()
    """That of each layer which may only make decisions stricter."""
    findings: tuple[Finding, ...] = ()
    """What was found but not used. With an error among them, no prompt runs."""
    watched: tuple[Path, ...] = ()
    """The files whose change calls for loading again."""


def settings_files(folder: Path) -> list[Path]:
    """Every file that `load_settings` looks for."""
    return [place / name for place in (config_folder(), folder) for name in _NAMES]


def load_settings(folder: Path, editor: Json, trust: Trust) -> Loaded:
    watched = tuple(settings_files(folder))
    try:
        settings, notes = _load(folder, editor)
    except KeelError as error:
        return Loaded(
            Settings(), findings=(Finding(None, str(error), level="error"),), watched=watched
        )
    findings = tuple(Finding(None, note) for note in notes)
    return Loaded(settings, (settings.permission,), findings=findings, watched=watched)


def _load(folder: Path, editor: Json) -> tuple[Settings, list[str]]:
    merged: Json = {}
    notes: list[str] = []
    layers = [(path, _read(path)) for path in settings_files(folder) if path.exists()]
    for path, layer in [*layers, (None, editor)]:
        origin = path or "The editor's Keel settings"
        try:
            msgspec.convert(layer, Settings)
        except msgspec.ValidationError as error:
            raise KeelError(f"{origin}: {error}. Correct or remove that setting.") from None
        for key, value in layer.items():
            if key not in Settings.__struct_fields__:
                notes += [f"{origin}: `{key}` is not a setting."] * (key != "$schema")
            elif path and path.parent != config_folder() and key not in _PROJECT_KEYS:
                notes.append(f"{origin}: `{key}` is only read from your own settings.")
            else:
                merged[key] = _merged(merged.get(key), value)
    return msgspec.convert(merged, Settings), notes


def _read(path: Path) -> Any:
    try:
        return json5.loads(read_text(path).strip() or "{}")
    except (OSError, ValueError) as error:
        raise KeelError(f"{path} cannot be read: {error}") from None


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return over
