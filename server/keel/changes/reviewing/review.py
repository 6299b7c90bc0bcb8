"""Review for the whole workspace: every pending change, whichever session made it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec.structs import replace as replace_field

from keel.changes.current import FILE_ERRORS
from keel.changes.history import ChangeHistory
from keel.changes.merge import Part
from keel.changes.reviewing.commits import find_committed
from keel.changes.reviewing.comparison import compare, histories_of, locate, read_file
from keel.changes.reviewing.file_diff import DiffHunk, FileDiff
from keel.changes.reviewing.file_history import FileHistory
from keel.changes.reviewing.plan import FileReversal, plan_reversals
from keel.changes.reviewing.results import Outcome, conflict_in, missing_copy, restored_files
from keel.changes.writing import Write
from keel.store.change_types import ChangeDetails, FileChange, GitHead, Marks
from keel.workspace.folders import containing_folder, repository_root
from keel.workspace.git import read_git_head
from keel.workspace.offload import yield_to_event_loop

_FILES_PER_YIELD = 20
_MAX_CACHED_DIFFS = 8


@dataclass(frozen=True, slots=True)
class Selection:
    """Selects pending changes. A field that is None matches all."""

    session: str | None = None
    turn: int | None = None
    paths: tuple[Path, ...] | None = None
    """Files, or folders with all that is in them. A moved file has both of its paths."""
    hunk: int | None = None

    def has_change(self, change: FileChange) -> bool:
        author = change.owner.author
        return self.session in (None, author.session) and self.turn in (None, author.turn)

    def has_file(self, file: FileHistory) -> bool:
        if self.paths is None:
            return True
        names = (file.path, *(name for name in file.former_paths if not name.exists()))
        return any(name.is_relative_to(path) for path in self.paths for name in names)


class Review:
    def __init__(self, history: ChangeHistory) -> None:
        self.history, self._records = history, history.records
        self._files: tuple[object, list[FileHistory]] = None, []
        self._heads: dict[Path, tuple[GitHead, set[int]]] = {}
        """For each repository: where HEAD was last seen, and the changes compared with it."""
        self._on_another_branch: dict[Path, set[Part]] = {}
        self._diffs: dict[Path, FileDiff] = {}
        history.before_clean_up = self._settle_committed

    async def diffs(self, selection: Selection) -> list[FileDiff]:
        """Return the selected files that have hunks, which follow the text as the user types."""
        return [diff for diff in await self._compare(selection) if diff.hunks]

    async def _compare(self, selection: Selection) -> list[FileDiff]:
        diffs = []
        for count, file in enumerate(await self._selected(selection), 1):
            with suppress(*FILE_ERRORS):
                diff = await self._diff(file)
                hunks = [hunk for hunk in diff.hunks if self._is_shown(diff, hunk, selection)]
                if hunks or (diff.lacks_copy and selection.hunk is None):
                    diffs.append(replace(diff, hunks=hunks))
            if count % _FILES_PER_YIELD == 0:
                await yield_to_event_loop()
        return diffs

    async def keep(self, selection: Selection) -> None:
        async with self.history.lock:
            marks: dict[int, Marks] = {}
            # What a kept change wrote over cannot be reverted alone any more, so it is kept too.
            for diff in await self.diffs(replace(selection, session=None, turn=None)):
                chosen = {c.id for c in diff.history.changes if selection.has_change(c)}
                parts = []
                for hunk in diff.hunks:
                    ids = [part.file_change for part in hunk.parts if part.file_change in chosen]
                    parts += [p for p in hunk.parts if ids and p.file_change <= max(ids)]
                marks |= diff.marks_after(parts, "kept")
            if selection.hunk is None:  # Also keep what is not in the file now.
                for file in await self._selected(selection):
                    marks |= {
                        c.id: replace_field(c.details.marks, status="kept") for c in file.changes
                    }
            self._records.set_marks(marks)

    async def revert(self, selection: Selection) -> tuple[Outcome, list[FileReversal]]:
        """Revert the hunks that nobody has edited, and return them too."""
        history = self.history
        async with history.lock:
            diffs = await self._compare(selection)
            lost = [diff for diff in diffs if diff.lacks_copy]
            conflicts = [conflict_in(d, h) for d in diffs for h in d.hunks if h.is_conflict]
            conflicts += map(missing_copy, lost)
            reversals = [
                FileReversal(diff, hunks)
                for diff in diffs
                if (hunks := [hunk for hunk in diff.hunks if not hunk.is_conflict])
            ]
            folders = await self._implied_folders(reversals)
            plan = plan_reversals(history.files, reversals + folders, lost)
            conflicts += [conflict for blocked, conflict in plan.blocked if blocked not in folders]
            done = [reversal for reversal in plan.reversals if reversal not in folders]
            if done:
                await self._write(done, plan.writes)
        return Outcome(
            restored_files(plan.writes if done else [], history.files.awaiting_save()),
            tuple(conflicts),
        ), done

    async def session_diffs(self, session: str) -> list[FileDiff]:
        """Return the files that a session has changed, whether the changes are kept or pending."""
        changes = [c for c in self._records.undoable_files(session) if not c.details.caveat]
        files, diffs = locate(histories_of(self.history, changes)), []
        parents = {
            p for file in files for path in (file.path, *file.former_paths) for p in path.parents
        }
        for file in files:
            with suppress(*FILE_ERRORS):
                diff = await compare(self.history, file, {"pending", "kept"})
                hunks = [hunk for hunk in diff.hunks if not _is_gone(diff, hunk)]
                if hunks and file.path not in parents:
                    diffs.append(replace(diff, hunks=hunks))
            await yield_to_event_loop()
        return diffs

    def expect_saves(self) -> None:
        """After a restart, remember which of the agent's edits are still only in buffers."""
        for file in self._pending(Selection()) if self.history.files.editor.buffers else ():
            if (stamp := file.changes[-1].details.unsaved_over) is not None:
                self.history.files.expect_save(file.path, stamp or None)

    async def _write(self, reversals: list[FileReversal], writes: list[Write]) -> None:
        marks: dict[int, Marks] = {}
        for reversal in reversals:
            parts = [part for hunk in reversal.hunks for part in hunk.parts]
            marks |= reversal.diff.marks_after(parts, "reverted")

        def commit(finish: Callable[[], None]) -> None:
            with self._records.store.transaction():
                finish()
                self._records.set_marks(marks)

        author = reversals[0].diff.history.changes[-1].owner.author
        changes = (change for reversal in reversals for change in reversal.diff.history.changes)
        earlier = {change.id: change.details.marks for change in changes if change.id in marks}
        details = ChangeDetails(earlier_marks=earlier)
        await self.history.write(author, "revert", details, writes, commit)

    async def _settle_committed(self) -> None:
        """Pending changes never expire, so commits must be noticed even if nobody reviews."""
        await self._keep_committed(self._pending(Selection()))

    async def _selected(self, selection: Selection) -> list[FileHistory]:
        files = list(filter(selection.has_file, self._pending(selection)))
        if files and await self._keep_committed(files):
            files = list(filter(selection.has_file, self._pending(selection)))
        return [only for file in files if (only := file.only(selection.has_change))]

    def _pending(self, selection: Selection) -> list[FileHistory]:
        folders = list(self.history.folders)
        loose = [p.parent for p in selection.paths or () if not containing_folder(p, folders)]
        scope = {*folders, *loose}
        key = self._records.version(), scope, selection.session
        if self._files[0] != key:
            changes = self._records.pending_files(scope, selection.session)
            self._files = key, histories_of(self.history, changes)
        return locate(self._files[1])

    async def _diff(self, file: FileHistory) -> FileDiff:
        # An editor asks about one file several times for each keystroke.
        cached = self._diffs.pop(file.path, None)
        if not (
            cached and (cached.history, cached.current) == (file, read_file(self.history, file))
        ):
            cached = await compare(self.history, file, {"pending"})
        self._diffs[file.path] = cached
        if len(self._diffs) > _MAX_CACHED_DIFFS:
            del self._diffs[next(iter(self._diffs))]
        return cached

    def _is_shown(self, diff: FileDiff, hunk: DiffHunk, selection: Selection) -> bool:
        if selection.hunk not in (None, hunk.id):
            return False
        if diff.current.kind == "folder" and hunk.content and hunk.content.version is None:
            return not any(diff.path.iterdir())
        if not hunk.is_conflict:
            return True
        is_elsewhere = any(
            parts.issuperset(hunk.parts) for parts in self._on_another_branch.values()
        )
        return not (is_elsewhere or _is_gone(diff, hunk))

    async def _keep_committed(self, files: Collection[FileHistory]) -> bool:
        """Mark what has been committed as kept, and return True if there was any."""
        roots = {folder: repository_root(folder) for folder in {file.path.parent for file in files}}
        by_root: dict[Path, list[FileHistory]] = defaultdict(list)
        for file in files:
            if root := roots[file.path.parent]:
                by_root[root].append(file)
        marks: dict[int, Marks] = {}
        for root, members in by_root.items():
            head = read_git_head(root)
            if root not in self._heads or self._heads[root][0] != head:
                self._heads[root], self._on_another_branch[root] = (head, set()), set()
            compared = self._heads[root][1]
            if new := [file for file in members if file.changes[0].id not in compared]:
                contents = self.history.contents
                found = await asyncio.to_thread(find_committed, root, head, new, contents)
                compared.update(file.changes[0].id for file in new)
                self._on_another_branch[root] |= found.on_another_branch
                marks |= found.marks
        if marks:
            self._records.set_marks(marks)
        return bool(marks)

    async def _implied_folders(self, reversals: list[FileReversal]) -> list[FileReversal]:
        """Return the reversals of the folders that came or went with these files."""
        parents = {p for r in reversals for path in (r.path, r.diff.path) for p in path.parents}
        owners = {change.owner.id for r in reversals for change in r.diff.history.changes}
        changes = [
            change
            for owner in sorted(owners)
            for change in self._records.files_of_change(owner)
            if change.path in parents and change.details.marks.status == "kept"
        ]
        diffs = [
            await compare(self.history, f, {"kept"}) for f in histories_of(self.history, changes)
        ]
        return [FileReversal(d, d.hunks) for d in diffs if d.hunks and not d.hunks[0].is_conflict]


def _is_gone(diff: FileDiff, hunk: DiffHunk) -> bool:
    """True if someone else has deleted the file, which leaves nothing to show."""
    return hunk.is_conflict and diff.current.version is None
