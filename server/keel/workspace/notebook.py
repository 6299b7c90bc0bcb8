"""Jupyter notebooks as plain text, so that the ordinary tools read and edit their cells.

    # %% [code] id=3f2a
    print(1 + 1)
    # %% [output]
    2

Only the cells that an edit changes are written again. Outputs, attachments and metadata stay.
"""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from keel.conversation.errors import ToolError
from keel.conversation.text import sanitize_unicode, truncate_middle
from keel.prompt_files import PromptFile
from keel.workspace.encoding import BOM
from keel.workspace.line_endings import line_ending_at

_prompt = PromptFile("notebook")

NOTEBOOK_SUFFIX = ".ipynb"

_CELL_TYPES = ("code", "markdown", "raw")
_MAX_OUTPUT_CHARS = 1500
"""The limit applies to all the outputs of one cell together."""
_ANY_MARKER = re.compile(r"^# (%%+) \[(?:code|markdown|raw|output)\]", re.MULTILINE)
_SEPARATORS = re.compile(r"[\s,:]*")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Cell:
    data: Json
    json_text: str
    """The cell exactly as the file has it."""
    source: str
    output: str


def open_notebook(file_text: str) -> "Notebook | None":
    """Return None if the text is not a notebook in format 4, such as one with a merge conflict."""
    try:
        return Notebook(file_text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


class Notebook:
    def __init__(self, file_text: str) -> None:
        self.note = _prompt("note")
        self._is_new = not file_text.strip()
        self._file_text = _EMPTY if self._is_new else file_text
        document = json.loads(self._file_text.removeprefix(BOM))
        if document["nbformat"] != 4 or not isinstance(document["cells"], list):
            raise ValueError("not a notebook in format 4")
        self._has_ids = document.get("nbformat_minor", 0) >= 5
        self._start, self._end, cells = _find_cells(self._file_text)
        self._cells: dict[str, _Cell] = {}
        for cell in cells:
            # Older notebooks have no ids. A number would name another cell after an insertion.
            id = cell.data.get("id") or _short_hash(cell.source)
            while id in self._cells or not re.fullmatch(r"\S+", id):
                id = _short_hash(f"{id}{len(self._cells)}")
            self._cells[id] = cell
        # Like a code fence, the marker grows until no line inside a cell looks like it.
        inside = (_ANY_MARKER.findall(f"{cell.source}\n{cell.output}") for cell in cells)
        self._marker = "# " + "%" * max([2, *(len(run) + 1 for runs in inside for run in runs)])
        self.text = "".join(self._render(id, cell) for id, cell in self._cells.items())

    def to_file_text(self, edited: str) -> str:
        if self._is_new and edited.lstrip().startswith("{"):
            _validate(edited)
            return edited
        cells = list(self._parse_cells(edited))
        if cells == [cell.json_text for cell in self._cells.values()]:
            return self._file_text
        outer = self._line_start(1)
        inner = self._line_start(2)
        array = f"[{inner}{f',{inner}'.join(cells)}{outer}]" if cells else "[]"
        return self._file_text[: self._start] + array + self._file_text[self._end :]

    def _render(self, id: str, cell: _Cell) -> str:
        text = f"{self._marker} [{cell.data['cell_type']}] id={id}\n{cell.source}\n"
        return f"{text}{self._marker} [output]\n{cell.output}\n" if cell.output else text

    def _parse_cells(self, edited: str) -> Iterator[str]:
        """Yield the JSON of each cell that the edited text describes."""
        marker = rf"^{self._marker} \[(code|markdown|raw|output)\](.*)(?:\n|\Z)"
        before, *pieces = re.split(marker, edited, flags=re.MULTILINE)
        if before.strip():
            raise ToolError(_prompt("text-before-cells", marker=self._marker))
        used_ids: set[str] = set()
        previous: _Cell | None = None
        for kind, rest, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            source, label = body.removesuffix("\n"), rest.strip()
            if kind == "output":
                # Anything else would be dropped, though the model meant to add it.
                if label or not previous or source.strip() != previous.output.strip():
                    raise ToolError(_prompt("output-changed", marker=self._marker))
                continue
            id = label.removeprefix("id=")
            if id in used_ids:
                raise ToolError(_prompt("duplicate-id", id=id))
            if id and id not in self._cells and not self._is_new:
                raise ToolError(_prompt("unknown-id", label=label))
            if id:
                used_ids.add(id)
            previous = self._cells.get(id)
            yield self._cell_json(previous, kind, source)

    def _cell_json(self, old: _Cell | None, kind: str, source: str) -> str:
        if old and (old.data["cell_type"], old.source) == (kind, source):
            return old.json_text
        data: Json = dict(old.data) if old else {"metadata": {}}
        if not old and self._has_ids:
            data["id"] = uuid.uuid4().hex[:8]
        keys_before = list(data)
        data["cell_type"] = kind
        is_one_string = isinstance(data.get("source"), str)
        data["source"] = source if is_one_string else re.findall(r"[^\n]*\n|[^\n]+", source)
        if kind == "code":
            if data.pop("attachments", None):
                raise ToolError(_prompt("attachments-lost"))
            data.setdefault("execution_count", None)
            data.setdefault("outputs", [])
        else:
            data.pop("execution_count", None)
            data.pop("outputs", None)
        if list(data) != keys_before:
            data = dict(sorted(data.items()))  # This is the order in which Jupyter saves them.
        escapes = self._file_text.removeprefix(BOM).isascii() and "\\u" in self._file_text
        text = json.dumps(data, indent=self._indent(), ensure_ascii=escapes)
        return text.replace("\n", self._line_start(2))

    def _indent(self) -> str | None:
        match = re.match(r"[^{]*\{[ \t]*\r?\n([ \t]*)", self._file_text)
        return match[1] if match else None

    def _line_start(self, depth: int) -> str:
        indent = self._indent()
        return "" if indent is None else line_ending_at(self._file_text, 0) + indent * depth


class RawNotebook:
    """A notebook that cannot be read as cells. It is edited as text, so that it can be repaired."""

    def __init__(self, file_text: str) -> None:
        self.text, self.note = file_text, _prompt("raw-note")

    def to_file_text(self, edited: str) -> str:
        if not _json_error(self.text) and (error := _json_error(edited)):
            raise ToolError(_prompt("invalid", problem=error))
        return edited


def _find_cells(text: str) -> tuple[int, int, list[_Cell]]:
    """Return where the array of cells starts and ends in a JSON text, and its cells."""
    decode = json.JSONDecoder().raw_decode

    def next_token(position: int) -> int:
        separators = _SEPARATORS.match(text, position)
        return separators.end() if separators else position

    key, position = decode(text, next_token(text.index("{") + 1))
    while key != "cells":
        _, position = decode(text, next_token(position))
        key, position = decode(text, next_token(position))
    start = next_token(position)
    cells = []
    position = next_token(start + 1)
    while text[position] != "]":
        data, end = decode(text, position)
        if data["cell_type"] not in _CELL_TYPES:
            raise ValueError("unknown kind of cell")
        cells.append(_Cell(data, text[position:end], "".join(data["source"]), _output_text(data)))
        position = next_token(end)
    return start, position + 1, cells


def _output_text(cell: Json) -> str:
    texts = []
    for output in cell.get("outputs", ()):
        if "traceback" in output:
            texts.append("\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}")
        elif "text" in output:
            texts.append("".join(output["text"]))
        else:
            data = output.get("data", {})
            texts.append("".join(data.get("text/plain", "")))
            texts += [f"[{mime}]" for mime in data if mime != "text/plain"]
    text = "\n".join(text.rstrip() for text in texts if text.strip())
    plain = sanitize_unicode(_COLOUR_CODE.sub("", text).replace("\r", ""))
    return truncate_middle(plain, _MAX_OUTPUT_CHARS, "\n[…]\n")


def is_valid_notebook(file_text: str) -> bool:
    try:
        _validate(file_text.removeprefix(BOM))
    except ToolError:
        return False
    return True


def _validate(file_text: str) -> None:
    """Check a whole notebook that the model wrote as JSON."""
    from nbformat.validator import iter_validate

    try:
        problem = next(iter_validate(json.loads(file_text)), None)  # type: ignore[no-untyped-call]
    except Exception as error:  # On a malformed notebook, nbformat raises errors of many kinds.
        raise ToolError(_prompt("invalid", problem=error)) from None
    if problem:
        raise ToolError(_prompt("invalid", problem=problem.message))


def _json_error(text: str) -> str | None:
    try:
        json.loads(text.removeprefix(BOM))
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:6]
