"""Holds a layer against `Settings`: unknown keys and wrong types are reported and left out."""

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
from keel.config.opencode import objects_with_permissions
from keel.config.placeholders import PLACEHOLDER
from keel.config.rule_names import find_rule_problems
from keel.config.settings import Settings

_LARGEST_NUMBER = 2**53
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


def validate_layer(layer: SettingsLayer) -> None:
    _checked(layer, layer.data, _settings_type(), ())


def validate_rules(layer: SettingsLayer) -> None:
    for keys, holder in objects_with_permissions(layer.data):
        for problem in find_rule_problems(holder.get("permission"), layer.is_foreign):
            here = (*keys, "permission", *problem.keys)
            message = (
                f"{format_key_path(here)} "
                f"{problem.message}{'' if problem.message[-1] == '?' else '.'}"
            )
            if problem.blocks:
                layer.report_blocking(here, message)
            else:
                layer.report(here, message, "info")


def walk_settings(
    kind: inspect.Type | None = None, keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], inspect.Field]]:
    """Each key at any depth, parents first. `<name>` stands for one that the user chooses."""
    for form in union_members(kind or _settings_type()):
        if isinstance(form, inspect.DictType):
            yield from walk_settings(form.value_type, (*keys, "<name>"))
        elif isinstance(form, inspect.StructType):
            for field in form.fields:
                yield (*keys, field.encode_name), field
                yield from walk_settings(field.type, (*keys, field.encode_name))


def union_members(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return union_members(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [form for each in kind.types for form in union_members(each)]
    return [kind]


def describe_type(kind: inspect.Type) -> str:
    forms = [form for form in union_members(kind) if not isinstance(form, inspect.NoneType)]
    return " or ".join(map(_form_in_words, forms))


@cache
def _settings_type() -> inspect.Type:
    return inspect.type_info(Settings)


def _checked(layer: SettingsLayer, value: Any, kind: inspect.Type, keys: KeyPath) -> Any:
    forms = union_members(kind)
    if value == [] and layer.path is None and not any(_fits(layer, value, form) for form in forms):
        value = {}  # Lua writes an empty table as a list.
    form = next((form for form in forms if _fits(layer, value, form)), None)
    if form is None:
        layer.reject(keys, f"must be {describe_type(kind)}", value)
        return DROPPED
    if isinstance(form, inspect.StructType):
        return _checked_struct(layer, value, form, keys)
    if isinstance(form, inspect.DictType | inspect.VarTupleType):
        inner = form.value_type if isinstance(form, inspect.DictType) else form.item_type
        for key, child in child_items(value):
            value[key] = _checked(layer, child, inner, (*keys, key))
    return value


def _checked_struct(
    layer: SettingsLayer, value: Any, form: inspect.StructType, keys: KeyPath
) -> Any:
    fields = {field.encode_name: field for field in form.fields}
    for key, child in child_items(value):
        if key in fields:
            value[key] = _checked(layer, child, fields[key].type, (*keys, key))
        else:
            value[key] = DROPPED
            hint = _hint(key, list(fields), keys)
            message = f"{format_key_path((*keys, key))} is not a setting"
            if contains_restriction((*keys, key), child):
                layer.report_blocking(
                    (*keys, key), f"{message}, so its rules cannot be enforced. {hint}"
                )
            else:
                layer.report((*keys, key), f"{message}. {hint}")
    required = [name for name, field in fields.items() if field.required]
    if missing := [name for name in required if name not in value]:
        layer.reject(keys, f"needs {' and '.join(f'`{name}`' for name in missing)}")
    return DROPPED if any(value.get(name, DROPPED) is DROPPED for name in required) else value


def _fits(layer: SettingsLayer, value: Any, form: inspect.Type) -> bool:
    if isinstance(form, inspect.AnyType):
        return _is_finite(value)
    if isinstance(form, inspect.LiteralType):
        # A placeholder is checked again once it is filled in.
        pending = (
            not layer.placeholders_expanded and isinstance(value, str) and PLACEHOLDER.search(value)
        )
        return value in form.values or bool(pending)
    if type(value) not in _KINDS[type(form)][1] or (isinstance(value, str) and "\0" in value):
        return False
    if not isinstance(form, inspect.IntType | inspect.FloatType):
        return True
    is_in_range = (form.gt is None or value > form.gt) and (form.ge is None or value >= form.ge)
    return is_in_range and bool(abs(value) <= _LARGEST_NUMBER)  # This is false for NaN too.


def _is_finite(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return all(_is_finite(child) for _, child in child_items(value))


def _form_in_words(form: inspect.Type) -> str:
    if isinstance(form, inspect.LiteralType):
        return "one of " + ", ".join(json.dumps(value) for value in form.values)
    if isinstance(form, inspect.AnyType):
        return "JSON without NaN or Infinity"
    words = _KINDS[type(form)][0]
    if isinstance(form, inspect.IntType | inspect.FloatType):
        if form.gt is not None:
            words += f" above {form.gt}"
        if form.ge is not None:
            words += f" from {form.ge}"
    return words


def _hint(key: str, siblings: list[str], keys: KeyPath) -> str:
    spellings = {_plain(name): name for name in siblings}
    if _plain(key) in spellings:
        return f"Did you mean `{spellings[_plain(key)]}`?"
    homes = [
        home for home, _ in walk_settings() if _plain(key) in map(_plain, (home[-1], "".join(home)))
    ]
    if homes:
        home = max(homes, key=lambda home: sum(a == b for a, b in zip(home, keys, strict=False)))
        place = f"inside {format_key_path(home[:-1])}" if home[:-1] else "at the top level"
        return f"`{home[-1]}` belongs {place}."
    for near in difflib.get_close_matches(_plain(key), spellings, n=1, cutoff=0.7):
        return f"Did you mean `{spellings[near]}`?"
    return f"The keys here are {', '.join(siblings)}." if keys else "See Keel's docs/settings.md."


def _plain(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))
