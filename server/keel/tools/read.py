"""`read`: a page of a file or a folder, or an image or PDF."""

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
from keel.conversation.hiding import hidden
from keel.conversation.parts import LineRange, Media
from keel.conversation.text import well_formed
from keel.providers.model import Model
from keel.tools.lines import LONGEST_LINE, Lines, clipped, on_one_line
from keel.tools.media import load_media, media_type
from keel.tools.paths import missing, with_real
from keel.tools.tool import (
    Action,
    Limits,
    Output,
    Tool,
    ToolContext,
    argument,
    path_arguments,
    ready,
)
from keel.wording import Wording
from keel.workspace.editable import editable
from keel.workspace.encoding import BOM, decode, encoding_of, is_unicode
from keel.workspace.files import LARGEST_EDITED, Files, FileState
from keel.workspace.legacy_encoding import legacy_encoding_of
from keel.workspace.offload import offload

_say = Wording("tools/read")

_CHUNK = 2**16
_SAMPLE = 1024
_STORED = re.compile(r"keel:(\d{1,9})")
_CONTROL = re.compile(r"[\x01-\x07\x0e-\x1a\x1c-\x1f]")


class Read(Struct, rename="camel"):
    file_path: str
    offset: Annotated[int, Meta(ge=0)] = 1
    limit: Annotated[int, Meta(ge=0)] = 0
    """0 for as many as fit."""

    @property
    def first(self) -> int:
        return max(self.offset, 1)


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    next_offset: int | None = None
    """Where the next page starts, if there is one."""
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
    if found := _STORED.fullmatch(call.file_path):
        return ready(_read_stored(int(found[1]), call, context))
    path, real = with_real(call.file_path, context)
    await context.guard.read(path)
    return partial(_read_path, path, real, call, context)


async def _read_path(path: Path, real: Path, call: Read, context: ToolContext) -> Output:
    # Taken first, so that text which is typed during the read does not count as seen.
    digest = context.files.digest(path)
    name = context.shown(path)
    if not call.limit and call.first == 1 and context.briefing.is_instructions(path):
        page = Page(_say("in-instructions", path=name), is_exact=False)
    else:
        try:
            page = await page_of(path, name, call, context.files, context.limits, context.model)
        except (FileNotFoundError, NotADirectoryError):
            raise await missing(path, context) from None
    lines = page.lines(call.first)
    return Output(
        page.text,
        media=page.media,
        touched=(path,) if page.is_file else (),
        seen={real: digest} if digest else {},
        shown={real: lines} if digest and lines else {},
        covers=well_formed(f"{real}:{call.first}+{call.limit}"),
    )


def _read_stored(position: int, call: Read, context: ToolContext) -> Output:
    if (stored := context.briefing.stored(position)) is None:
        raise ToolError(_say("missing", path=call.file_path))
    text, media = stored
    rows = text.split("\n")[call.first - 1 :]  # A read's own lines are numbered already.
    return Output(_page(rows, call, context.limits).text, media=media)


async def page_of(
    path: Path, name: str, call: Read, files: Files, limits: Limits, model: Model
) -> Page:
    """The caller has asked the guard. `name` is how the path is shown."""
    if (text := files.unsaved(path)) is not None:
        buffer = FileState(path.resolve(), text, version=0)
        return await offload(len(text), lambda: _page_of_file(buffer, call, limits))
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        real = path.resolve()
        unsaved = [file.name for file, _ in files.all_unsaved() if file.parent == real]
        page = await asyncio.to_thread(_page_of_folder, path, unsaved, call, limits)
        return replace(page, is_file=False)
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(_say("special", path=name))
    with path.open("rb", buffering=0) as file:
        start = file.read(_CHUNK)
        if mime := media_type(start):
            media = await asyncio.to_thread(load_media, path, name, mime, model)
            return Page(_say("attached", path=name), is_exact=False, media=(media,))
        encoding = encoding_of(start)
        if _is_binary(start.decode(encoding, "replace")):
            raise ToolError(_say("binary", path=name, size=status.st_size))

        def read_page() -> Page:
            if encoding == "utf-8" and status.st_size <= LARGEST_EDITED:
                state = FileState(path.resolve(), decode(start + file.read()))
                return _page_of_file(state, call, limits)
            chunks = chain([start], iter(partial(file.read, _CHUNK), b""))
            decoded = codecs.iterdecode(chunks, _stream_encoding(start), "replace")
            return _page_of_text(decoded, call, limits)

        # On a cancel the file is closed, which also stops the thread.
        return await offload(status.st_size, read_page)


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
    if (encoding := encoding_of(start)) != "utf-8":
        return encoding
    legacy = legacy_encoding_of(decode(start.rpartition(b"\n")[0]))
    return (legacy and legacy.name) or encoding


def _slices(text: str) -> Iterator[str]:
    return (text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK))


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE]
    return "\0" in text or len(_CONTROL.findall(sample)) > len(sample) * 0.3


def _page_of_file(state: FileState, call: Read, limits: Limits) -> Page:
    document = editable(state)
    if not (document.note and document.text):
        return _page_of_text(_slices(document.text), call, limits)
    room = Limits(max(limits.lines - 1, 1), limits.bytes - len(document.note.encode()) - 1)
    page = _page_of_text(_slices(document.text), call, room)
    return replace(page, text=f"{document.note}\n{page.text}")


def _page_of_text(chunks: Iterator[str], call: Read, limits: Limits) -> Page:
    lines = Lines(chain([next(chunks, "").removeprefix(BOM)], chunks))
    inexact: list[int] = []

    def rows() -> Iterator[str]:
        for line in lines.starting_at(call.first):
            if len(line.removesuffix("\r")) > LONGEST_LINE or not is_unicode(line):
                inexact.append(lines.count)
            yield f"{lines.count}: {clipped(line)}"

    page = _page(rows(), call, limits)
    if not page.text:
        if lines.count:
            raise ToolError(_say("past-last-line", offset=call.first, count=lines.count))
        return Page(_say("empty-file"))
    has_inexact_line = inexact and (page.next_offset is None or inexact[0] < page.next_offset)
    if has_inexact_line or hidden(page.text) != page.text:
        return replace(page, is_exact=False)
    return page


def _page_of_folder(folder: Path, unsaved: list[str], call: Read, limits: Limits) -> Page:
    with os.scandir(folder) as entries:
        names = sorted({*map(_entry_name, entries), *unsaved})
    if (page := _page(map(on_one_line, names[call.first - 1 :]), call, limits)).text:
        return page
    if names:
        raise ToolError(_say("past-last-entry", offset=call.first, count=len(names)))
    return Page(_say("empty-folder"))


def _entry_name(entry: os.DirEntry[str]) -> str:
    try:
        return f"{entry.name}/" if entry.is_dir() else entry.name
    except OSError:  # A symlink that leads in a circle.
        return entry.name


def _page(rows: Iterable[str], call: Read, limits: Limits) -> Page:
    """As many of `rows` as were asked for and fit, and where to go on if there are more."""
    most = min(call.limit or limits.lines, limits.lines)
    taken: list[bytes] = []
    size = 0
    for row in rows:
        taken.append(well_formed(row).encode())
        size += len(taken[-1]) + 1
        if len(taken) > most or size - 1 > limits.bytes:
            break
    else:
        return Page(b"\n".join(taken).decode())
    room = limits.bytes - len(_say("more", offset=call.first + len(taken)).encode())
    while len(taken) > 1 and (len(taken) > min(most, limits.lines - 1) or size > room):
        size -= len(taken.pop()) + 1
    text = b"\n".join(taken)
    if size > room:  # Even one row is too much, but a page has to make progress.
        mark = _say("line-cut").encode()
        text = text[: max(room - len(mark) - 1, 0)] + mark
    offset = call.first + len(taken)
    more = _say("more", offset=offset)
    return Page(f"{text.decode(errors='ignore')}\n{more}", offset, is_exact=size <= room)
