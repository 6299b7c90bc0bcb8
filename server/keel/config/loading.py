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
from keel.config.settings import Settings
from keel.config.trust import TrustStore
from keel.config.trust_filter import TrustFilter
from keel.config.unsupported_settings import drop_unsupported_settings
from keel.config.validation import validate_layer, validate_rules
from keel.conversation.text import sanitize_unicode
from keel.locations import config_folder, opencode_folder

_INVALID = "(invalid setting)"
"""Stands for a model or an address that cannot be read. Using it fails, as a default would not."""


@dataclass(frozen=True)
class McpOrigin:
    """Where an MCP server is defined."""

    path: str | None = None
    line: int = 0
    substituted: dict[str, str] = field(default_factory=dict)
    """The text that each placeholder stood for, which no message may show."""


@dataclass(frozen=True)
class LoadedSettings:
    settings: Settings
    """Paths in `skills.paths` and `references` are absolute."""
    permissions: tuple[Ruleset, ...] = ()
    """The `permission` of each trusted layer, the one that wins last."""
    tightening: tuple[Ruleset, ...] = ()
    """That of each layer which may only make decisions stricter."""
    findings: tuple[Finding, ...] = ()
    """What was found but not used. While one of them `blocks`, no prompt runs."""
    watched: tuple[Path, ...] = ()
    """The files whose change calls for loading again."""
    mcp_origins: dict[str, McpOrigin] = field(default_factory=dict)


@dataclass(frozen=True)
class EditorSettings:
    values: Json = field(default_factory=dict)
    needs_trust: bool = False
    """The editor may have read them from the project's files."""
    startup: Json = field(default_factory=dict)
    """Those that the user's editor started the server with. They lie beneath `values`."""
    misplaced: Json = field(default_factory=dict)
    """Those that were given in the wrong place. Their deny and ask rules hold all the same."""


def load_settings(
    folder: Path, trust: TrustStore, editor: EditorSettings | None = None
) -> LoadedSettings:
    folders = _from_root_down(folder)
    places = [_user_place(), *(_project_place(each, folders[0]) for each in folders)]
    layers: list[SettingsLayer] = []
    tightening: list[Ruleset] = []
    findings: list[Finding] = []
    for place in places:
        for path in filter(os.path.lexists, place.files):
            if shadowed := place.shadowed(path):
                findings.append(shadowed)
            elif all(layer.path != path for layer in layers):  # The user's folder may be open.
                layers.append(layer := SettingsLayer(path, path.parent))
                layer.read()
                tightening += _refine(layer, place.root, trust)
    editor = editor or EditorSettings()
    for values, needs_trust in ((editor.startup, False), (editor.values, editor.needs_trust)):
        layers.append(layer := SettingsLayer(None, folder))
        layer.set_data(values)
        tightening += _refine(layer, folders[0] if needs_trust else None, trust)

    others = Restrictions(already_read={layer.path for layer in layers})
    for path in _user_place().opencode:
        others.add_file(path)
    others.add_machine(folder)
    for project_folder in folders:
        others.add_folder(project_folder, folder)
    others.add_above(folders[0])
    others.add_values(editor.misplaced, folder)
    tightening += others.rulesets
    findings += [
        *(finding for layer in layers for finding in _findings_of(layer)),
        *others.findings,
    ]
    watched = [*_user_place().own, *others.watched]
    watched += [path for layer in layers for path in layer.watched]
    return LoadedSettings(
        _combined(layers),
        tuple(
            make_ruleset(layer, keys, holder["permission"])
            for layer in layers
            for keys, holder in objects_with_permissions(layer.data)
            if "permission" in holder
        ),
        tuple(tightening),
        tuple(findings),
        tuple(dict.fromkeys(map(path_to_watch, watched))),
        _mcp_origins(layers),
    )


def check_settings(path: Path, text: str, folder: Path, trust: TrustStore) -> list[Finding]:
    """What `load_settings` would find in the file at `path`, were `text` saved there."""
    place = _user_place()
    if path.resolve() not in [each.resolve() for each in place.files]:
        home = path.parent.parent if path.parent.name in (".keel", ".opencode") else path.parent
        root = _from_root_down(folder)[0]
        place = _project_place(home, root if home.is_relative_to(root) else home)
    if shadowed := place.shadowed(path):
        rules, layer = Restrictions(), SettingsLayer(path, path.parent, only_rules=True)
        layer.read(text)
        rules.add_layer(layer)
        return [shadowed, *rules.findings]
    layer = SettingsLayer(path, path.parent)
    layer.read(text)
    _refine(layer, place.root, trust)
    return _findings_of(layer)


def is_settings_file(path: Path) -> bool:
    return path.name in (*KEEL_NAMES, *OPENCODE_NAMES) or path in _user_place().files


@dataclass(frozen=True)
class _Place:
    own: list[Path]
    opencode: list[Path]
    """Where one of Keel's own exists, only their deny and ask rules are used."""
    root: Path | None
    """The project that it belongs to. None for the user's."""

    @property
    def files(self) -> list[Path]:
        return [*self.own, *self.opencode]

    def shadowed(self, path: Path) -> Finding | None:
        if path in self.opencode and (own := next(filter(os.path.lexists, self.own), None)):
            message = sanitize_unicode(
                f"Only its deny and ask rules are used: {own} takes its place."
            )
            return Finding(sanitize_unicode(str(path)), message, level="info", state="shadowed")
        return None


def _user_place() -> _Place:
    own = [config_folder() / name for name in KEEL_NAMES]
    return _Place(
        own, [opencode_folder() / name for name in ("config.json", *OPENCODE_NAMES)], None
    )


def _project_place(folder: Path, root: Path) -> _Place:
    own = [each / name for each in (folder, folder / ".keel") for name in KEEL_NAMES]
    opencode = [each / name for each in (folder, folder / ".opencode") for name in OPENCODE_NAMES]
    return _Place(own, opencode, root)


def _from_root_down(folder: Path) -> list[Path]:
    upwards = [folder, *folder.parents]
    depth = next((n for n, each in enumerate(upwards) if os.path.lexists(each / ".git")), 0)
    return upwards[depth::-1]


def path_to_watch(path: Path) -> Path:
    """A link that loops, or a file in a locked folder, is watched through its folder."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError:
        return path_to_watch(path.parent)
    return path


def _refine(layer: SettingsLayer, root: Path | None, trust: TrustStore) -> list[Ruleset]:
    """Leaves in `layer.data` only what is used. Returns the rules that may only tighten."""
    translate_opencode(layer)
    drop_unsupported_settings(layer)
    validate_layer(layer)
    validate_rules(layer)
    tightening = TrustFilter(layer, root, trust).apply() if root else []
    expand_placeholders(layer)
    validate_layer(layer)
    layer.data = without_dropped(layer.data)
    _mark_invalid_destinations(layer)
    if paths := layer.data.get("skills", {}).get("paths"):
        paths[:] = [os.path.realpath(layer.resolve_path(path)) for path in paths]
    for reference in layer.data.get("references", {}).values():
        if reference.get("path"):
            reference["path"] = os.path.realpath(layer.resolve_path(reference["path"]))
    for provider in layer.data.get("provider", {}).values():
        if (options := provider.get("options", {})).get("caFile"):
            options["caFile"] = str(layer.resolve_path(options["caFile"]))
    return tightening


def _mark_invalid_destinations(layer: SettingsLayer) -> None:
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
    """A server belongs to the last layer that says how to reach it."""
    origins: dict[str, McpOrigin] = {}
    for layer in layers:
        for name, server in layer.data.get("mcp", {}).items():
            if name not in origins or "command" in server or "url" in server:
                path = sanitize_unicode(str(layer.path)) if layer.path else None
                earlier = origins.get(name, McpOrigin()).substituted
                origins[name] = McpOrigin(path, layer.line_of(("mcp", name)), earlier)
            for keys, values in layer.substituted.items():
                if keys[:2] == ("mcp", name):
                    origins[name].substituted.update(values)
    return origins


def _findings_of(layer: SettingsLayer) -> list[Finding]:
    return sorted(dict.fromkeys(layer.findings), key=lambda finding: finding.line)


def _combined(layers: list[SettingsLayer]) -> Settings:
    """Objects merge and lists are replaced, but for these two."""
    data: Json = {}
    for layer in layers:
        instructions = [*data.get("instructions", ()), *layer.data.get("instructions", ())]
        references = data.get("references", {}) | layer.data.get("references", {})
        data = deep_merge(data, layer.data)
        data |= {"instructions": list(dict.fromkeys(instructions)), "references": references}
    return msgspec.convert(data, Settings)
