"""The limits that providers put on tool definitions. Each check yields what is wrong."""

import json
import re

from jsonschema import Draft202012Validator

_TYPES = ("string", "number", "integer", "boolean", "array", "object")
# The part of OpenAPI's schema object that both the Gemini API and Vertex accept.
_GEMINI_KEYWORDS = {"type", "description", "enum", "items", "properties", "required", "nullable"}


def _nodes(schema, path="parameters"):
    yield path, schema
    if "items" in schema:
        yield from _nodes(schema["items"], f"{path}[]")
    for name, inner in schema.get("properties", {}).items():
        yield from _nodes(inner, f"{path}.{name}")


def _common(name, schema):
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    yield from (error.message for error in meta.iter_errors(schema))
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}", name):
        yield "malformed name"
    if schema.get("type") != "object" or "properties" not in schema:
        yield "the parameters are not an object with properties"
    if schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
        yield "a union at the top level"


def anthropic(name, schema):
    yield from _common(name, schema)
    for path, node in _nodes(schema):
        for key in node.get("properties", {}):
            if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key):
                yield f"{path}: malformed property name {key!r}"


def openai(name, schema):
    yield from _common(name, schema)
    for path, node in _nodes(schema):
        if node.get("type") == "array" and "items" not in node:
            yield f"{path}: an array without items"


def typed(name, schema):
    """Moonshot's validator, and the chat templates of local models, read each property's type."""
    yield from openai(name, schema)
    for path, node in _nodes(schema):
        if node.get("type") not in _TYPES:
            yield f"{path}: no single type in {json.dumps(node)}"


def gemini(name, schema):
    yield from typed(name, schema)
    for path, node in _nodes(schema):
        if unknown := node.keys() - _GEMINI_KEYWORDS:
            yield f"{path}: unknown keywords {sorted(unknown)}"
        if node.get("type") == "object" and not node.get("properties"):
            yield f"{path}: an object without properties"
        if not set(node.get("required", ())) <= set(node.get("properties", ())):
            yield f"{path}: a required property is not defined"
        if not all(isinstance(value, str) and value for value in node.get("enum", ())):
            yield f"{path}: an enum of something other than words"
