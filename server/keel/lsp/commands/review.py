"""Commands that list, keep, revert, undo and redo the agent's changes."""

from functools import partial

from lsprotocol.types import MessageType

from keel import api
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection
from keel.lsp.extension import DRAFTS_NOTIFICATION, RESTORED_NOTIFICATION


@command("keel.keep")
async def keep(conn: Connection, params: m.KeepParams) -> None:
    await conn.keel.changes.keep(_filter(conn, params))


@command("keel.revert")
async def revert(conn: Connection, params: m.RevertParams) -> m.RevertResult:
    return _report(conn, await conn.keel.changes.revert(_filter(conn, params), params.reason))


@command("keel.undo")
async def undo(conn: Connection, params: m.UndoParams) -> m.RevertResult:
    to = params.to
    if params.session or (to, params.line) != (None, None):
        session = await _session(conn, params)
    else:
        session = await conn.keel.undo_order.session_to_undo(files_only=not params.conversation)
    if params.line is not None:
        if to is not None:
            raise api.KeelError("Give `to` or `line`, not both.")
        if (to := (await session.transcript()).turn_at(params.line)) is None:
            raise api.KeelError("This line is not part of a turn.")
    attempt = partial(session.undo, to, params.files, params.conversation)
    return await _attempt(conn, session, attempt, params, offers_restore=True)


@command("keel.redo")
async def redo(conn: Connection, params: m.RedoParams) -> m.RevertResult:
    if params.session:
        session = await conn.keel.sessions.get(params.session)
    else:
        session = await conn.keel.undo_order.session_to_redo()
    return await _attempt(conn, session, session.redo, params, offers_restore=False)


@command("keel.restore")
async def restore(conn: Connection, params: m.RestoreParams) -> m.RevertResult:
    paths = [conn.places.required_file(uri) for uri in params.uris]
    if params.session:
        session = await conn.keel.sessions.get(params.session)
    else:
        session = await conn.keel.undo_order.session_to_restore(*paths)
    return _report(conn, await session.restore(*paths), session.id)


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
    page = conn.keel.pages.before_page(files[0])
    if params.show:
        return await conn.pages.show(page)
    return m.UriResult(await conn.pages.publish(page))


async def _session(conn: Connection, params: m.SessionParams) -> api.Session:
    """Return the session that the command names, or else the last one used here or at all."""
    sessions = conn.keel.sessions
    if id := params.session or sessions.last_active_id:
        return await sessions.get(id)
    return await sessions.first_of(*(info.id for info in await sessions.recent(limit=1)))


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


async def _attempt(
    conn: Connection,
    session: api.Session,
    attempt: api.UndoAttempt,
    params: m.RedoParams,
    offers_restore: bool,
) -> m.RevertResult:
    """The command returns before the user is asked anything, since a client may never answer."""

    async def follow_up() -> None:
        offers = conn.keel.undo_offers
        try:
            async for later in offers.follow_up(
                session, result, attempt, params.force, offers_restore
            ):
                report = _report(conn, later, session.id)
                if conn.client.is_plugin:
                    conn.client.notify(RESTORED_NOTIFICATION, report)
                is_in_chat = conn.client.has_chat and session.id == conn.keel.sessions.current_id
                if later.prompt and is_in_chat:
                    conn.client.notify(DRAFTS_NOTIFICATION, m.CancelResult([later.prompt]))
        except api.KeelError as error:
            conn.client.show_error(str(error))
        conn.keel.events.emit(api.StatusChanged())

    result = await attempt(skip_conflicts=params.skip_conflicts, force=params.force)
    conn.tasks.start(follow_up())
    return _report(conn, result, session.id)


async def _describe(conn: Connection, file: api.PendingFile) -> m.FileChanges:
    hunks = [_hunk_info(hunk) for hunk in file.hunks]
    return m.FileChanges(
        uri=conn.documents.uri_of(file.path),
        name=file.name,
        kind=file.kind,
        added=sum(hunk.count for hunk in hunks),
        removed=sum(len(hunk.old) for hunk in hunks),
        before=await conn.pages.publish_before(file),
        hunks=hunks,
        moved_from=conn.documents.uri_of(file.moved_from) if file.moved_from else None,
        opaque=not file.is_text,
    )


def _report(conn: Connection, result: api.UndoResult, session: str | None = None) -> m.RevertResult:
    """Tell the user what was restored, and convert the result for the client."""
    # The question that follows a blocked undo lists the conflicts.
    text = result.headline if result.is_blocked and result.headline else str(result)
    is_incomplete = any(not file.can_restore for file in result.left)
    needs_attention = result.conflicts or result.notes or is_incomplete
    if result.headline.endswith('"'):
        text = text.replace(result.headline, f"{result.headline}.", 1)
    if not conn.client.is_plugin:  # Helix drops line breaks.
        text = text.replace("\n", " ")
    conn.client.show_message(text, MessageType.Warning if needs_attention else MessageType.Info)
    draft, uri_of = result.prompt, conn.documents.uri_of
    outcomes = [
        m.FileOutcome(uri_of(f.path), f.outcome, uri_of(f.moved_from) if f.moved_from else None)
        for f in result.files
    ]
    conflicted = dict.fromkeys(conflict.path for conflict in result.conflicts)
    return m.RevertResult(
        files=[outcome.uri for outcome in outcomes],
        conflicts=[conflict.message for conflict in result.conflicts],
        commands=result.commands,
        prompt=draft.text if draft else None,
        images=draft.images if draft else (),
        session=session,
        blocked=result.is_blocked,
        outcomes=outcomes + [m.FileOutcome(uri_of(path), "conflict") for path in conflicted],
        left=[m.LeftFileInfo(uri_of(f.path), f.reason, f.can_restore) for f in result.left],
        notes=result.notes,
    )


def _hunk_info(hunk: api.Hunk) -> m.HunkInfo:
    old = [line.rstrip("\r\n") for line in api.split_keeping_ends(hunk.old)]
    count, note = len(api.split_keeping_ends(hunk.new)), api.escape_invisible(hunk.note)
    return m.HunkInfo(hunk.session, hunk.id, hunk.line, count, hunk.edited, old, note)
