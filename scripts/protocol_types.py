"""Describes the types that the language server exchanges, and renders them for both clients."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import attrs
import msgspec
from lsprotocol import types
from msgspec import inspect as schema

from keel.api import ChatUpdate, Status
from keel.lsp import extension
from keel.lsp.commands import COMMANDS
from keel.lsp.messages import CancelResult

SENT_BY_SERVER = [
    ChatUpdate,
    Status,
    CancelResult,
    extension.EditGuard,
    extension.QuestionDetails,
    extension.ErrorsParams,
    extension.LookupParams,
    *(spec.result for spec in COMMANDS.values()),
]
SENT_BY_CLIENT = [
    extension.QuestionAnswer,
    extension.CodeLocation,
    *(spec.params for spec in COMMANDS.values()),
]

_HEADER = "The types of docs/protocol.md. scripts/generate.py writes this file; do not edit it."
_COMMENT_WIDTH = 90
_LSP_TYPES = (types.Position, types.Range)
"""Both clients get these from their LSP library."""

ObjectType = schema.StructType | schema.DataclassType


@dataclass(frozen=True)
class Field:
    name: str
    """The name in JSON."""
    type: schema.Type
    is_optional: bool
    doc: str


@dataclass(frozen=True)
class Record:
    name: str
    doc: str
    fields: list[Field]


@dataclass(frozen=True)
class Language:
    scalars: dict[type[schema.Type], str]
    union_separator: str
    keel_prefix: str = ""
    lsp_prefix: str = ""

    def spell(self, type_: schema.Type) -> str:
        match type_:
            case schema.StructType(cls=cls) | schema.DataclassType(cls=cls):
                return (self.lsp_prefix if cls in _LSP_TYPES else self.keel_prefix) + cls.__name__
            case schema.LiteralType(values=values):
                return self.union_separator.join(map(repr, values))
            case schema.UnionType(types=members):
                return self.union_separator.join(map(self.spell, members))
            case schema.CollectionType(item_type=item):
                spelled = self.spell(item)
                return f"({spelled})[]" if self.union_separator in spelled else f"{spelled}[]"
        return self.scalars[type(type_)]


_SHARED_SCALARS: dict[type[schema.Type], str] = {
    schema.StrType: "string",
    schema.BytesType: "string",
    schema.BoolType: "boolean",
    schema.FloatType: "number",
}
_TYPESCRIPT = Language(_SHARED_SCALARS | {schema.IntType: "number", schema.NoneType: "null"}, " | ")
_LUA = Language(
    _SHARED_SCALARS | {schema.IntType: "integer", schema.NoneType: "vim.NIL"}, "|", "keel.", "lsp."
)


def typescript() -> str:
    lines = [f"// {_HEADER}", "import type { Position, Range } from 'vscode-languageclient';", ""]
    lines += ["/** The argument and the result of each command. */", "export interface Commands {"]
    for name, spec in sorted(COMMANDS.items()):
        params, result = map(_TYPESCRIPT.spell, schema.multi_type_info([spec.params, spec.result]))
        lines.append(f"  '{name}': {{ params: {params}; result: {result} }};")
    lines.append("}")
    for record in records():
        lines += ["", *_jsdoc(record.doc)]
        if not record.fields:  # An empty interface would accept any value.
            lines.append(f"export type {record.name} = Record<string, never>;")
            continue
        lines.append(f"export interface {record.name} {{")
        for field in record.fields:
            lines += [f"  {line}" for line in _jsdoc(field.doc)]
            lines.append(f"  {_label(field)}: {_TYPESCRIPT.spell(field.type)};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def lua() -> str:
    lines = ["---@meta", f"-- {_HEADER}", "-- luacheck: no max line length"]
    for record in records():
        lines += ["", *_luadoc(record.doc), f"---@class keel.{record.name}"]
        for field in record.fields:
            lines += [*_luadoc(field.doc), f"---@field {_label(field)} {_LUA.spell(field.type)}"]
    return "\n".join(lines) + "\n"


def records() -> list[Record]:
    """Describe every object type of the protocol, in order of name."""
    from_client = _object_types(SENT_BY_CLIENT)
    everything = _object_types(SENT_BY_SERVER) | from_client
    if len({cls.__name__ for cls in everything}) < len(everything):
        raise SystemExit("Two of the protocol's types have the same name. Rename one.")
    described = [_record(type_, cls in from_client) for cls, type_ in everything.items()]
    return sorted(described, key=lambda record: record.name)


def _object_types(roots: list[Any]) -> dict[type, ObjectType]:
    """Find the object types among `roots` and inside them."""
    by_class: dict[type, ObjectType] = {}
    pending = list(schema.multi_type_info(roots))
    while pending:
        match type_ := pending.pop():
            case schema.StructType() | schema.DataclassType():
                if type_.cls not in by_class and type_.cls not in _LSP_TYPES:
                    by_class[type_.cls] = type_
                    pending += [field.type for field in type_.fields]
            case schema.UnionType():
                pending += type_.types
            case schema.CollectionType():
                pending.append(type_.item_type)
    return by_class


def _record(object_type: ObjectType, is_sent_by_client: bool) -> Record:
    cls, fields = object_type.cls, []
    docs = dict(_field_docs(cls))
    for field in object_type.fields:
        # lsprotocol's converter writes the attrs classes, and msgspec writes the others.
        name = _camel_case(field.name) if attrs.has(cls) else field.encode_name
        is_optional = not field.required and (is_sent_by_client or _omits_defaults(cls))
        type_ = _without_none(field.type) if is_optional and field.default is None else field.type
        doc = docs.get(field.name, "")
        if isinstance(type_, schema.BytesType):
            doc += " It is encoded in Base64." if doc else "This is encoded in Base64."
        fields.append(Field(name, type_, is_optional, doc))
    return Record(cls.__name__, ast.get_docstring(_class_node(cls)) or "", fields)


def _omits_defaults(cls: type) -> bool:
    if issubclass(cls, msgspec.Struct):
        return cls.__struct_config__.omit_defaults
    return attrs.has(cls)


def _without_none(type_: schema.Type) -> schema.Type:
    assert isinstance(type_, schema.UnionType)
    members = tuple(member for member in type_.types if not isinstance(member, schema.NoneType))
    return schema.UnionType(members)


def _field_docs(cls: type) -> Iterator[tuple[str, str]]:
    """Yield each field's name with the string under it, which Python keeps only in the source."""
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("keel."):
            for pair in pairwise(_class_node(base).body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                        yield name, doc


def _class_node(cls: type) -> ast.ClassDef:
    (node,) = ast.parse(inspect.getsource(cls)).body
    assert isinstance(node, ast.ClassDef)
    return node


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def _label(field: Field) -> str:
    return f"{field.name}?" if field.is_optional else field.name


def _wrap(doc: str) -> list[str]:
    return textwrap.wrap(" ".join(doc.split()), _COMMENT_WIDTH)


def _jsdoc(doc: str) -> list[str]:
    lines = _wrap(doc.replace("*/", "*\\/"))
    if len(lines) > 1:
        return ["/**", *(f" * {line}" for line in lines), " */"]
    return [f"/** {line} */" for line in lines]


def _luadoc(doc: str) -> list[str]:
    return [f"--- {line}" for line in _wrap(doc)]
