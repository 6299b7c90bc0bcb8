"""`read`: a page of a file or a folder, or an image or PDF."""

import asyncio
import codecs
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.providers.model import Model
from keel.tools.lines import Lines, clipped, on_one_line
from keel.tools.media import load_media, media_type
from keel.tools.paths import missing, with_real
from keel.tools.tool import Limits, Output, Tool, ToolContext
from keel.wording import Wording
from keel.workspace.encoding import BOM, encoding_of
from keel.workspace.files import Files

_say = Wording("tools/read")

_CHUNK = 2**16
_SMALL = 2**18
"""Up to this size, reading takes less time than handing over to a thread."""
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


async def read(call: Read, context: ToolContext) -> Output:
    if found := _STORED.fullmatch(call.file_path):
        return _read_stored(int(found[1]), call, context)
    path, real = with_real(call.file_path, context)
    await context.guard.read(path)
    # Taken first, so that text which is typed during the read does not count as seen.
    digest = context.files.digest(path)
    if not call.limit and call.first == 1 and context.briefing.is_instructions(path):
        output = Output(_say("in-instructions", path=context.shown(path)), touched=(path,))
    else:
        name = context.shown(path)
        try:
            output = await page_of(path, name, call, context.files, context.limits, context.model)
        except (FileNotFoundError, NotADirectoryError):
            raise await missing(path, context) from None
    covers = well_formed(f"{real}:{call.first}+{call.limit}")
    return replace(output, seen={real: digest} if digest else {}, covers=covers)


def _read_stored(position: int, call: Read, context: ToolContext) -> Output:
    if (stored := context.briefing.stored(position)) is None:
        raise ToolError(_say("missing", path=call.file_path))
    text, media = stored
    rows = text.split("\n")[call.first - 1 :]  # A read's own lines are numbered already.
    return Output(_page(rows, call, context.limits), media=media)


async def page_of(
    path: Path, name: str, call: Read, files: Files, limits: Limits, model: Model
) -> Output:
    """The caller has asked the guard. `name` is how the path is shown."""
    if (text := files.unsaved(path)) is not None:
        page = partial(_page_of_text, _slices(text), call, limits)
        return Output(await _run(page, len(text)), touched=(path,))
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        real = path.resolve()
        unsaved = [file.name for file, _ in files.all_unsaved() if file.parent == real]
        return Output(await asyncio.to_thread(_page_of_folder, path, unsaved, call, limits))
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(_say("special", path=name))
    with path.open("rb", buffering=0) as file:
        start = file.read(_CHUNK)
        if mime := media_type(start):
            media = await asyncio.to_thread(load_media, path, name, mime, model)
            return Output(_say("attached", path=name), media=(media,), touched=(path,))
        rest = iter(partial(file.read, _CHUNK), b"")
        encoding = encoding_of(start)
        # One mark for each bad byte, as an edit will expect.
        chunks = codecs.iterdecode(
            chain([start], rest), encoding, "surrogateescape" if encoding == "utf-8" else "replace"
        )
        if _is_binary(sample := next(chunks, "")):
            raise ToolError(_say("binary", path=name, size=status.st_size))
        # On a cancel the file is closed, which also stops the thread.
        page = partial(_page_of_text, chain([sample], chunks), call, limits)
        return Output(await _run(page, status.st_size), touched=(path,))


def continues_at(page: str, call: Read) -> int | None:
    """The offset of the next page, if there is one."""
    offset = call.first + page.count("\n")
    return offset if page.endswith(f"\n{_say('more', offset=offset)}") else None


READ = Tool("read", Read, read, read_only=True)


async def _run(page: Callable[[], str], size: int) -> str:
    return page() if size <= _SMALL else await asyncio.to_thread(page)


def _slices(text: str) -> Iterator[str]:
    return (text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK))


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE]
    return "\0" in text or len(_CONTROL.findall(sample)) > len(sample) * 0.3


def _page_of_text(chunks: Iterator[str], call: Read, limits: Limits) -> str:
    lines = Lines(chain([next(chunks, "").removeprefix(BOM)], chunks))
    rows = (f"{lines.count}: {clipped(line)}" for line in lines.starting_at(call.first))
    if page := _page(rows, call, limits):
        return page
    if lines.count:
        raise ToolError(_say("past-last-line", offset=call.first, count=lines.count))
    return _say("empty-file")


def _page_of_folder(folder: Path, unsaved: list[str], call: Read, limits: Limits) -> str:
    with os.scandir(folder) as entries:
        names = sorted({*map(_entry_name, entries), *unsaved})
    if page := _page(map(on_one_line, names[call.first - 1 :]), call, limits):
        return page
    if names:
        raise ToolError(_say("past-last-entry", offset=call.first, count=len(names)))
    return _say("empty-folder")


def _entry_name(entry: os.DirEntry[str]) -> str:
    try:
        return f"{entry.name}/" if entry.is_dir() else entry.name
    except OSError:  # A symlink that leads in a circle.
        return entry.name


def _page(rows: Iterable[str], call: Read, limits: Limits) -> str:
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
        return b"\n".join(taken).decode()
    room = limits.bytes - len(_say("more", offset=call.first + len(taken)).encode())
    while len(taken) > 1 and (len(taken) > min(most, limits.lines - 1) or size > room):
        size -= len(taken.pop()) + 1
    text = b"\n".join(taken)
    if size > room:  # Even one row is too much, but a page has to make progress.
        mark = _say("line-cut").encode()
        text = text[: max(room - len(mark) - 1, 0)] + mark
    return f"{text.decode(errors='ignore')}\n{_say('more', offset=call.first + len(taken))}"
