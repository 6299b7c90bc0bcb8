"""The record of one session's changes to files. It serves review and undo, and needs no git.

Each change is stored as an intent before it is made, and its outcome is stored afterwards.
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
from keel.workspace.git import read_head, reflog_path, switched_branch_in_place
from keel.workspace.legacy_encoding import as_decoded, as_file_text, editor_codecs
from keel.workspace.line_endings import split_lines
from keel.workspace.metadata import FileMetadata, read_metadata
from keel.workspace.notebook import NOTEBOOK_SUFFIX, is_valid_notebook, open_notebook
from keel.workspace.offload import offload
from keel.workspace.write_lock import write_lock

_prompt = PromptFile("files")


class FileChanges(Struct, frozen=True):
    """The agent's regions in one file, and the text that their offsets refer to."""

    text: str | None
    """The text without a byte-order mark, which editors hide. None if there is no file."""
    regions: Regions
    head: str | None
    """The git branch that the text belongs to."""
    at: float
    encoding: str = "utf-8"
    mark: str = ""
    mode: int | None = None
    """`encoding`, `mark` (the byte-order mark) and `mode` are used to recreate a deleted file."""
    disk: tuple[int, ...] | None = None
    """The file's stamp when this was written."""
    for_redo: bool = False
    last_id: int = 0
    reflog: int = 0
    """The size of git's reflog in bytes when this was written."""
    reencoded: bool = False
    metadata: FileMetadata | None = None
    """The metadata to restore if this deleted file is recreated."""
    was_damaged: bool = False
    """The agent changed this notebook while it was damaged, so an undo may damage it again."""

    def rebased_on(self, text: str | None) -> "FileChanges":
        regions = rebase_regions(self.regions, self.text or "", text or "")
        return replace(self, text=text, regions=regions)


@dataclass(frozen=True, slots=True)
class TrackedFile:
    """A file's current state, with the agent's regions rebased on its text."""

    state: FileState
    changes: FileChanges
    row: int | None
    """None if the session has no changes to this file on this branch."""


class Journal:
    def __init__(self, records: FileRecords, files: WorkspaceFiles) -> None:
        self._records, self._files = records, files
        self._live_rows: dict[Path, list[JournalRow]] | None = None
        self._version = 0
        self._cache: dict[int, FileChanges] = {}
        self.change_lock = asyncio.Lock()
        """Callers hold this from reading a file until its change is recorded."""

    def paths(self) -> list[Path]:
        return sorted(self._by_path)

    def has(self, path: Path) -> bool:
        return path in self._by_path

    async def track_file(self, state: FileState) -> TrackedFile:
        """Rebase the agent's regions on a file's current text.

        Regions from another git branch count only if the text is unchanged, or if the current
        branch was created from that one.
        """
        head, text = _git_head(state.path), state.text and state.text.removeprefix(BOM)
        for row in reversed(self._by_path.get(state.path, ())):
            [changes] = convert_to_encoding_of(state, self.changes_in_row(row.id))
            is_same = changes.head == head or changes.text == text
            if is_same or _branched_from(state.path, changes, head):
                size = 0 if changes.text == text else len(text or "")
                return TrackedFile(
                    state, await offload(size, partial(changes.rebased_on, text)), row.id
                )
        return TrackedFile(state, FileChanges(text, (), head, 0), None)

    def changes_in_row(self, row: int) -> FileChanges:
        if row not in self._cache:
            self._cache[row] = msgspec.convert(json.loads(self._records.body(row)), FileChanges)
        return self._cache[row]

    def path_of(self, row: int) -> Path:
        return next(path for path, rows in self._by_path.items() if row in (r.id for r in rows))

    def latest(self, path: Path) -> FileChanges:
        """Return the file's most recent changes, on any git branch."""
        return self.changes_in_row(self._by_path[path][-1].id)

    def newest_of_each_branch(self, path: Path) -> list[FileChanges]:
        versions = (self.changes_in_row(row.id) for row in self._by_path[path])
        return list({changes.head: changes for changes in versions}.values())

    async def change(self, file: TrackedFile, text: str | None, turn: int) -> None:
        """Make and record a change by the agent. `text` is the new file, or None to delete it."""
        changes, new_text = file.changes, text and text.removeprefix(BOM)
        if adds_redaction_mask(changes.text or "", new_text or ""):
            raise ToolError(_prompt("hidden-key", path=file.state.path))
        # Ids are never reused, so that an old code lens cannot revert another change.
        last_id = self.latest(file.state.path).last_id if self.has(file.state.path) else 0
        template = Region(last_id + 1, turn, time.time(), created=changes.text is None)
        before, after = changes.text or "", new_text or ""
        regions = await offload(
            len(before) + len(after),
            lambda: record_change(file.changes.regions, before, after, template),
        )
        last_id = max(last_id, *(region.id for region in regions))
        changes = replace(changes, text=new_text, regions=regions, last_id=last_id)
        if _is_notebook(file.state.path) and not await offload(
            len(before), partial(open_notebook, before)
        ):
            changes = replace(changes, was_damaged=True)
        await self._write(file, text, changes, is_new=True)

    async def restore(self, file: TrackedFile, changes: FileChanges, for_redo: bool = False) -> int:
        """Write `changes` to the file. With `for_redo`, the new row and `file.row` are retained."""
        state = file.state
        if _is_notebook(state.path) and await offload(
            len(changes.text or ""), partial(_breaks_notebook, file.changes, changes)
        ):
            raise ToolError(_prompt("breaks-notebook"))
        mark = changes.mark if state.text is None else _byte_order_mark(state.text)
        if state.text is None:
            state = FileState(state.path, None, changes.encoding, mode=changes.mode)
            if file.row is not None:
                state = dataclasses.replace(state, metadata=self.changes_in_row(file.row).metadata)
        text = None if changes.text is None else mark + changes.text
        return await self._write(
            TrackedFile(state, file.changes, file.row), text, changes, for_redo
        )

    def recover(self) -> Iterator[str]:
        """Resolve the writes that a crash left open, and describe each. Call it under the lock."""
        self._live_rows, self._cache = None, {}
        for row in [row for rows in self._by_path.values() for row in rows]:
            if row.state == "intended":
                yield from self._resolve_interrupted_write(row)
            if row.state == "applied":
                self._files.expect_save(row.path, self.changes_in_row(row.id).disk)
        self._live_rows = None

    async def _write(
        self,
        file: TrackedFile,
        text: str | None,
        changes: FileChanges,
        for_redo: bool = False,
        is_new: bool = False,
    ) -> int:
        if text == file.state.text:
            return await self._write_locked(file, text, changes, for_redo, is_new)
        async with write_lock(file.state.path):
            return await self._write_locked(file, text, changes, for_redo, is_new)

    async def _write_locked(
        self,
        file: TrackedFile,
        text: str | None,
        changes: FileChanges,
        for_redo: bool,
        is_new: bool,
    ) -> int:
        state, path = file.state, file.state.path
        if text is not None:
            changes = replace(changes, metadata=None)
        elif path.exists():
            changes = replace(changes, metadata=read_metadata(path))
        mark = _byte_order_mark(text or state.text or "")
        changes = replace(
            changes, head=_git_head(path), at=time.time(), disk=self._files.disk_stamp(path)
        )
        changes = replace(
            changes, encoding=state.encoding, mark=mark, mode=state.mode, for_redo=for_redo
        )
        changes = replace(changes, reencoded=state.reencoded, reflog=_reflog_size(path))
        before, after, body = await offload(
            len(text or ""),
            lambda: (_digest(state.text), _digest(text), _serialize(changes, file.changes)),
        )
        live = self._by_path
        row = self._records.record_intent(path, before, after, body)
        rows = live.setdefault(path, [])
        self._cache[row.id] = changes
        rows.append(row)
        try:
            if text != state.text:
                await self._files.change(state, text)
        except BaseException as error:
            if is_new and isinstance(error, asyncio.CancelledError | UnconfirmedEditError):
                # The edit may still be applied. If not, rebasing on the old text drops its regions.
                self._records.record_outcome(row, "applied")
            elif isinstance(error, FileChangedError):
                self._records.record_outcome(row, "failed")
            else:
                list(self._resolve_interrupted_write(row))
            self._live_rows = None
            raise
        # A redo needs the text on both sides of an undo, and another branch needs its own.
        is_needed = for_redo or file.changes.for_redo or file.changes.head != changes.head
        outdated = [] if is_needed or file.row is None else [file.row]
        if is_new:  # No redo reaches back past a change by the agent.
            outdated += [
                old.id for old in rows[:-1] if self.changes_in_row(old.id).head == changes.head
            ]
        self._records.record_outcome(
            row, "applied" if self._files.is_awaiting_save(path) else "saved", outdated
        )
        rows[:] = [old for old in rows if old.id not in outdated]
        for id in outdated:
            self._cache.pop(id, None)
        return row.id

    def _resolve_interrupted_write(self, row: JournalRow) -> Iterator[str]:
        """Read the file to learn whether an interrupted edit was made. It is never sent again."""
        try:
            clean_up_interrupted_write(row.path)
            digest = _digest(self._files.load(row.path).text)
        except (ToolError, OSError, UnicodeError):
            digest = "unreadable"
        if digest == row.before != row.after:
            self._records.record_outcome(row, "failed")
            yield f"A change to {row.path} was interrupted, and was not made."
        else:
            # If the text is neither, its regions show as edited, and nothing overwrites them.
            self._records.record_outcome(row, "applied")
            outcome = "was made" if digest == row.after else "the file has changed since"
            yield f"A change to {row.path} was interrupted, and {outcome}."

    @property
    def _by_path(self) -> dict[Path, list[JournalRow]]:
        if (version := self._records.version()) != self._version or self._live_rows is None:
            self._live_rows, self._version = {}, version
            for row in self._records.live_rows():
                self._live_rows.setdefault(row.path, []).append(row)
        return self._live_rows


def convert_to_encoding_of(state: FileState, *versions: FileChanges) -> list[FileChanges]:
    """Convert a non-UTF-8 file's changes between its bytes and an editor's reading of them.

    Editors do not say which encoding they chose, so it is the one that makes the most lines agree.
    If none does, the changes are returned as they are.
    """
    best, best_score = list(versions), 0
    if all(changes.reencoded == state.reencoded for changes in versions):
        return best
    lines = {line for line in split_lines(state.text or "") if not line.isascii()}
    for codec in editor_codecs(state.legacy_text or state.text or ""):
        convert = partial(as_decoded if state.reencoded else as_file_text, codec=codec)
        with suppress(UnicodeError):
            converted = [_convert(changes, state.reencoded, convert) for changes in versions]
            score = sum(len(lines & set(split_lines(changes.text or ""))) for changes in converted)
            if score > best_score:
                best, best_score = converted, score
    return best


def _convert(changes: FileChanges, reencoded: bool, convert: Callable[[str], str]) -> FileChanges:
    if changes.reencoded == reencoded:
        return changes
    regions = convert_regions(changes.regions, changes.text or "", convert)
    text = changes.text and convert(changes.text)
    return replace(changes, text=text, regions=regions, reencoded=reencoded)


def _byte_order_mark(text: str) -> str:
    return BOM if text.startswith(BOM) else ""


def _is_notebook(path: Path) -> bool:
    return path.suffix.lower() == NOTEBOOK_SUFFIX


def _breaks_notebook(before: FileChanges, after: FileChanges) -> bool:
    """Return True if the notebook becomes invalid, as when half of a cell's JSON is reverted."""
    if before.was_damaged or not before.text or not after.text or before.text == after.text:
        return False
    return not is_valid_notebook(after.text) and is_valid_notebook(before.text)


def _serialize(changes: FileChanges, earlier: FileChanges) -> bytes:
    """Serialise with API keys redacted, unless one is in a line that undo or redo must write."""
    if changes.text and (text := redact(changes.text)) != changes.text:
        regions = walk_regions((*changes.regions, *earlier.regions))
        changed = "\n".join(region.old + region.new for region in regions)
        changes = replace(changes, text=text) if redact(changed) == changed else changes
    return json.dumps(msgspec.to_builtins(changes)).encode()  # Keeps bytes that are not UTF-8.


def _digest(text: str | None) -> str | None:
    return None if text is None else text_digest(text)


def _git_head(path: Path) -> str | None:
    root = repository_root(path.parent)
    return read_head(root) if root else None


def _reflog_size(path: Path) -> int:
    root = repository_root(path.parent)
    return reflog_path(root).stat().st_size if root and reflog_path(root).exists() else 0


def _branched_from(path: Path, changes: FileChanges, head: str | None) -> bool:
    root = repository_root(path.parent)
    return bool(
        root
        and changes.head
        and head
        and switched_branch_in_place(root, changes.head, head, changes.reflog)
    )
