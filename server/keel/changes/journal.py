"""The record of one session's changes to files. It serves review and undo, and needs no git.

Each change is stored as intended before it is made, and settled once it has landed.
"""

import asyncio
import dataclasses
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from keel.changes.regions import (
    Region,
    Regions,
    convert_regions,
    rebase_regions,
    record_change,
    walk_regions,
)
from keel.conversation.errors import ToolError
from keel.conversation.redaction import adds_redaction_mask, redact
from keel.prompt_files import PromptFile
from keel.store.file_records import FileRecords, JournalRow
from keel.workspace.disk import clean_up_interrupted_write
from keel.workspace.encoding import BOM, text_digest
from keel.workspace.files import FileChangedError, FileState, UnconfirmedEditError, WorkspaceFiles
from keel.workspace.folders import repository_root
from keel.workspace.git import has_branched, read_head, reflog_path
from keel.workspace.legacy_encoding import as_decoded, as_file_text, editor_codecs
from keel.workspace.line_endings import split_lines
from keel.workspace.metadata import FileMetadata, read_metadata
from keel.workspace.notebook import NOTEBOOK_SUFFIX, is_valid_notebook, open_notebook
from keel.workspace.offload import offload
from keel.workspace.write_lock import write_lock

_prompt = PromptFile("files")


class FileChanges(Struct, frozen=True):
    """The agent's regions in one file, and the text in which they are placed."""

    text: str | None
    """Without a byte-order mark, which editors hide. None if there is no file."""
    regions: Regions
    head: str | None
    """The git branch that the text belongs to."""
    at: float
    encoding: str = "utf-8"
    mark: str = ""
    mode: int | None = None
    """With `encoding` and `mark`, what it takes to bring back a deleted file."""
    disk: tuple[int, ...] | None = None
    """The file's stamp when this was written."""
    for_redo: bool = False
    last_id: int = 0
    reflog: int = 0
    """How long git's reflog was."""
    reencoded: bool = False
    metadata: FileMetadata | None = None
    """For a deleted file, what to bring it back with."""
    was_damaged: bool = False
    """The agent changed this notebook while it was damaged, so an undo may damage it again."""

    def rebased_on(self, text: str | None) -> "FileChanges":
        regions = rebase_regions(self.regions, self.text or "", text or "")
        return replace(self, text=text, regions=regions)


@dataclass(frozen=True, slots=True)
class TrackedFile:
    """A file as it is now, with the agent's regions placed in it."""

    state: FileState
    track: FileChanges
    row: int | None
    """None if the session has no changes to this file on this branch."""


class Journal:
    def __init__(self, rows: FileRecords, files: WorkspaceFiles) -> None:
        self._rows, self._files = rows, files
        self._live: dict[Path, list[JournalRow]] | None = None
        self._version = 0
        self._tracks: dict[int, FileChanges] = {}
        self.change_lock = asyncio.Lock()
        """Held from looking at a file until its change is recorded."""

    def paths(self) -> list[Path]:
        return sorted(self._by_path)

    def has(self, path: Path) -> bool:
        return path in self._by_path

    async def track_file(self, state: FileState) -> TrackedFile:
        """Another branch's regions count only if the text is as they left it, or came along."""
        head, text = _head(state.path), state.text and state.text.removeprefix(BOM)
        for row in reversed(self._by_path.get(state.path, ())):
            [track] = convert_to_encoding_of(state, self.changes_in_row(row.id))
            if track.head == head or track.text == text or _came_along(state.path, track, head):
                size = 0 if track.text == text else len(text or "")
                return TrackedFile(
                    state, await offload(size, partial(track.rebased_on, text)), row.id
                )
        return TrackedFile(state, FileChanges(text, (), head, 0), None)

    def changes_in_row(self, row: int) -> FileChanges:
        if row not in self._tracks:
            self._tracks[row] = msgspec.convert(json.loads(self._rows.body(row)), FileChanges)
        return self._tracks[row]

    def path_of(self, row: int) -> Path:
        return next(path for path, rows in self._by_path.items() if row in (r.id for r in rows))

    def latest(self, path: Path) -> FileChanges:
        """On whichever branch."""
        return self.changes_in_row(self._by_path[path][-1].id)

    def newest_of_each_branch(self, path: Path) -> list[FileChanges]:
        return list(
            {
                (track := self.changes_in_row(row.id)).head: track for row in self._by_path[path]
            }.values()
        )

    async def change(self, now: TrackedFile, text: str | None, turn: int) -> None:
        """A change by the agent. `text` is the whole new file; None deletes it."""
        track, bare = now.track, text and text.removeprefix(BOM)
        if adds_redaction_mask(track.text or "", bare or ""):
            raise ToolError(_prompt("hidden-key", path=now.state.path))
        # Ids never come back, so that an old code lens cannot revert another change.
        last_id = self.latest(now.state.path).last_id if self.has(now.state.path) else 0
        like = Region(last_id + 1, turn, time.time(), created=track.text is None)
        before, after = track.text or "", bare or ""
        regions = await offload(
            len(before) + len(after), lambda: record_change(now.track.regions, before, after, like)
        )
        last_id = max(last_id, *(region.id for region in regions))
        track = replace(track, text=bare, regions=regions, last_id=last_id)
        if _is_notebook(now.state.path) and not await offload(
            len(before), partial(open_notebook, before)
        ):
            track = replace(track, was_damaged=True)
        await self._write(now, text, track, is_new=True)

    async def restore(self, now: TrackedFile, track: FileChanges, for_redo: bool = False) -> int:
        """Makes the file hold `track`. With `for_redo`, its row and `now.row` stay readable."""
        state = now.state
        if _is_notebook(state.path) and await offload(
            len(track.text or ""), partial(_breaks_notebook, now.track, track)
        ):
            raise ToolError(_prompt("breaks-notebook"))
        mark = track.mark if state.text is None else BOM * state.text.startswith(BOM)
        if state.text is None:
            state = FileState(state.path, None, track.encoding, mode=track.mode)
            if now.row is not None:
                state = dataclasses.replace(state, metadata=self.changes_in_row(now.row).metadata)
        text = None if track.text is None else mark + track.text
        return await self._write(TrackedFile(state, now.track, now.row), text, track, for_redo)

    def recover(self) -> Iterator[str]:
        """Under the session's lock: settles by reading what a crash left open, and says what."""
        self._live, self._tracks = None, {}
        for row in [row for rows in self._by_path.values() for row in rows]:
            if row.state == "intended":
                yield from self._settle_by_reading(row)
            if row.state == "applied":
                self._files.expect_save(row.path, self.changes_in_row(row.id).disk)
        self._live = None

    async def _write(
        self,
        now: TrackedFile,
        text: str | None,
        track: FileChanges,
        for_redo: bool = False,
        is_new: bool = False,
    ) -> int:
        if text == now.state.text:
            return await self._write_locked(now, text, track, for_redo, is_new)
        async with write_lock(now.state.path):
            return await self._write_locked(now, text, track, for_redo, is_new)

    async def _write_locked(
        self, now: TrackedFile, text: str | None, track: FileChanges, for_redo: bool, is_new: bool
    ) -> int:
        state, path = now.state, now.state.path
        if text is not None:
            track = replace(track, metadata=None)
        elif path.exists():
            track = replace(track, metadata=read_metadata(path))
        mark = BOM * (text or state.text or "").startswith(BOM)
        track = replace(track, head=_head(path), at=time.time(), disk=self._files.disk_stamp(path))
        track = replace(
            track, encoding=state.encoding, mark=mark, mode=state.mode, for_redo=for_redo
        )
        track = replace(track, reencoded=state.reencoded, reflog=_reflog_size(path))
        before, after, body = await offload(
            len(text or ""),
            lambda: (_digest(state.text), _digest(text), _encoded(track, now.track)),
        )
        live = self._by_path
        row = self._rows.record_intent(path, before, after, body)
        rows = live.setdefault(path, [])
        self._tracks[row.id] = track
        rows.append(row)
        try:
            if text != state.text:
                await self._files.change(state, text)
        except BaseException as error:
            if is_new and isinstance(error, asyncio.CancelledError | UnconfirmedEditError):
                # It may yet land. If it never does, its regions find the old text and are gone.
                self._rows.record_outcome(row, "applied")
            elif isinstance(error, FileChangedError):
                self._rows.record_outcome(row, "failed")
            else:
                list(self._settle_by_reading(row))
            self._live = None
            raise
        # A redo needs the text on both sides of an undo, and another branch needs its own.
        is_needed = for_redo or now.track.for_redo or now.track.head != track.head
        outdated = [] if is_needed or now.row is None else [now.row]
        if is_new:  # No redo reaches back past a change by the agent.
            outdated += [
                each.id for each in rows[:-1] if self.changes_in_row(each.id).head == track.head
            ]
        self._rows.record_outcome(
            row, "applied" if self._files.is_awaiting_save(path) else "saved", outdated
        )
        rows[:] = [each for each in rows if each.id not in outdated]
        for id in outdated:
            self._tracks.pop(id, None)
        return row.id

    def _settle_by_reading(self, row: JournalRow) -> Iterator[str]:
        """An edit whose outcome is unknown is never sent again."""
        try:
            clean_up_interrupted_write(row.path)
            found = _digest(self._files.load(row.path).text)
        except (ToolError, OSError, UnicodeError):
            found = "unreadable"
        if found == row.before != row.after:
            self._rows.record_outcome(row, "failed")
            yield f"A change to {row.path} was interrupted, and was not made."
        else:
            # If the text is neither, its regions show as edited, and nothing overwrites them.
            self._rows.record_outcome(row, "applied")
            outcome = "was made" if found == row.after else "the file has changed since"
            yield f"A change to {row.path} was interrupted, and {outcome}."

    @property
    def _by_path(self) -> dict[Path, list[JournalRow]]:
        if (version := self._rows.version()) != self._version or self._live is None:
            self._live, self._version = {}, version
            for row in self._rows.live_rows():
                self._live.setdefault(row.path, []).append(row)
        return self._live


def convert_to_encoding_of(state: FileState, *tracks: FileChanges) -> list[FileChanges]:
    """Convert tracks of a legacy file between its bytes and an editor's reading of them.

    Editors do not say which encoding they chose, so it is the one that makes the most lines agree.
    If none does, the tracks are returned as they are.
    """
    best, most = list(tracks), 0
    if all(track.reencoded == state.reencoded for track in tracks):
        return best
    lines = {line for line in split_lines(state.text or "") if not line.isascii()}
    for codec in editor_codecs(state.legacy_text or state.text or ""):
        convert = partial(as_decoded if state.reencoded else as_file_text, codec=codec)
        with suppress(UnicodeError):
            tried = [_converted(track, state.reencoded, convert) for track in tracks]
            agreeing = sum(len(lines & set(split_lines(track.text or ""))) for track in tried)
            if agreeing > most:
                best, most = tried, agreeing
    return best


def _converted(track: FileChanges, reencoded: bool, convert: Callable[[str], str]) -> FileChanges:
    if track.reencoded == reencoded:
        return track
    regions = convert_regions(track.regions, track.text or "", convert)
    text = track.text and convert(track.text)
    return replace(track, text=text, regions=regions, reencoded=reencoded)


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == NOTEBOOK_SUFFIX


def _breaks_notebook(before: FileChanges, after: FileChanges) -> bool:
    """Regions are lines of JSON, so taking back only some of them can leave half of a cell."""
    if before.was_damaged or not before.text or not after.text or before.text == after.text:
        return False
    return not is_valid_notebook(after.text) and is_valid_notebook(before.text)


def _encoded(track: FileChanges, earlier: FileChanges) -> bytes:
    """Keys are left out, unless one is in a line that an undo or a redo would have to write."""
    if track.text and (text := redact(track.text)) != track.text:
        regions = walk_regions((*track.regions, *earlier.regions))
        changed = "\n".join(region.old + region.new for region in regions)
        track = replace(track, text=text) if redact(changed) == changed else track
    return json.dumps(msgspec.to_builtins(track)).encode()  # Keeps bytes that are not UTF-8.


def _digest(text: str | None) -> str | None:
    return None if text is None else text_digest(text)


def _head(path: Path) -> str | None:
    root = repository_root(path.parent)
    return read_head(root) if root else None


def _reflog_size(path: Path) -> int:
    root = repository_root(path.parent)
    return reflog_path(root).stat().st_size if root and reflog_path(root).exists() else 0


def _came_along(path: Path, track: FileChanges, head: str | None) -> bool:
    root = repository_root(path.parent)
    return bool(root and track.head and head and has_branched(root, track.head, head, track.reflog))
