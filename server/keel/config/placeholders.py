"""Expands `{env:NAME}` and `{file:path}`. This happens after parsing, so they cannot add keys."""

import os
import re
from typing import Any

from keel.config.jsonc import KeyPath
from keel.config.layer import (
    DROPPED,
    SettingsLayer,
    child_items,
    format_key_path,
    is_permission_setting,
    read_settings_text,
)

PLACEHOLDER = re.compile(r"\{(env|file):([^{}\x00]+)\}")


def expand_placeholders(layer: SettingsLayer) -> None:
    _expand_value(layer, layer.data, ())
    layer.placeholders_expanded = True


def _expand_value(layer: SettingsLayer, value: Any, keys: KeyPath) -> Any:
    if isinstance(value, str):
        return _expand_text(layer, value, keys)
    for key, child in child_items(value):
        value[key] = _expand_value(layer, child, (*keys, key))
    return value


def _expand_text(layer: SettingsLayer, text: str, keys: KeyPath) -> Any:
    values = {match[0]: _value_of(layer, match, keys) for match in PLACEHOLDER.finditer(text)}
    missing = [placeholder for placeholder, value in values.items() if value is None]
    if not missing:
        if values:
            layer.substituted[keys] = {name: value for name, value in values.items() if value}
        return PLACEHOLDER.sub(lambda match: values[match[0]] or "", text)
    # Dropping a URL would select the provider's public host. The placeholder fails on use.
    return missing[0] if keys[-1] == "baseURL" else DROPPED


def _value_of(layer: SettingsLayer, match: re.Match[str], keys: KeyPath) -> str | None:
    kind, name = match.groups()
    if kind == "env":
        if name not in os.environ:
            layer.rejected.append(keys)
            layer.report(
                keys,
                f"{format_key_path(keys)} needs the variable {name}, which is not set. "
                "Set it in the environment that starts Keel or your editor.",
                "error" if is_permission_setting(keys) or keys == ("model",) else "warning",
                blocks=is_permission_setting(keys),
            )
        return os.environ.get(name)
    path = layer.resolve_path(name)
    layer.watched.append(path)
    try:
        return read_settings_text(path).strip()
    except OSError as error:
        layer.reject(keys, f"needs {path}, which cannot be read: {error.strerror or error}")
        return None
