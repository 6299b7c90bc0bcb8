"""What other agents' settings ask for and Keel does not do."""

from typing import Any

from keel.config.jsonc import KeyPath
from keel.config.layer import DROPPED, SettingsLayer, format_key_path
from keel.config.opencode import child_objects

_LACKING = {
    (): "plugin plugins lsp formatter default_agent "
    "subagent_depth snapshot snapshots attachment media enabled_providers disabled_providers "
    "experimental theme keybinds tui share autoshare autoupdate username watcher server",
    ("provider", "*"): "name whitelist blacklist body",
    ("provider", "*", "options"): "timeout headerTimeout setCacheKey",
    ("provider", "*", "models", "*"): "id modelID name tool_call reasoning temperature "
    "interleaved modalities capabilities headers variants",
    ("provider", "*", "models", "*", "limit"): "input",
    ("agent", "*"): "variant temperature top_p hidden color options",
    ("command", "*"): "subtask subagent variant",
    ("mcp", "*"): "oauth codemode",
}


def drop_unsupported_settings(layer: SettingsLayer) -> None:
    for pattern, names in _LACKING.items():
        for keys, within in _at(layer.data, pattern):
            for key in [key for key in within if key in names.split()]:
                within[key] = DROPPED
                here = (*keys, key)
                layer.report(
                    here, f"{format_key_path(here)} is not used: Keel has no such feature."
                )


def _at(value: Any, pattern: tuple[str, ...], keys: KeyPath = ()) -> list[tuple[KeyPath, Any]]:
    if not pattern:
        return [(keys, value)]
    inner = [(key, child) for key, child in child_objects(value) if pattern[0] in ("*", key)]
    return [found for key, child in inner for found in _at(child, pattern[1:], (*keys, key))]
