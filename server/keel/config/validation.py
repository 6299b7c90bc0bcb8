"""Validates a layer against `Settings`, reporting and dropping whatever Keel cannot use."""

import difflib
import json
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import inspect

from keel.config.jsonc import KeyPath
from keel.config.layer import (
    DROPPED,
    SettingsLayer,
    child_items,
    contains_restriction,
    format_key_path,
)
from keel.config.opencode import child_objects, objects_with_permissions
from keel.config.placeholders import PLACEHOLDER
from keel.config.rule_names import find_rule_problems
from keel.config.settings import Settings

_MAX_NUMBER = 2**53
_KINDS: dict[type[inspect.Type], tuple[str, tuple[type, ...]]] = {
    inspect.StrType: ("text", (str,)),
    inspect.BoolType: ("true or false", (bool,)),
    inspect.IntType: ("a whole number", (int,)),
    inspect.FloatType: ("a number", (int, float)),
    inspect.NoneType: ("null", (type(None),)),
    inspect.VarTupleType: ("a list", (list,)),
    inspect.DictType: ("an object", (dict,)),
    inspect.StructType: ("an object", (dict,)),
}
# These are settings of other agents for features that Keel lacks, by the object that holds them.
_UNSUPPORTED_SETTINGS = {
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
    for pattern, names in _UNSUPPORTED_SETTINGS.items():
        for keys, parent in _objects_at(layer.data, pattern):
            for key in [key for key in parent if key in names.split()]:
                parent[key] = DROPPED
                name = format_key_path((*keys, key))
                layer.report((*keys, key), f"{name} is not used: Keel has no such feature.")


def _objects_at(
    value: Any, pattern: tuple[str, ...], keys: KeyPath = ()
) -> list[tuple[KeyPath, Any]]:
    if not pattern:
        return [(keys, value)]
    inner = [(key, child) for key, child in child_objects(value) if pattern[0] in ("*", key)]
    return [pair for key, child in inner for pair in _objects_at(child, pattern[1:], (*keys, key))]


def validate_layer(layer: SettingsLayer) -> None:
    _validate_value(layer, layer.data, _settings_type(), ())


def validate_rules(layer: SettingsLayer) -> None:
    for keys, owner in objects_with_permissions(layer.data):
        for problem in find_rule_problems(owner.get("permission"), layer.is_foreign):
            key_path = (*keys, "permission", *problem.keys)
            ending = "" if problem.message.endswith("?") else "."
            message = f"{format_key_path(key_path)} {problem.message}{ending}"
            if problem.blocks:
                layer.report_blocking(key_path, message)
            else:
                layer.report(key_path, message, "info")


def walk_settings(
    kind: inspect.Type | None = None, keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], inspect.Field]]:
    """Yield every setting, parents first. `<name>` stands for a key that the user chooses."""
    for member in union_members(kind or _settings_type()):
        if isinstance(member, inspect.DictType):
            yield from walk_settings(member.value_type, (*keys, "<name>"))
        elif isinstance(member, inspect.StructType):
            for field in member.fields:
                yield (*keys, field.encode_name), field
                yield from walk_settings(field.type, (*keys, field.encode_name))


def union_members(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return union_members(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [member for option in kind.types for member in union_members(option)]
    return [kind]


def describe_type(kind: inspect.Type) -> str:
    members = [member for member in union_members(kind) if not isinstance(member, inspect.NoneType)]
    return " or ".join(map(_describe_member, members))


@cache
def _settings_type() -> inspect.Type:
    return inspect.type_info(Settings)


def _validate_value(layer: SettingsLayer, value: Any, kind: inspect.Type, keys: KeyPath) -> Any:
    members = union_members(kind)
    is_empty_from_editor = value == [] and layer.path is None
    if is_empty_from_editor and not any(_matches_type(layer, value, member) for member in members):
        value = {}  # Lua writes an empty table as a list.
    member = next((member for member in members if _matches_type(layer, value, member)), None)
    if member is None:
        layer.reject(keys, f"must be {describe_type(kind)}", value)
        return DROPPED
    if isinstance(member, inspect.StructType):
        return _validate_struct(layer, value, member, keys)
    if isinstance(member, inspect.DictType | inspect.VarTupleType):
        inner = member.value_type if isinstance(member, inspect.DictType) else member.item_type
        for key, child in child_items(value):
            value[key] = _validate_value(layer, child, inner, (*keys, key))
    return value


def _validate_struct(
    layer: SettingsLayer, value: Any, member: inspect.StructType, keys: KeyPath
) -> Any:
    fields = {field.encode_name: field for field in member.fields}
    for key, child in child_items(value):
        if key in fields:
            value[key] = _validate_value(layer, child, fields[key].type, (*keys, key))
        else:
            value[key] = DROPPED
            hint = _suggest_key(key, list(fields), keys)
            message = f"{format_key_path((*keys, key))} is not a setting"
            if contains_restriction((*keys, key), child):
                message += ", so its rules cannot be enforced"
                layer.report_blocking((*keys, key), f"{message}. {hint}")
            else:
                layer.report((*keys, key), f"{message}. {hint}")
    required = [name for name, field in fields.items() if field.required]
    if missing := [name for name in required if name not in value]:
        layer.reject(keys, f"needs {' and '.join(f'`{name}`' for name in missing)}")
    return DROPPED if any(value.get(name, DROPPED) is DROPPED for name in required) else value


def _matches_type(layer: SettingsLayer, value: Any, member: inspect.Type) -> bool:
    if isinstance(member, inspect.AnyType):
        return _is_finite(value)
    if isinstance(member, inspect.LiteralType):
        # A placeholder is checked again once it is filled in.
        is_pending = isinstance(value, str) and bool(PLACEHOLDER.search(value))
        return value in member.values or (is_pending and not layer.placeholders_expanded)
    if type(value) not in _KINDS[type(member)][1] or (isinstance(value, str) and "\0" in value):
        return False
    if not isinstance(member, inspect.IntType | inspect.FloatType):
        return True
    if member.gt is not None and value <= member.gt:
        return False
    if member.le is not None and value > member.le:
        return False
    # The last comparison is also false for NaN.
    return (member.ge is None or value >= member.ge) and bool(abs(value) <= _MAX_NUMBER)


def _is_finite(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return all(_is_finite(child) for _, child in child_items(value))


def _describe_member(member: inspect.Type) -> str:
    if isinstance(member, inspect.LiteralType):
        return "one of " + ", ".join(json.dumps(value) for value in member.values)
    if isinstance(member, inspect.AnyType):
        return "JSON without NaN or Infinity"
    description = _KINDS[type(member)][0]
    if isinstance(member, inspect.IntType | inspect.FloatType):
        if member.gt is not None:
            description += f" above {member.gt}"
        if member.ge is not None:
            description += f" from {member.ge}"
        if member.le is not None:
            description += f" to {member.le}"
    return description


def _suggest_key(key: str, siblings: list[str], keys: KeyPath) -> str:
    wanted = _normalize_key(key)
    spellings = {_normalize_key(name): name for name in siblings}
    if wanted in spellings:
        return f"Did you mean `{spellings[wanted]}`?"
    all_paths = (path for path, _ in walk_settings())
    paths = [path for path in all_paths if wanted in map(_normalize_key, (path[-1], "".join(path)))]
    if paths:
        path = max(paths, key=lambda path: sum(a == b for a, b in zip(path, keys, strict=False)))
        place = f"inside {format_key_path(path[:-1])}" if path[:-1] else "at the top level"
        return f"`{path[-1]}` belongs {place}."
    if closest := difflib.get_close_matches(wanted, spellings, n=1, cutoff=0.7):
        return f"Did you mean `{spellings[closest[0]]}`?"
    return f"The keys here are {', '.join(siblings)}." if keys else "See Keel's docs/settings.md."


def _normalize_key(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))
