"""Review for the whole workspace: the pending hunks of every session used here."""

from dataclasses import dataclass
from pathlib import Path

from keel.agent.changes.review import ChangeKind, Hunk, RegionFilter, UndoResult
from keel.app.events import ChangesUpdated, EventBus
from keel.app.session import Session
from keel.app.sessions import Sessions
from keel.conversation.errors import KeelError
from keel.workspace.folders import display_path
from keel.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class PendingFile:
    path: Path
    name: str
    """The path relative to its workspace folder."""
    kind: ChangeKind
    hunks: list[Hunk]
    newest_session: str


@dataclass(frozen=True, slots=True, kw_only=True)
class HunkFilter:
    """Says which pending hunks to keep or revert. Each field that is set narrows the choice."""

    session: str | None = None
    path: str | Path | None = None
    hunk: int | None = None
    line: int | None = None
    """A line of the file, counted from 0. This is another way to name a hunk."""
    turn: int | bool = False
    """A prompt's position. True stands for the named hunk's turn, or else the last to review."""


class Changes:
    def __init__(self, workspace: Workspace, events: EventBus, sessions: Sessions) -> None:
        self._workspace, self._events, self._sessions = workspace, events, sessions

    async def pending(
        self, path: str | Path | None = None, session: str | None = None
    ) -> list[PendingFile]:
        """List the files that have changes to review, or only that one."""
        sessions = await self._sessions.named_or_used(session)
        edited = {file for member in sessions for file in await member.edited_paths()}
        files = []
        for file in sorted(edited & {self._workspace.resolve(path)} if path else edited):
            if hunks := await self.hunks(file, session):
                newest = _newest_first(sessions, hunks)[0]
                name = display_path(file, self._workspace.home_for(file))
                kind = await (await newest.review()).change_kind(file)
                files.append(PendingFile(file, name, kind, hunks, newest.id))
        return files

    async def hunks(self, path: Path, session: str | None = None) -> list[Hunk]:
        """List a file's pending hunks from the top down. They follow the text as the user types."""
        reviews = [await member.review() for member in await self._sessions.named_or_used(session)]
        hunks = [hunk for review in reviews for hunk in await review.hunks(path)]
        return sorted(hunks, key=lambda hunk: hunk.first_line)

    async def keep(self, only: HunkFilter | None = None) -> None:
        """Accept pending hunks: by default, all of them."""
        for session, choice in await self._resolve(only):
            await (await session.review()).keep(choice)
            self._events.emit(ChangesUpdated(session.id))

    async def revert(self, only: HunkFilter | None = None, reason: str = "") -> UndoResult:
        """Reverse pending hunks, by default all of them, and tell the model."""
        result = UndoResult()
        for session, choice in await self._resolve(only):
            result.add(await (await session.review()).revert(choice, reason))
            self._events.emit(ChangesUpdated(session.id))
        return result

    async def _resolve(self, only: HunkFilter | None) -> list[tuple[Session, RegionFilter]]:
        if only is None:
            return [(session, RegionFilter()) for session in reversed(await self._sessions.used())]
        names_a_hunk = only.hunk is not None or only.line is not None
        if only.path is None:
            if names_a_hunk:
                raise KeelError("Name the file that the hunk or line is in.")
            return [await self._in_any_file(only)]
        path = self._workspace.resolve(only.path)
        pending = await self.hunks(path, only.session)
        named = [hunk for hunk in pending if _matches(hunk, only)]
        if not named and only.hunk is not None:
            raise KeelError("That hunk is no longer pending: it was kept, reverted or replaced.")
        if only.turn is True:
            if named and names_a_hunk:
                return [
                    (await self._sessions.get(named[0].session), RegionFilter(turn=named[0].turn))
                ]
            return [await self._in_any_file(only)]
        if not named:
            where = f"Line {only.line + 1} of " if pending and only.line is not None else ""
            raise KeelError(f"{where}{path.name} has no changes to review.")
        turn = None if only.turn is False else only.turn
        sessions = _newest_first(await self._sessions.named_or_used(only.session), named)
        if not names_a_hunk:
            return [(session, RegionFilter(path, turn=turn)) for session in sessions]
        hunk = next(hunk for hunk in named if hunk.session == sessions[0].id)
        return [(sessions[0], RegionFilter(path, hunk.id, turn))]

    async def _in_any_file(self, only: HunkFilter) -> tuple[Session, RegionFilter]:
        session = await self._sessions.first_of(only.session, self._sessions.last_active_id)
        turns = [
            hunk.turn for file in await self.pending(session=session.id) for hunk in file.hunks
        ]
        if not turns:
            raise KeelError("This session has no changes to review.")
        if only.turn is False:
            return session, RegionFilter()
        return session, RegionFilter(turn=max(turns) if only.turn is True else only.turn)


def _newest_first(sessions: list[Session], hunks: list[Hunk]) -> list[Session]:
    """A later session's change may lie on an earlier one's, so it has to be reverted first."""
    ids = {hunk.session for hunk in hunks}
    return [session for session in reversed(sessions) if session.id in ids]


def _matches(hunk: Hunk, only: HunkFilter) -> bool:
    is_on_line = only.line is None or hunk.first_line <= only.line <= hunk.last_line
    return is_on_line and only.hunk in (None, hunk.id)
