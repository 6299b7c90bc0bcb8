"""Commands that list, keep, revert, undo and redo the agent's changes."""

from lsprotocol.types import MessageType

from keel import api
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection


@command("keel.keep")
async def keep(conn: Connection, params: m.KeepParams) -> None:
    await conn.keel.changes.keep(_filter(conn, params))


@command("keel.revert")
async def revert(conn: Connection, params: m.RevertParams) -> m.RevertResult:
    return _report(conn, await conn.keel.changes.revert(_filter(conn, params), params.reason))


@command("keel.undo")
async def undo(conn: Connection, params: m.UndoParams) -> m.RevertResult:
    session, to = await _session(conn, params), params.to
    if params.line is not None:
        if to is not None:
            raise api.KeelError("Give `to` or `line`, not both.")
        if (to := (await session.transcript()).turn_at(params.line)) is None:
            raise api.KeelError("This line is not part of a turn.")
    return _report(conn, await session.undo(to, params.files, params.conversation), session.id)


@command("keel.redo")
async def redo(conn: Connection, params: m.SessionParams) -> m.RevertResult:
    session = await _session(conn, params)
    return _report(conn, await session.redo(), session.id)


@command("keel.prompts")
async def prompts(conn: Connection, params: m.SessionParams) -> m.PromptsResult:
    session = await _session(conn, params)
    return m.PromptsResult(session.id, await session.prompts())


@command("keel.changes")
async def changes(conn: Connection, params: m.FileParams) -> list[m.FileChanges]:
    if (path := conn.places.file(params.uri)) is None and params.uri:
        return []
    return [await _describe(conn, file) for file in await conn.keel.changes.pending(path)]


@command("keel.showChanges")
async def show_changes(conn: Connection, params: m.SessionParams) -> m.UriResult:
    return await conn.pages.show(api.ChangesPage((await _session(conn, params)).id))


@command("keel.showBefore")
async def show_before(conn: Connection, params: m.ShowBeforeParams) -> m.UriResult:
    path = conn.places.required_file(params.uri)
    files = await conn.keel.changes.pending(path, params.session)
    if not files:
        raise api.KeelError(f"{path.name} has no changes to review.")
    page = api.BeforePage.of(files[0].newest_session, files[0].path)
    if params.show:
        return await conn.pages.show(page)
    return m.UriResult(await conn.pages.publish(page))


async def _session(conn: Connection, params: m.SessionParams) -> api.Session:
    """Return the session that the command names, or else the last active one."""
    return await conn.keel.sessions.first_of(params.session, conn.keel.sessions.last_active_id)


def _filter(conn: Connection, params: m.KeepParams) -> api.HunkFilter | None:
    if params.all:
        return None
    names_a_file = any(field is not None for field in (params.uri, params.hunk, params.line))
    # `turn` can be position 0, so only False means that it was left out.
    if not names_a_file and params.turn is False and params.session is None:
        raise api.KeelError("Say which changes: give a `uri`, a `turn` or a `session`.")
    path = conn.places.required_file(params.uri) if names_a_file else None
    return api.HunkFilter(
        session=params.session, path=path, hunk=params.hunk, line=params.line, turn=params.turn
    )


async def _describe(conn: Connection, file: api.PendingFile) -> m.FileChanges:
    hunks = [_hunk_info(hunk) for hunk in file.hunks]
    added, removed = sum(hunk.count for hunk in hunks), sum(len(hunk.old) for hunk in hunks)
    before = await conn.pages.publish(api.BeforePage.of(file.newest_session, file.path))
    return m.FileChanges(
        conn.documents.uri_of(file.path), file.name, file.kind, added, removed, before, hunks
    )


def _report(conn: Connection, result: api.UndoResult, session: str | None = None) -> m.RevertResult:
    """Tell the user what was restored, and convert the result for the client."""
    level = MessageType.Warning if result.conflicts or result.commands else MessageType.Info
    draft = result.prompt
    conn.client.show_message(f"Took the prompt back. {result}" if draft else str(result), level)
    return m.RevertResult(
        files=[conn.documents.uri_of(file.path) for file in result.files],
        conflicts=[conflict.message for conflict in result.conflicts],
        commands=result.commands,
        prompt=draft.text if draft else None,
        images=draft.images if draft else (),
        session=session,
    )


def _hunk_info(hunk: api.Hunk) -> m.HunkInfo:
    old = [line.rstrip("\r\n") for line in api.split_keeping_ends(hunk.old)]
    return m.HunkInfo(
        hunk.session, hunk.id, hunk.line, len(api.split_keeping_ends(hunk.new)), hunk.edited, old
    )
