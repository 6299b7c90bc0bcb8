"""Puts back the files that a failed or interrupted change had already reached."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from keel.changes.current import FILE_ERRORS, Content, read_current
from keel.changes.writing import apply_writes, plan_writes
from keel.store.change_types import FileChange, Version, same_content
from keel.store.contents import Contents, MissingContentError
from keel.workspace.disk import clean_up_interrupted_write
from keel.workspace.files import WorkspaceFiles


async def roll_back(
    changes: Sequence[FileChange],
    files: WorkspaceFiles,
    contents: Contents,
    reached: Collection[Path] = (),
) -> list[Path]:
    """Return the paths that could not be put back.

    One that someone else has changed is left, and is listed if the change had `reached` it.
    """
    current: dict[Path, Content] = {}
    wanted: dict[Path, Content] = {}
    failed = []
    for path, before, after in _by_path(changes):
        try:
            clean_up_interrupted_write(path)
            now = _read(files, path, before or after)
            is_half_replaced = not now.version and before and after and before.kind != after.kind
            if (
                same_content(now.version, before)
                or is_half_replaced
                or _holds(now, after, contents)
            ):
                is_unstored = before and before.is_too_large
                old = Content(before) if is_unstored else Content.stored(before, contents)
                current[path], wanted[path] = now, old
        except MissingContentError:
            failed.append(path)
        except FILE_ERRORS:
            pass  # What cannot be read was not written either.
    moves = {change.moved_from: change.path for change in changes if change.moved_from}
    writes = plan_writes(current, wanted, moves)
    try:
        await apply_writes(files, writes, set())
    except FILE_ERRORS:
        failed += [w.path for w in writes if not _is_at(files, w.path, w.after.version)]
    for path, before, _ in _by_path(changes):
        if path in reached and not _is_at(files, path, before):
            failed.append(path)
    return sorted(set(failed))


def was_made(change: FileChange, files: WorkspaceFiles) -> bool:
    """False if the path is still as it was before the change."""
    return not _is_at(files, change.path, None if change.moved_from else change.before)


def _by_path(
    changes: Sequence[FileChange],
) -> Iterator[tuple[Path, Version | None, Version | None]]:
    for change in changes:
        if change.moved_from:
            yield change.moved_from, change.before, None
        yield change.path, None if change.moved_from else change.before, change.after


def _read(files: WorkspaceFiles, path: Path, like: Version | None) -> Content:
    return read_current(files, path, by_stat=bool(like and like.is_too_large))


def _is_at(files: WorkspaceFiles, path: Path, version: Version | None) -> bool:
    with suppress(*FILE_ERRORS):
        return same_content(_read(files, path, version).version, version)
    return False


def _holds(content: Content, version: Version | None, contents: Contents) -> bool:
    with suppress(MissingContentError):
        return same_content(content.version, version) or content.resembles(
            Content.stored(version, contents)
        )
    return False
