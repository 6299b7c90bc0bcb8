"""`{env:NAME}` and `{file:path}`. They are filled in after parsing, so they cannot add a key."""

import os
import re
from typing import Any

from keel.config.jsonc import Keys
from keel.config.layer import LEFT_OUT, Layer, children, is_rule, named, read_small

PLACEHOLDER = re.compile(r"\{(env|file):([^{}\x00]+)\}")


def fill(layer: Layer) -> None:
    _fill(layer, layer.data, ())
    layer.filled = True


def _fill(layer: Layer, value: Any, keys: Keys) -> Any:
    if isinstance(value, str):
        return _filled(layer, value, keys)
    for key, child in children(value):
        value[key] = _fill(layer, child, (*keys, key))
    return value


def _filled(layer: Layer, text: str, keys: Keys) -> Any:
    values = {match[0]: _value_of(layer, match, keys) for match in PLACEHOLDER.finditer(text)}
    missing = [placeholder for placeholder, value in values.items() if value is None]
    if not missing:
        if values:
            layer.substituted[keys] = {name: value for name, value in values.items() if value}
        return PLACEHOLDER.sub(lambda match: values[match[0]] or "", text)
    # With no address, the provider's public host would be called. This one is refused on use.
    return missing[0] if keys[-1] == "baseURL" else LEFT_OUT


def _value_of(layer: Layer, match: re.Match[str], keys: Keys) -> str | None:
    kind, name = match.groups()
    if kind == "env":
        if name not in os.environ:
            layer.rejected.append(keys)
            layer.report(
                keys,
                f"{named(keys)} needs the variable {name}, which is not set. "
                "Set it in the environment that starts Keel or your editor.",
                "error" if is_rule(keys) or keys == ("model",) else "warning",
                blocks=is_rule(keys),
            )
        return os.environ.get(name)
    path = layer.absolute(name)
    layer.watched.append(path)
    try:
        return read_small(path).strip()
    except OSError as error:
        layer.reject(keys, f"needs {path}, which cannot be read: {error.strerror or error}")
        return None
