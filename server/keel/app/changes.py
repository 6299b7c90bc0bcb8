"""Review for the whole workspace: every pending hunk, whichever session or process made it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from keel.agent.runtime import Runtime
from keel.agent.undo import UndoResult
from keel.app.events import ChangesUpdated, EventBus
from keel.app.patch import patch_of
from keel.app.review_items import Hunk, PendingFile, hunks_of, pending_file
from keel.changes.reviewing.file_diff import FileDiff
from keel.changes.reviewing.plan import FileReversal
from keel.changes.reviewing.review import Review, Selection
from keel.changes.reviewing.undoing import files_with_caveats
from keel.conversation.entries import Reminder
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice
from keel.prompt_files import PromptFile
from keel.store.change_types import FileChange
from keel.store.log import SessionBusyError
from keel.workspace.folders import display_path, repository_root

_prompt = PromptFile("reminders")

_MAX_NAMED_PLACES = 50
_WATCH_SECONDS = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class HunkFilter:
    """Says which pending hunks to keep or revert. Each field that is set narrows the choice."""

    session: str | None = None
    path: str | Path | Sequence[str | Path] | None = None
    """One or more files or folders. A moved file goes by either of its names."""
    hunk: int | None = None
    line: int | None = None
    """A line of the file, counted from 0. This is another way to name a hunk."""
    turn: int | bool = False
    """A prompt's position. True stands for the named hunk's turn, or else the last to review."""


@dataclass(frozen=True, slots=True)
class Patch:
    data: bytes
    """In git's format, with names relative to the repository, or else to the workspace folder."""
    omitted: list[str]
    """A sentence for each change to a folder, which that format cannot hold."""


class Changes:
    def __init__(self, runtime: Runtime, events: EventBus) -> None:
        self._runtime, self._workspace, self._events = runtime, runtime.workspace, events

    async def pending(
        self, path: str | Path | Sequence[str | Path] | None = None, session: str | None = None
    ) -> list[PendingFile]:
        """List the files that have changes to review: all, or those at or under `path`."""
        diffs = await self._diffs(path, session)
        return [pending_file(diff, self._workspace.home_for(diff.path)) for diff in diffs]

    async def patch(
        self, path: str | Path | Sequence[str | Path] | None = None, session: str | None = None
    ) -> Patch:
        """Return the same changes as `pending`, as a unified diff."""
        diffs, home = await self._diffs(path, session), self._workspace.home_for(None)
        root = repository_root(home) or home
        omitted = []
        for diff in diffs:
            if "folder" in (diff.current.kind, diff.without(diff.hunks)[1].kind):
                file = pending_file(diff, home)
                omitted.append(f"Not in the diff: {file.name} ({file.kind}, {file.note}).")
        return Patch(b"".join(patch_of(diff, root) for diff in diffs), omitted)

    async def uncertain_files(
        self, path: str | Path | Sequence[str | Path] | None = None, session: str | None = None
    ) -> list[Path]:
        """List the changed files that review leaves out because the change may not be Keel's."""
        history, paths = await self._runtime.changes(), await self._paths(path)
        files = files_with_caveats(
            history, history.records.uncertain_files(history.folders, session)
        )
        return [f.path for f in files if paths is None or any(map(f.path.is_relative_to, paths))]

    async def count_files_of_others(self, session: str) -> int:
        """Count the files in which other sessions have pending hunks."""
        files = await self.pending()
        return sum(any(hunk.session != session for hunk in file.hunks) for file in files)

    async def hunk_at(self, path: str | Path, line: int) -> tuple[Path, int]:
        """Return the file and the id of the hunk on a line, counted from 0."""
        files = await self.pending(path)
        if len(files) > 1 or (
            files and files[0].path.parent.is_relative_to(self._workspace.resolve(path))
        ):
            raise KeelError(f"{path} is a folder. A line needs a file.")
        hunk = (await self._select(HunkFilter(path=path, line=line))).hunk
        assert hunk is not None
        return files[0].path, hunk

    async def watch_other_processes(self) -> None:
        """Emit `ChangesUpdated` when another process changes what is pending, until cancelled."""
        version, pending = None, list[FileChange]()
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(KeelError):  # The next command reports what is wrong with the store.
                history = await self._runtime.changes()
                if version == (version := history.records.version()):
                    continue
                if pending != (pending := history.records.pending_files(history.folders, None)):
                    self._events.emit(ChangesUpdated())

    async def hunks(self, path: Path) -> list[Hunk]:
        """List a file's pending hunks from the top down. They follow the text as the user types."""
        path, home = self._workspace.resolve(path), self._workspace.home_for(path)
        diffs = await (await self._review()).diffs(Selection(paths=(path,)))
        return [hunk for diff in diffs if diff.path == path for hunk in hunks_of(diff, home)]

    async def keep(self, only: HunkFilter | None = None) -> list[Path]:
        """Accept pending hunks, by default all of them, and return their files."""
        review, selection = await self._review(), await self._select(only)
        paths = [diff.path for diff in await review.diffs(selection)]
        await review.keep(selection)
        self._events.emit(ChangesUpdated())
        return paths

    async def revert(self, only: HunkFilter | None = None, reason: str = "") -> UndoResult:
        """Reverse pending hunks, by default all of them, and tell the model."""
        outcome, reverted = await (await self._review()).revert(await self._select(only))
        result = UndoResult.of(outcome, self._workspace.home_for(None))
        self._events.emit(ChangesUpdated())
        names_a_hunk = only is not None and (only.hunk, only.line) != (None, None)
        for session, places in _places_by_session(reverted, names_a_hunk).items():
            try:
                await self._tell_model(session, places, reason.strip())
            except SessionBusyError:
                result.notes.append(
                    f"Session {session} is running in another window. Its model will see that the "
                    "files have changed, but not why."
                )
        return result

    async def _review(self) -> Review:
        return await self._runtime.review()

    async def _diffs(
        self, path: str | Path | Sequence[str | Path] | None, session: str | None
    ) -> list[FileDiff]:
        for message in await (await self._runtime.changes()).recover():
            self._events.emit(Notice(None, message))
        return await (await self._review()).diffs(Selection(session, paths=await self._paths(path)))

    async def _tell_model(self, session: str, places: list[tuple[Path, str]], reason: str) -> None:
        runner = await self._runtime.runner(session)
        home = runner.session.project.folder
        where = ", ".join(display_path(p, home) + line for p, line in places[:_MAX_NAMED_PLACES])
        because = _prompt("reverted-because", places=where, reason=reason)
        text = because if reason else _prompt("reverted", places=where)
        await runner.append_entry(Reminder("reverted", text))

    async def _paths(
        self, path: str | Path | Sequence[str | Path] | None
    ) -> tuple[Path, ...] | None:
        if path is None:
            return None
        given = [path] if isinstance(path, str | Path) else path
        records, paths = (await self._runtime.changes()).records, list[Path]()
        for name in given:
            own, *target = self._workspace.meanings(name)
            # A link stands for its target too, unless the agent has changed the link itself.
            change = records.latest_at(own) if target else None
            is_pending = change is not None and change.details.marks.status == "pending"
            paths += [own] if is_pending else [own, *target]
        return tuple(paths)

    async def _select(self, only: HunkFilter | None) -> Selection:
        if only is None:
            return Selection()
        names_a_hunk = only.hunk is not None or only.line is not None
        if names_a_hunk and only.path is None:
            raise KeelError("Name the file that the hunk or line is in.")
        # A hunk may hold the work of several sessions, and is kept or reverted whole.
        files = await self.pending(only.path, None if names_a_hunk else only.session)
        named = [hunk for file in files for hunk in file.hunks if _matches(hunk, only)]
        paths = await self._paths(only.path)
        if not named:
            if only.hunk is not None:
                raise KeelError(
                    "That hunk is no longer pending: it was kept, reverted or replaced."
                )
            if not paths:
                whose = "This session has" if only.session else "There are"
                raise KeelError(f"{whose} no changes to review.")
            where = f"Line {only.line + 1} of " if files and only.line is not None else ""
            raise KeelError(f"{where}{paths[0].name} has no changes to review.")
        newest = max(named, key=lambda hunk: hunk.id)
        if only.turn is True:
            return Selection(newest.session, newest.turn)
        if names_a_hunk:
            # A move or a mode is shown on the first line, where changed lines take precedence.
            return Selection(paths=paths, hunk=named[-1].id)
        selection = Selection(only.session, paths=paths)
        if only.turn is False:
            return selection
        in_turn = [hunk for hunk in named if hunk.turn == only.turn] or [newest]
        session = only.session or max(in_turn, key=lambda hunk: hunk.id).session
        selection = replace(selection, session=session, turn=only.turn)
        if not await (await self._review()).diffs(selection):
            where = " in those files" if paths else ""
            raise KeelError(f"No prompt at position {only.turn} has changes to review{where}.")
        return selection


def _matches(hunk: Hunk, only: HunkFilter) -> bool:
    is_on_line = only.line is None or hunk.first_line <= only.line <= hunk.last_line
    return is_on_line and only.hunk in (None, hunk.id)


def _places_by_session(
    reverted: list[FileReversal], with_lines: bool
) -> dict[str, list[tuple[Path, str]]]:
    """Return each reverted file, with a `:line` if one hunk was named, for each of its authors."""
    places = defaultdict(list)
    for reversal in reverted:
        ids = {part.file_change for hunk in reversal.hunks for part in hunk.parts}
        changes = (change for change in reversal.diff.history.changes if change.id in ids)
        lines = reversal.hunks[0].lines if with_lines else None
        for session in {change.owner.author.session for change in changes}:
            places[session].append((reversal.diff.path, f":{lines.start + 1}" if lines else ""))
    return places
