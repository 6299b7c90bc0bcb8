"""Reads the settings of one folder: the user's files, then the project's, then the editor's."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from keel.config.findings import Finding
from keel.config.layer import Json as Json
from keel.config.layer import SettingsLayer, deep_merge, is_endpoint_setting, without_dropped
from keel.config.opencode import objects_with_permissions, translate_opencode
from keel.config.placeholders import expand_placeholders
from keel.config.restrictions import KEEL_NAMES, OPENCODE_NAMES, Restrictions
from keel.config.ruleset import Ruleset, make_ruleset
from keel.config.sandbox import (
    expand_sandbox_switch,
    merge_sandbox,
    normalize_sandbox,
    validate_sandbox,
)
from keel.config.settings import Settings
from keel.config.trust import TrustStore
from keel.config.trust_filter import TrustFilter
from keel.config.validation import drop_unsupported_settings, validate_layer, validate_rules
from keel.locations import config_folder, opencode_folder

_INVALID = "(invalid setting)"
"""Replaces an unreadable model or URL, so that a request fails and no default is used."""


@dataclass(frozen=True)
class McpOrigin:
    """Where an MCP server is defined."""

    path: str | None = None
    line: int = 0
    substituted: dict[str, str] = field(default_factory=dict)
    """The value of each placeholder, which no message may show."""


@dataclass(frozen=True)
class LoadedSettings:
    settings: Settings
    """Paths in `skills.paths`, `references` and `sandbox` are absolute."""
    permissions: tuple[Ruleset, ...] = ()
    """The `permission` of each trusted layer. Later ones win."""
    tightening: tuple[Ruleset, ...] = ()
    """The `permission` of each layer that may only make decisions stricter."""
    findings: tuple[Finding, ...] = ()
    """The problems and notes from loading. While one of them `blocks`, no prompt runs."""
    watched: tuple[Path, ...] = ()
    """The settings must be reloaded when one of these files changes."""
    mcp_origins: dict[str, McpOrigin] = field(default_factory=dict)


@dataclass(frozen=True)
class EditorSettings:
    values: Json = field(default_factory=dict)
    needs_trust: bool = False
    """True if the editor may have read the values from the project's files."""
    startup: Json = field(default_factory=dict)
    """The settings that the editor started the server with. `values` overrides them."""
    misplaced: Json = field(default_factory=dict)
    """Settings that were given in the wrong place. Their deny and ask rules still apply."""


def load_settings(
    folder: Path, trust: TrustStore, editor: EditorSettings | None = None
) -> LoadedSettings:
    folders = _folders_from_root(folder)
    locations = [_user_location(), *(_project_location(path, folders[0]) for path in folders)]
    layers: list[SettingsLayer] = []
    tightening: list[Ruleset] = []
    findings: list[Finding] = []
    for location in locations:
        for path in filter(os.path.lexists, location.files):
            if shadowed := location.shadowed(path):
                findings.append(shadowed)
            elif all(layer.path != path for layer in layers):  # The user's folder may be open.
                layers.append(layer := SettingsLayer(path, path.parent))
                layer.read()
                tightening += _process_layer(layer, location.root, trust, layers[:-1])
    editor = editor or EditorSettings()
    for values, needs_trust in ((editor.startup, False), (editor.values, editor.needs_trust)):
        layers.append(layer := SettingsLayer(None, folder))
        layer.set_data(values)
        root = folders[0] if needs_trust else None
        tightening += _process_layer(layer, root, trust, layers[:-1])

    restrictions = Restrictions(already_read={layer.path for layer in layers})
    for path in _user_location().opencode:
        restrictions.add_file(path)
    restrictions.add_machine(folder)
    for project_folder in folders:
        restrictions.add_folder(project_folder, folder)
    restrictions.add_above(folders[0])
    restrictions.add_values(editor.misplaced, folder)
    tightening += restrictions.rulesets
    findings += [finding for layer in layers for finding in _findings_of(layer)]
    findings += restrictions.findings
    watched = [*_user_location().keel, *restrictions.watched]
    watched += [path for layer in layers for path in layer.watched]
    return LoadedSettings(
        _merge_layers(layers),
        tuple(
            make_ruleset(layer, keys, owner["permission"])
            for layer in layers
            for keys, owner in objects_with_permissions(layer.data)
            if "permission" in owner
        ),
        tuple(tightening),
        tuple(findings),
        tuple(dict.fromkeys(map(path_to_watch, watched))),
        _mcp_origins(layers),
    )


def check_settings(path: Path, text: str, folder: Path, trust: TrustStore) -> list[Finding]:
    """Return what `load_settings` would report for `path` if `text` were saved there."""
    location = _user_location()
    if path.resolve() not in [file.resolve() for file in location.files]:
        owner_folder = (
            path.parent.parent if path.parent.name in (".keel", ".opencode") else path.parent
        )
        root = _folders_from_root(folder)[0]
        location = _project_location(
            owner_folder, root if owner_folder.is_relative_to(root) else owner_folder
        )
    if shadowed := location.shadowed(path):
        rules, layer = Restrictions(), SettingsLayer(path, path.parent, only_rules=True)
        layer.read(text)
        rules.add_layer(layer)
        return [shadowed, *rules.findings]
    layer = SettingsLayer(path, path.parent)
    layer.read(text)
    _process_layer(layer, location.root, trust, [])
    return _findings_of(layer)


def is_settings_file(path: Path) -> bool:
    return path.name in (*KEEL_NAMES, *OPENCODE_NAMES) or path in _user_location().files


@dataclass(frozen=True)
class _Location:
    keel: list[Path]
    opencode: list[Path]
    """If one of Keel's files exists, only the deny and ask rules of these are used."""
    root: Path | None
    """The project's root, or None for the user's own settings."""

    @property
    def files(self) -> list[Path]:
        return [*self.keel, *self.opencode]

    def shadowed(self, path: Path) -> Finding | None:
        if path in self.opencode and (keel_file := next(filter(os.path.lexists, self.keel), None)):
            message = f"Only its deny and ask rules are used: {keel_file} takes its place."
            message = message
            return Finding(str(path), message, level="info", state="shadowed")
        return None


def _user_location() -> _Location:
    keel = [config_folder() / name for name in KEEL_NAMES]
    opencode = [opencode_folder() / name for name in ("config.json", *OPENCODE_NAMES)]
    return _Location(keel, opencode, None)


def _project_location(folder: Path, root: Path) -> _Location:
    keel_files = [parent / name for parent in (folder, folder / ".keel") for name in KEEL_NAMES]
    opencode = [
        parent / name for parent in (folder, folder / ".opencode") for name in OPENCODE_NAMES
    ]
    return _Location(keel_files, opencode, root)


def _folders_from_root(folder: Path) -> list[Path]:
    upwards = [folder, *folder.parents]
    depth = next((n for n, parent in enumerate(upwards) if os.path.lexists(parent / ".git")), 0)
    return upwards[depth::-1]


def path_to_watch(path: Path) -> Path:
    """Return `path`, or a folder above it if it is a link loop or in an unreadable folder."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError:
        return path_to_watch(path.parent)
    return path


def _process_layer(
    layer: SettingsLayer, root: Path | None, trust: TrustStore, earlier: list[SettingsLayer]
) -> list[Ruleset]:
    """Reduce `layer.data` to what is used, and return the rules that may only tighten."""
    translate_opencode(layer)
    expand_sandbox_switch(layer)
    drop_unsupported_settings(layer)
    validate_layer(layer)
    validate_rules(layer)
    validate_sandbox(layer)
    is_sandbox_on = merge_sandbox(earlier).get("enabled", True)
    tightening = TrustFilter(layer, root, trust, is_sandbox_on).apply() if root else []
    expand_placeholders(layer)
    validate_layer(layer)
    validate_sandbox(layer)
    layer.data = without_dropped(layer.data)
    _mark_invalid_endpoints(layer)
    normalize_sandbox(layer)
    if paths := layer.data.get("skills", {}).get("paths"):
        paths[:] = [os.path.realpath(layer.resolve_path(path)) for path in paths]
    for reference in layer.data.get("references", {}).values():
        if reference.get("path"):
            reference["path"] = os.path.realpath(layer.resolve_path(reference["path"]))
    for provider in layer.data.get("provider", {}).values():
        if (options := provider.get("options", {})).get("caFile"):
            options["caFile"] = str(layer.resolve_path(options["caFile"]))
    return tightening


def _mark_invalid_endpoints(layer: SettingsLayer) -> None:
    """Keep a request from going to a default host in place of the one that the user meant."""
    for keys in filter(is_endpoint_setting, layer.rejected):
        if keys[0] == "model":
            layer.data["model"] = _INVALID
        elif len(keys) == 1:
            layer.report_blocking(keys, "No prompt runs while `provider` cannot be read.")
        else:
            provider = layer.data.setdefault("provider", {}).setdefault(keys[1], {})
            options = provider.setdefault("options", {})
            if keys[-1] != "baseURL" or "baseURL" not in options:
                options["baseURL"] = _INVALID


def _mcp_origins(layers: list[SettingsLayer]) -> dict[str, McpOrigin]:
    """Attribute each MCP server to the last layer that gives its command or URL."""
    origins: dict[str, McpOrigin] = {}
    for layer in layers:
        for name, server in layer.data.get("mcp", {}).items():
            if name not in origins or "command" in server or "url" in server:
                path = str(layer.path) if layer.path else None
                earlier = origins.get(name, McpOrigin()).substituted
                origins[name] = McpOrigin(path, layer.line_of(("mcp", name)), earlier)
            for keys, values in layer.substituted.items():
                if keys[:2] == ("mcp", name):
                    origins[name].substituted.update(values)
    return origins


def _findings_of(layer: SettingsLayer) -> list[Finding]:
    return sorted(dict.fromkeys(layer.findings), key=lambda finding: finding.line)


def _merge_layers(layers: list[SettingsLayer]) -> Settings:
    """Merge objects and replace lists, but add up instructions and replace a reference whole."""
    data: Json = {}
    for layer in layers:
        instructions = [*data.get("instructions", ()), *layer.data.get("instructions", ())]
        references = data.get("references", {}) | layer.data.get("references", {})
        data = deep_merge(data, layer.data)
        data |= {"instructions": list(dict.fromkeys(instructions)), "references": references}
    return msgspec.convert(data | {"sandbox": merge_sandbox(layers)}, Settings)
