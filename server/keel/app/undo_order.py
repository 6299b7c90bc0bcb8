"""Chooses the session that an undo, a redo or a restore acts on when the user names none."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from keel.agent.runtime import Runtime
from keel.agent.undo import NothingToUndoError, UndoResult, action_to_redo
from keel.app.session import Session
from keel.app.sessions import Sessions
from keel.app.views.timeline import turn_prompts
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from keel.store.store import SessionInfo

# Finding an undo means reading a session's log, so the search ends after this many without one.
_MAX_SESSIONS_WITHOUT_UNDO = 20


class UndoOrder:
    """The order comes from the store, so it is the same in every window and after a restart."""

    def __init__(self, runtime: Runtime, sessions: Sessions) -> None:
        self._runtime, self._sessions = runtime, sessions

    async def session_to_undo(self, files_only: bool = False) -> Session:
        """Return the session with the workspace's latest prompt that has not been undone.

        With `files_only`, a prompt counts only while it has changes to take back.
        """
        records = (await self._runtime.changes()).records
        found, latest = None, (0.0, False)
        for info in await self._candidates():
            if info.updated < latest[0]:  # No prompt is later than its session's last update.
                break
            session = await self._sessions.reload(info.id)
            prompts = turn_prompts((await session.state()).log.branch)
            if files_only:
                turns = {file.owner.author.turn for file in records.undoable_files(info.id)}
                prompts = [prompt for prompt in prompts if prompt.position in turns]
            # A fork shares its prompts with the original, and the one in view goes first.
            is_current = info.id == self._sessions.current_id
            if prompts and (rank := (prompts[-1].at, is_current)) > latest:
                found, latest = session, rank
        if found is None:
            raise NothingToUndoError
        return found

    async def undo_latest(
        self, undo: Callable[[Session], Awaitable[UndoResult]], files_only: bool = False
    ) -> UndoResult:
        """Call `undo` with `session_to_undo`, and choose again if another process came first."""
        tried = set[str]()
        while True:
            session = await self.session_to_undo(files_only)
            try:
                return await undo(session)
            except NothingToUndoError:
                if session.id in tried:
                    raise
                tried.add(session.id)

    async def session_to_redo(self) -> Session:
        """Return the session with the latest undo or revert, unless a prompt has followed it."""
        records = (await self._runtime.changes()).records
        store, candidates = await self._runtime.store(), await self._candidates()
        found, latest, last_prompt, misses = None, 0.0, 0.0, 0
        for info in candidates:
            revert = records.last_revert(info.id)
            is_likely = revert or info.id == self._sessions.last_active_id
            if misses >= _MAX_SESSIONS_WITHOUT_UNDO and not is_likely:
                continue
            entries = store.entries(info.id)
            last_prompt = max([last_prompt, *(e.at for e in entries if isinstance(e, Prompt))])
            if (undo := action_to_redo(entries, revert)) is None:
                misses += 1
            elif undo.at >= latest:  # A fork has a copy of its older original's undo.
                found, latest = info.id, undo.at
        if found is None or latest < last_prompt:
            raise KeelError("There is nothing to redo.")
        return await self._sessions.reload(found)

    async def session_to_restore(self, *paths: str | Path) -> Session:
        """Return the session that last made a change there which undo only lists."""
        records = (await self._runtime.changes()).records
        chosen = [self._runtime.workspace.meanings(path)[0] for path in paths]
        changes = [
            (file.id, info.id)
            for info in await self._candidates()
            for file in records.undoable_files(info.id)
            if file.details.caveat and any(map(file.touches, chosen))
        ]
        if not changes:
            names = ", ".join(map(str, paths))
            raise KeelError(f"Undo has left no change in {names}. `keel changes` lists them.")
        return await self._sessions.reload(max(changes)[1])

    async def _candidates(self) -> list[SessionInfo]:
        """List the workspace's sessions and those in use here, the last prompted first."""
        store, workspace = await self._runtime.store(), self._runtime.workspace
        folders = workspace.folders or [workspace.home_for(None)]
        infos = {info.id: info for folder in folders for info in store.sessions(folder, limit=-1)}
        for session in await self._sessions.used():
            if not (info := await session.info()).is_subagent:
                infos[info.id] = info
        return sorted(infos.values(), key=lambda info: info.updated, reverse=True)
