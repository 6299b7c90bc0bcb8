"""The `read` tool: returns a page of a file or a folder, or an image or PDF."""

import asyncio
import codecs
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.conversation.parts import LineRange, Media
from keel.conversation.redaction import redact
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.lines import MAX_LINE_CHARS, LineReader, quote_if_multiline, truncate_line
from keel.tools.media import load_media, media_type
from keel.tools.paths import file_tool_path, not_found_error
from keel.tools.tool import (
    Action,
    OutputLimits,
    Tool,
    ToolContext,
    ToolOutcome,
    argument,
    path_arguments,
    ready,
)
from keel.workspace.editable import to_editable
from keel.workspace.encoding import BOM, decode, detect_encoding, is_unicode
from keel.workspace.files import MAX_EDIT_BYTES, MAX_TRACKED_BYTES, FileState, WorkspaceFiles
from keel.workspace.legacy_encoding import detect_legacy_encoding
from keel.workspace.offload import offload

_prompt = PromptFile("tools/read")

_CHUNK_SIZE = 2**16
_BINARY_SAMPLE_CHARS = 1024
_STORED_ENTRY = re.compile(r"keel:(\d{1,9})")
_CONTROL = re.compile(r"[\x01-\x07\x0e-\x1a\x1c-\x1f]")


class Read(Struct, rename="camel"):
    file_path: str
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=0)] = 0
    """The most lines to return. With 0, as many as fit are returned."""

    @property
    def first(self) -> int:
        return max(self.offset, 1)


@dataclass(frozen=True, slots=True)
class FilePage:
    text: str
    next_offset: int | None = None
    """The line at which the next page starts, if there is one."""
    is_exact: bool = True
    """False if a line was cut, or has something in it that the model cannot see."""
    media: tuple[Media, ...] = ()
    is_file: bool = True

    def lines(self, first: int) -> LineRange | None:
        """Return the lines that the model knows in full from this page."""
        if not self.is_exact:
            return None
        return LineRange(first, self.next_offset - 1 if self.next_offset else None)


async def read(call: Read, context: ToolContext) -> Action:
    if match := _STORED_ENTRY.fullmatch(call.file_path):
        return ready(_read_stored(int(match[1]), call, context))
    path = await file_tool_path(call.file_path, context)
    real = path.resolve()
    await context.guard.authorize_read(path)
    return partial(_read_path, path, real, call, context)


async def _read_path(path: Path, real: Path, call: Read, context: ToolContext) -> ToolOutcome:
    # Taken first, so that text which is typed during the read does not count as seen.
    text = context.files.text_if_readable(path, MAX_TRACKED_BYTES)
    name = context.display_path(path)
    if not call.limit and call.first == 1 and context.view.is_loaded_as_instructions(path):
        page = FilePage(_prompt("in-instructions", path=name), is_exact=False)
    else:
        try:
            page = await read_page(path, name, call, context.files, context.limits, context.model)
        except (FileNotFoundError, NotADirectoryError):
            raise await not_found_error(path, context) from None
    lines = page.lines(call.first)
    return ToolOutcome(
        page.text,
        media=page.media,
        touched=(path,) if page.is_file else (),
        seen={real: text} if text is not None else {},
        shown={real: lines} if text is not None and lines else {},
        covers=sanitize_unicode(f"{real}:{call.first}+{call.limit}"),
    )


def _read_stored(position: int, call: Read, context: ToolContext) -> ToolOutcome:
    if (stored := context.view.stored_entry(position)) is None:
        raise ToolError(_prompt("missing", path=call.file_path))
    text, media = stored
    rows = text.split("\n")[call.first - 1 :]  # A read's own lines are numbered already.
    return ToolOutcome(_page(rows, call, context.limits).text, media=media)


async def read_page(
    path: Path, name: str, call: Read, files: WorkspaceFiles, limits: OutputLimits, model: Model
) -> FilePage:
    """Read a page of a path that has been authorized. Messages refer to it as `name`."""
    if (text := files.unsaved_text(path)) is not None:
        buffer = FileState(path.resolve(), text, version=0)
        return await offload(len(text), lambda: _page_of_file(buffer, call, limits))
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        real = path.resolve()
        unsaved = [file.name for file, _ in files.all_unsaved() if file.parent == real]
        page = await asyncio.to_thread(_page_of_folder, path, unsaved, call, limits)
        return replace(page, is_file=False)
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(_prompt("special", path=name))
    with path.open("rb", buffering=0) as file:
        start = file.read(_CHUNK_SIZE)
        if mime := media_type(start):
            media = await asyncio.to_thread(load_media, path, name, mime, model)
            return FilePage(_prompt("attached", path=name), is_exact=False, media=(media,))
        encoding = detect_encoding(start)
        if _is_binary(start.decode(encoding, "replace")):
            raise ToolError(_prompt("binary", path=name, size=status.st_size))

        def decode_page() -> FilePage:
            if encoding == "utf-8" and status.st_size <= MAX_EDIT_BYTES:
                state = FileState(path.resolve(), decode(start + file.read()))
                return _page_of_file(state, call, limits)
            chunks = chain([start], iter(partial(file.read, _CHUNK_SIZE), b""))
            decoded = codecs.iterdecode(chunks, _stream_encoding(start), "replace")
            return _page_of_text(decoded, call, limits)

        # On a cancel the file is closed, which also stops the thread.
        return await offload(status.st_size, decode_page)


READ = Tool(
    "read",
    Read,
    read,
    kind="read",
    title=argument("filePath"),
    paths=path_arguments("filePath"),
    read_only=True,
)


def _stream_encoding(start: bytes) -> str:
    """Choose the encoding of a file that is too large to decode whole, from its first lines."""
    if (encoding := detect_encoding(start)) != "utf-8":
        return encoding
    legacy = detect_legacy_encoding(decode(start.rpartition(b"\n")[0]))
    return (legacy and legacy.name) or encoding


def _chunks(text: str) -> Iterator[str]:
    return (text[start : start + _CHUNK_SIZE] for start in range(0, len(text), _CHUNK_SIZE))


def _is_binary(text: str) -> bool:
    sample = text[:_BINARY_SAMPLE_CHARS]
    return "\0" in text or len(_CONTROL.findall(sample)) > len(sample) * 0.3


def _page_of_file(state: FileState, call: Read, limits: OutputLimits) -> FilePage:
    document = to_editable(state)
    if not (document.note and document.text):
        return _page_of_text(_chunks(document.text), call, limits)
    note_bytes = len(document.note.encode()) + 1
    remaining = OutputLimits(max(limits.lines - 1, 1), limits.bytes - note_bytes)
    page = _page_of_text(_chunks(document.text), call, remaining)
    return replace(page, text=f"{document.note}\n{page.text}")


def _page_of_text(chunks: Iterator[str], call: Read, limits: OutputLimits) -> FilePage:
    lines = LineReader(chain([next(chunks, "").removeprefix(BOM)], chunks))
    inexact: list[int] = []

    def rows() -> Iterator[str]:
        for line in lines.starting_at(call.first):
            if len(line.removesuffix("\r")) > MAX_LINE_CHARS or not is_unicode(line):
                inexact.append(lines.count)
            yield f"{lines.count}: {truncate_line(line)}"

    page = _page(rows(), call, limits)
    if not page.text:
        if lines.count:
            raise ToolError(_prompt("past-last-line", offset=call.first, count=lines.count))
        return FilePage(_prompt("empty-file"))
    has_inexact_line = inexact and (page.next_offset is None or inexact[0] < page.next_offset)
    if has_inexact_line or redact(page.text) != page.text:
        return replace(page, is_exact=False)
    return page


def _page_of_folder(folder: Path, unsaved: list[str], call: Read, limits: OutputLimits) -> FilePage:
    with os.scandir(folder) as entries:
        names = sorted({*map(_entry_name, entries), *unsaved})
    if (page := _page(map(quote_if_multiline, names[call.first - 1 :]), call, limits)).text:
        return page
    if names:
        raise ToolError(_prompt("past-last-entry", offset=call.first, count=len(names)))
    return FilePage(_prompt("empty-folder"))


def _entry_name(entry: os.DirEntry[str]) -> str:
    try:
        return f"{entry.name}/" if entry.is_dir() else entry.name
    except OSError:  # The entry is a symlink loop.
        return entry.name


def _page(rows: Iterable[str], call: Read, limits: OutputLimits) -> FilePage:
    """Return the requested rows that fit, with the next offset if there are more."""
    max_rows = min(call.limit or limits.lines, limits.lines)
    page_rows: list[bytes] = []
    size = 0
    for row in rows:
        page_rows.append(sanitize_unicode(row).encode())
        size += len(page_rows[-1]) + 1
        if len(page_rows) > max_rows or size - 1 > limits.bytes:
            break
    else:
        return FilePage(b"\n".join(page_rows).decode())
    max_bytes = limits.bytes - len(_prompt("more", offset=call.first + len(page_rows)).encode())
    max_rows = min(max_rows, limits.lines - 1)  # The note about the next page takes a line.
    while len(page_rows) > 1 and (len(page_rows) > max_rows or size > max_bytes):
        size -= len(page_rows.pop()) + 1
    text = b"\n".join(page_rows)
    if size > max_bytes:  # Even one row is too much, but a page has to make progress.
        mark = _prompt("line-cut").encode()
        text = text[: max(max_bytes - len(mark) - 1, 0)] + mark
    offset = call.first + len(page_rows)
    more = _prompt("more", offset=offset)
    return FilePage(f"{text.decode(errors='ignore')}\n{more}", offset, is_exact=size <= max_bytes)
