"""The clients' generated types and docs/protocol.md match what the server sends and accepts."""

import re

import msgspec
import pytest
from pygls.protocol import default_converter

from keel.api import ChatItem, Draft, Status
from keel.lsp import extension, messages
from keel.lsp.commands import COMMANDS
from scripts import protocol_types
from scripts.generate import ROOT

MANUAL = (ROOT / "docs/protocol.md").read_text("utf-8")


@pytest.fixture(scope="module")
def fields():
    return {record.name: record.fields for record in protocol_types.records()}


@pytest.mark.parametrize(
    ("path", "render"),
    [
        ("editors/vscode/src/protocol.ts", protocol_types.typescript),
        ("editors/nvim/lua/keel/protocol.lua", protocol_types.lua),
    ],
)
def test_the_committed_types_are_current(path, render):
    assert (ROOT / path).read_text("utf-8") == render(), "Run scripts/generate.py"


@pytest.mark.parametrize(
    "value",
    [
        Status("idle"),
        ChatItem("text", ""),
        Draft(""),
        messages.RevertResult([], [], [], None),
        messages.ActionParams(action="fix"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_field_is_optional_only_if_msgspec_leaves_it_out(fields, value):
    required = {field.name for field in fields[type(value).__name__] if not field.is_optional}
    assert required == set(msgspec.to_builtins(value))


def test_extension_fields_are_named_and_left_out_as_lsprotocol_does_it(fields):
    required = {"id": "1", "kind": "save", "title": "", "detail": "", "options": []}
    optional = {"session": "s", "session_title": "t", "call_id": "c", "uri": "u"}
    least, most = (
        set(default_converter().unstructure(extension.QuestionDetails(**arguments)))
        for arguments in (required, required | optional)
    )
    described = fields["QuestionDetails"]
    assert {field.name for field in described if not field.is_optional} == least
    assert {field.name for field in described} == most


def test_a_field_keeps_its_inherited_docstring(fields):
    docs = {field.name: field.doc for field in fields["RevertParams"]}
    assert "counted from 0" in docs["line"]


def test_the_manual_names_every_field(fields):
    words = code_words(MANUAL)
    missing = [
        f"{record}.{field.name}"
        for record, members in fields.items()
        for field in members
        if field.name not in words
    ]
    assert missing == []


def test_each_command_has_a_row_that_names_its_params():
    documented, previous = {}, set()
    for name, cell in re.findall(r"(?m)^\| `(keel\.\w+)` \|(.*?)\|", MANUAL):
        inherited = previous if "the same" in cell.lower() else set()
        documented[name] = previous = code_words(cell) | inherited
    assert set(documented) == set(COMMANDS)
    missing = {
        name: undocumented
        for name, spec in COMMANDS.items()
        if (undocumented := set(spec.params.__struct_encode_fields__) - documented[name])
    }
    assert missing == {}


def code_words(markdown):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", markdown))))
