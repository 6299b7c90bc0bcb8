"""Brings a set of paths, on disk and in buffers, to the contents that an undo wants."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from keel.changes.current import Content, read_current, read_saved
from keel.changes.ignore_rules import CACHE_FOLDERS
from keel.changes.text_forms import BufferForm, Text
from keel.conversation.errors import ToolError
from keel.store.change_types import FileMetadata, Version, same_content
from keel.workspace.disk import write_atomically
from keel.workspace.files import FileChangedError, WorkspaceFiles
from keel.workspace.offload import offload_to_completion, yield_to_event_loop
from keel.workspace.write_lock import write_lock

_WRITES_PER_YIELD = 20


@dataclass(frozen=True, slots=True)
class Write:
    path: Path
    before: Content
    after: Content
    moved_from: Path | None = None
    """If this is set, `before` is at that path, and nothing is at `path`."""


def plan_writes(
    current: Mapping[Path, Content], wanted: Mapping[Path, Content], moves: Mapping[Path, Path]
) -> list[Write]:
    """List the paths that differ. `moves` maps a path to the one that its file comes from."""
    writes = {
        path: Write(path, current[path], content)
        for path, content in wanted.items()
        if content.version != current[path].version
    }
    for path, source in moves.items():
        is_free = path in writes and current[path].version is None and wanted[path].version
        is_left_empty = source in writes and wanted[source].version is None
        # Where a file takes a folder's place, or the reverse, one has to be deleted first.
        if is_free and is_left_empty and not any(map(_is_in_the_way, path.parents)):
            writes[path] = Write(path, writes.pop(source).before, wanted[path], source)
    return [writes[path] for path in sorted(writes)]


async def apply_writes(files: WorkspaceFiles, writes: list[Write], reached: set[Path]) -> None:
    """Make the writes, and add each path to `reached` once it has changed.

    Each raises `FileChangedError` unless its file is still as planned.
    """
    with _unlocked_folders(writes):
        for write in writes:
            if write.moved_from:
                await _move(files, write.moved_from, write)
                reached.update((write.moved_from, write.path))
        for count, write in enumerate(reversed(writes), 1):
            if write.before.kind not in (None, write.after.kind):
                await _delete(files, write.path, write.before)
                reached.add(write.path)
            if count % _WRITES_PER_YIELD == 0:
                await yield_to_event_loop()
        for count, write in enumerate(writes, 1):
            before = write.before if write.before.kind == write.after.kind else Content()
            if write.after.kind == "folder":
                write.path.mkdir(parents=True, exist_ok=True)
            elif write.after.version:
                await _write(files, write.path, before, write.after, bool(write.moved_from))
                reached.add(write.path)
            if count % _WRITES_PER_YIELD == 0:
                await yield_to_event_loop()
    for write in reversed(writes):
        if write.after.kind == "folder":
            _set_mode(write.path, write.after.version)


@contextmanager
def _unlocked_folders(writes: list[Write]) -> Iterator[None]:
    """A command can unlock a read-only folder, write in it and lock it again, so undo must too."""
    folders = {path.parent for w in writes for path in (w.path, w.moved_from) if path}
    folders = {next(filter(os.path.lexists, (folder, *folder.parents))) for folder in folders}
    folders |= {write.path for write in writes if write.before.kind == "folder"}
    locked = {}
    try:
        for folder in sorted(folders):
            with suppress(OSError):  # If it is another user's, the write says what is wrong.
                mode = folder.lstat().st_mode
                if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
                    folder.chmod(mode | stat.S_IRWXU)
                    locked[folder] = mode
        yield
    finally:
        for folder, mode in reversed(locked.items()):
            with suppress(OSError):
                if stat.S_ISDIR(folder.lstat().st_mode):
                    folder.chmod(mode)


def _is_in_the_way(parent: Path) -> bool:
    return parent.is_symlink() or (parent.exists() and not parent.is_dir())


async def _move(files: WorkspaceFiles, source: Path, write: Write) -> None:
    """Rename the file, which keeps its links and owner, and works at any size."""
    _check_unchanged(files, source, write.before)
    _check_unchanged(files, write.path, Content())
    write.path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, write.path)


async def _delete(files: WorkspaceFiles, path: Path, before: Content) -> None:
    if before.kind == "folder":
        for name in CACHE_FOLDERS:
            shutil.rmtree(path / name, ignore_errors=True)
        return path.rmdir()
    async with write_lock(path):
        _check_unchanged(files, path, before)
        if before.is_unsaved:
            await files.change(files.load(path), None)
        else:
            path.unlink()
    return None


async def _write(
    files: WorkspaceFiles, path: Path, before: Content, after: Content, was_moved: bool
) -> None:
    assert after.version
    async with write_lock(path):
        # A buffer that was left at a moved file's old path is not part of the plan.
        _check_unchanged(files, path, before, on_disk=was_moved)
        if (data := after.data) is None or same_content(before.version, after.version):
            pass
        elif after.kind == "link":
            path.unlink(missing_ok=True)
            os.symlink(data, os.fsencode(path))  # noqa: PTH211 - a Path would normalise it
        elif (text := _text_for_buffer(files, path, before, data)) is not None:
            await files.change(files.load(path), text)
        else:
            version = after.version
            await offload_to_completion(len(data), lambda: _write_file(path, data, version))
            if before.version is None and (buffer := files.editor.buffers.get(path)):
                await files.refill(buffer, BufferForm.of(buffer, data).decode(data) or "")
            if old := Text.of(before.data):
                files.editor.buffers.record_disk_text(path, old.text)
        if path.exists():  # It may be only in a buffer so far.
            _set_mode(path, after.version)


def _text_for_buffer(files: WorkspaceFiles, path: Path, before: Content, data: bytes) -> str | None:
    """Return the buffer's new text, or None if the bytes should be written to the disk."""
    buffer = files.editor.buffers.get(path)
    if not buffer or not (before.is_unsaved or buffer.sync_state() == "clean"):
        return None
    form = BufferForm.of(buffer, path.read_bytes() if path.exists() else b"")
    text = form.decode(data)
    if before.is_unsaved:
        if text is None:
            raise ToolError("its buffer has unsaved changes in another encoding. Save it first")
        return text
    # An editor keeps the line endings and the mark that a file had, and may add a final newline.
    is_same_style = text and ("\r" in text) == ("\r" in buffer.text) and text.endswith("\n")
    is_exact = text and form.encode(text) == data and form.encode(buffer.text) == before.data
    return text if is_same_style and is_exact and files.load(path).version is not None else None


def _write_file(path: Path, data: bytes, version: Version) -> None:
    metadata = version.metadata
    if metadata is None and version.mode is not None:  # A private file is never readable.
        folder = path.parent.stat()
        metadata = FileMetadata(version.mode, folder.st_uid, folder.st_gid)
    with _made_writable(path):
        write_atomically(path, data, metadata)


@contextmanager
def _made_writable(path: Path) -> Iterator[None]:
    """A command such as `sed -i` replaces a read-only file, so undo has to be able to as well."""
    if not path.exists() or os.access(path, os.W_OK):
        yield
        return
    mode = stat.S_IMODE(path.stat().st_mode)
    path.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        path.chmod(mode)


def _set_mode(path: Path, version: Version | None) -> None:
    if version and version.mode not in (None, stat.S_IMODE(path.stat().st_mode)):
        with suppress(PermissionError):  # The file may be another user's.
            path.chmod(version.mode or 0)


def _check_unchanged(
    files: WorkspaceFiles, path: Path, expected: Content, on_disk: bool = False
) -> None:
    by_stat = bool(expected.version and expected.version.is_too_large)
    now = read_saved(path, by_stat) if on_disk else read_current(files, path, by_stat)
    if not same_content(now.version, expected.version):
        raise FileChangedError(path)
