"""Commands that list, keep, revert, undo and redo the agent's changes."""

from dataclasses import dataclass

from lsprotocol.types import MessageType

from keel.api import (
    BeforePage,
    ChangesPage,
    Hunk,
    HunkFilter,
    Keel,
    KeelError,
    PendingFile,
    Session,
    UndoResult,
    split_keeping_ends,
)
from keel.lsp import messages as m
from keel.lsp.client import Client
from keel.lsp.commands.registry import command
from keel.lsp.pages import Pages
from keel.lsp.places import Places


@dataclass
class ReviewCommands:
    keel: Keel
    client: Client
    pages: Pages
    places: Places

    @command("keel.keep")
    async def keep(self, params: m.KeepParams) -> None:
        await self.keel.changes.keep(self._filter(params))

    @command("keel.revert")
    async def revert(self, params: m.RevertParams) -> m.RevertResult:
        return self._report(await self.keel.changes.revert(self._filter(params), params.reason))

    @command("keel.undo")
    async def undo(self, params: m.UndoParams) -> m.RevertResult:
        session, to = await self._session(params), params.to
        if params.line is not None:
            if to is not None:
                raise KeelError("Give `to` or `line`, not both.")
            if (to := (await session.transcript()).turn_at(params.line)) is None:
                raise KeelError("This line is not part of a turn.")
        return self._report(await session.undo(to, params.files, params.conversation), session.id)

    @command("keel.redo")
    async def redo(self, params: m.SessionParams) -> m.RevertResult:
        session = await self._session(params)
        return self._report(await session.redo(), session.id)

    @command("keel.prompts")
    async def prompts(self, params: m.SessionParams) -> m.PromptsResult:
        session = await self._session(params)
        return m.PromptsResult(session.id, await session.prompts())

    @command("keel.changes")
    async def changes(self, params: m.FileParams) -> list[m.FileChanges]:
        if (path := self.places.file(params.uri)) is None and params.uri:
            return []
        return [await self._describe(file) for file in await self.keel.changes.pending(path)]

    @command("keel.showChanges")
    async def show_changes(self, params: m.SessionParams) -> m.UriResult:
        return await self.pages.show(ChangesPage((await self._session(params)).id))

    @command("keel.showBefore")
    async def show_before(self, params: m.ShowBeforeParams) -> m.UriResult:
        path = self.places.required_file(params.uri)
        for file in await self.keel.changes.pending(path, params.session):
            page = BeforePage.of(file.newest_session, file.path)
            if params.show:
                return await self.pages.show(page)
            return m.UriResult(await self.pages.publish(page))
        raise KeelError(f"{path.name} has no changes to review.")

    async def _session(self, params: m.SessionParams) -> Session:
        return await self.keel.sessions.first_of(params.session, self.keel.sessions.last_active_id)

    def _filter(self, params: m.KeepParams) -> HunkFilter | None:
        if params.all:
            return None
        names_a_file = any(field is not None for field in (params.uri, params.hunk, params.line))
        if not names_a_file and params.turn is False and params.session is None:
            raise KeelError("Say which changes: give a `uri`, a `turn` or a `session`.")
        path = self.places.required_file(params.uri) if names_a_file else None
        return HunkFilter(
            session=params.session, path=path, hunk=params.hunk, line=params.line, turn=params.turn
        )

    async def _describe(self, file: PendingFile) -> m.FileChanges:
        hunks = [_hunk_info(hunk) for hunk in file.hunks]
        added, removed = sum(hunk.count for hunk in hunks), sum(len(hunk.old) for hunk in hunks)
        before = await self.pages.publish(BeforePage.of(file.newest_session, file.path))
        return m.FileChanges(
            self.places.uri(file.path), file.name, file.kind, added, removed, before, hunks
        )

    def _report(self, result: UndoResult, session: str | None = None) -> m.RevertResult:
        level = MessageType.Warning if result.conflicts or result.commands else MessageType.Info
        draft = result.prompt
        self.client.show_message(f"Took the prompt back. {result}" if draft else str(result), level)
        return m.RevertResult(
            files=[self.places.uri(file.path) for file in result.files],
            conflicts=[conflict.message for conflict in result.conflicts],
            commands=result.commands,
            prompt=draft.text if draft else None,
            images=draft.images if draft else (),
            session=session,
        )


def _hunk_info(hunk: Hunk) -> m.HunkInfo:
    old = [line.rstrip("\r\n") for line in split_keeping_ends(hunk.old)]
    return m.HunkInfo(
        hunk.session, hunk.id, hunk.line, len(split_keeping_ends(hunk.new)), hunk.edited, old
    )
