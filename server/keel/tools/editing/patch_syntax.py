"""Reads the patch format that GPT models are trained on."""

import re
from dataclasses import dataclass, field

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.workspace.line_endings import split_lines

_prompt = PromptFile("tools/apply_patch")

_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File:\s*(\S.*)")
_MOVE = re.compile(r"\*\*\* Move to:\s*(\S.*)")
# Models sometimes add a unified diff's line numbers. They are unreliable, so they are ignored.
_ANCHOR = re.compile(r"@@(?: -\d+(?:,\d+)? \+\d+(?:,\d+)? @@)?(.*)")
_MAX_QUOTED_CHARS = 80

_NumberedLines = list[tuple[int, str]]


@dataclass(slots=True)
class PatchHunk:
    anchors: list[str] = field(default_factory=list)
    """The text of the `@@` lines that locate the hunk, outermost first."""
    old: str = ""
    new: str = ""
    at_end: bool = False


@dataclass(frozen=True, slots=True)
class AddFile:
    path: str
    content: str


@dataclass(frozen=True, slots=True)
class DeleteFile:
    path: str


@dataclass(frozen=True, slots=True)
class UpdateFile:
    path: str
    hunks: list[PatchHunk]
    move_to: str | None = None


PatchOperation = AddFile | DeleteFile | UpdateFile


def parse_patch(patch: str) -> list[PatchOperation]:
    lines = split_lines(patch.strip())
    if lines[0].rstrip() != "*** Begin Patch" or lines[-1] != "*** End Patch":
        raise ToolError(_prompt("no-envelope"))
    sections: list[tuple[str, str, _NumberedLines]] = []
    for number, line in enumerate(lines[1:-1], 2):
        if header := _HEADER.fullmatch(line.rstrip()):
            sections.append((header[1], header[2], []))
        elif sections:
            sections[-1][2].append((number, line))
        elif line.strip():
            raise _unexpected(number, line, _prompt("expected-header"))
    if not sections:
        raise ToolError(_prompt("empty"))
    operations: list[PatchOperation] = []
    for kind, path, body in sections:
        if kind == "Add" and operations[-1:] == [DeleteFile(path)]:
            operations.pop()  # A delete followed by an add means "replace".
        operations.append(_parse_operation(kind, path, body))
    return operations


def patch_paths(patch: str) -> list[str]:
    """Return the files that a patch names, even if it is invalid or unfinished."""
    headers = (_HEADER.fullmatch(line.rstrip()) for line in split_lines(patch))
    return list(dict.fromkeys(header[2] for header in headers if header))


def _parse_operation(kind: str, path: str, body: _NumberedLines) -> PatchOperation:
    while body and not body[-1][1]:
        body.pop()
    if kind == "Delete":
        if body:
            raise _unexpected(*body[0], _prompt("expected-header"))
        return DeleteFile(path)
    if kind == "Add":
        for number, line in body:
            if not line.startswith("+"):
                raise _unexpected(number, line, _prompt("expected-plus"))
        return AddFile(path, "".join(f"{line[1:]}\n" for _, line in body))
    move = _MOVE.fullmatch(body[0][1].rstrip()) if body else None
    hunks = _parse_hunks(body[1:] if move else body)
    if not move and all(hunk.old == hunk.new for hunk in hunks):
        raise ToolError(_prompt("no-change", path=path))
    return UpdateFile(path, hunks, move[1] if move else None)


def _parse_hunks(body: _NumberedLines) -> list[PatchHunk]:
    hunks = [PatchHunk()]
    for number, line in body:
        hunk = hunks[-1]
        if anchor := _ANCHOR.fullmatch(line):
            if hunk.old or hunk.new or hunk.at_end:
                hunks.append(PatchHunk())
            if anchor_text := anchor[1].strip():
                hunks[-1].anchors.append(anchor_text)
        elif line.rstrip() == "*** End of File":
            hunk.at_end = True
        elif hunk.at_end or line[:1] not in ("", " ", "-", "+"):
            raise _unexpected(number, line, _prompt("expected-hunk"))
        else:  # An empty line is context whose space was trimmed.
            hunk.old += "" if line.startswith("+") else f"{line[1:]}\n"
            hunk.new += "" if line.startswith("-") else f"{line[1:]}\n"
    return [hunk for hunk in hunks if hunk.old or hunk.new]


def _unexpected(number: int, line: str, expected: str) -> ToolError:
    line = line[:_MAX_QUOTED_CHARS]
    return ToolError(_prompt("unexpected", number=number, line=line, expected=expected))
