"""Sorts recorded changes by the file that they belong to, following it through moves."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from keel.store.change_types import AGENT_SOURCES, WHOLE_FILE, FileChange


@dataclass(slots=True)
class FileHistory:
    path: Path
    """Where the file is now, or was last."""
    changes: list[FileChange] = field(default_factory=list)
    """The oldest comes first."""
    former_paths: list[Path] = field(default_factory=list)
    is_displaced: bool = False
    """True if it was deleted, and another file has since been moved to its path."""

    @property
    def is_too_large(self) -> bool:
        return bool((after := self.changes[-1].after) and after.is_too_large)

    def only(self, matches: Callable[[FileChange], bool]) -> "FileHistory | None":
        changes = list(filter(matches, self.changes))
        return replace(self, changes=changes) if changes else None


def file_histories(changes: list[FileChange], moves: Iterable[FileChange]) -> list[FileHistory]:
    """Group `changes` by file. `moves` are the agent's moves, in any session."""
    selected = {change.id for change in changes}
    ordered = {change.id: change for change in (*moves, *changes)}
    by_path: dict[Path, FileHistory] = {}
    displaced = []
    for change in _without_reverted_moves([change for _, change in sorted(ordered.items())]):
        if source := change.moved_from:
            if occupant := by_path.pop(change.path, None):
                displaced.append(replace(occupant, is_displaced=True))
            moved = by_path.pop(source, None) or FileHistory(source)
            former_paths = [*moved.former_paths, source]
            by_path[change.path] = replace(moved, path=change.path, former_paths=former_paths)
        if change.id in selected:
            by_path.setdefault(change.path, FileHistory(change.path)).changes.append(change)
    histories = [history for history in (*by_path.values(), *displaced) if history.changes]
    return sorted(histories, key=lambda history: history.path)


def _without_reverted_moves(changes: list[FileChange]) -> Iterator[FileChange]:
    """Restate the changes as if the moves that have been reverted had never been made."""
    reverted: dict[Path, list[FileChange]] = defaultdict(list)

    def original_path(path: Path, change: FileChange) -> Path:
        for move in reversed(reverted.get(path, ())):
            if move.moved_from and change.at < move.details.marks.moved_back_at:
                return move.moved_from
        return path

    for change in changes:
        if change.owner.source not in AGENT_SOURCES:
            yield change
            continue
        source = change.moved_from and original_path(change.moved_from, change)
        if source and change.details.marks.of(WHOLE_FILE) == "reverted":
            reverted[change.path].append(replace(change, moved_from=source))
            yield replace(change, path=source, moved_from=None)
        elif reverted:
            path = change.path if source else original_path(change.path, change)
            yield replace(change, path=path, moved_from=source)
        else:
            yield change


def follow_move_back(history: FileHistory, taken: set[Path]) -> FileHistory:
    """Find a file that someone else has put back where it came from, as `git stash` does."""
    if not history.former_paths or history.changes[-1].after is None:
        return history
    if os.path.lexists(history.path):
        return history
    for path in reversed(history.former_paths):
        if path not in taken and os.path.lexists(path):
            return replace(history, path=path)
    return history
