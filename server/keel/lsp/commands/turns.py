"""Commands that start, stop, retry and compact a conversation, and turn auto-approve on or off."""

from pathlib import Path

from keel import api
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection


@command("keel.prompt", positional=("text",), needs_settings=True)
async def prompt(conn: Connection, params: m.PromptParams) -> m.SessionResult:
    focus = conn.places.focus(params)
    session = await _named_or_current(conn, params.session, focus.path if focus else None)
    submission = api.Submission(
        params.text, params.agent, params.model, params.delivery, focus,
        effort=params.effort, images=params.images, git_diff=params.git_diff,
    )  # fmt: skip
    was_running = session.is_running
    session = await conn.keel.turns.send(session, submission)
    conn.keel.sessions.make_current(session.id)
    if not (params.wait or was_running):
        await conn.reporter.show_turn(session)
    return await _result(conn, session, await session.wait() if params.wait else None)


@command("keel.retry", needs_settings=True)
async def retry(conn: Connection, params: m.RetryParams) -> m.SessionResult:
    session = await _session(conn, params)
    await session.retry()
    if not params.wait:
        await conn.reporter.show_turn(session)
    return await _result(conn, session, await session.wait() if params.wait else None)


@command("keel.cancel")
async def cancel(conn: Connection, params: m.SessionOrFileParams) -> m.CancelResult:
    drafts = await conn.keel.turns.cancel(params.session)
    conn.reporter.report_unsent(drafts, returned_to_client=True)
    return m.CancelResult(drafts)


@command("keel.withdraw")
async def withdraw(conn: Connection, params: m.WithdrawParams) -> api.Draft:
    return await (await _session(conn, params)).withdraw(params.id)


@command("keel.compact", needs_settings=True)
async def compact(conn: Connection, params: m.CompactParams) -> m.SessionResult:
    session = await _session(conn, params)
    await session.compact(params.focus)
    ended = (await session.wait_for_summary())[0] if params.wait else None
    return await _result(conn, session, ended)


@command("keel.pin")
async def pin(conn: Connection, params: m.PinParams) -> None:
    session, position = await _session(conn, params), params.position
    if params.line is not None:
        if position is not None:
            raise api.KeelError("Give `position` or `line`, not both.")
        if (position := (await session.transcript()).message_at(params.line)) is None:
            raise api.KeelError("This line is not part of a prompt, a reply or a tool's result.")
    await session.pin(position, params.pinned)


@command("keel.unasked")
async def set_auto_approve(conn: Connection, params: m.AutoApproveParams) -> m.SessionResult:
    session = await _named_or_current(conn, params.session, conn.places.file(params.uri))
    await session.set_auto_approve(params.on)
    conn.reporter.report_auto_approve(session.id, params.on)
    return await conn.pages.session_result(session.id)


@command("keel.action", needs_settings=True)
async def action(conn: Connection, params: m.ActionParams) -> m.SessionResult:
    if (focus := conn.places.focus(params)) is None:
        raise api.KeelError("A code action needs the `uri` of a file.")
    if params.session and not params.text:
        raise api.KeelError("To refine an action, say in `text` what should be different.")
    if params.action != "comment":
        started = await conn.keel.actions.run(params.action, focus, params.text, params.session)
    elif (located := conn.places.comment(params)) is None:
        raise api.KeelError("There is no `keel:` comment on this line.")
    elif params.text not in (None, located[0].words):
        raise api.KeelError(
            "The comment has changed since this action was offered. Choose it again."
        )
    else:
        started = await conn.keel.actions.run_comment(*located, params.session)
    # An editor may never reload a transcript that is a real file.
    if not (started.joined_a_turn or (started.is_question and conn.pages.are_virtual)):
        conn.reporter.report_reply(started.session)
    return await _action_result(conn, started, show=started.is_question)


@command("keel.runCommand", needs_settings=True)
async def run_command(conn: Connection, params: m.RunCommandParams) -> m.SessionResult:
    focus = conn.places.focus(params)
    project = conn.keel.project(focus.path if focus else None)
    started = await conn.keel.actions.run_slash_command(
        project, params.name, params.arguments, focus
    )
    return await _action_result(conn, started, show=True)


async def _named_or_current(conn: Connection, id: str | None, near: Path | None) -> api.Session:
    return await conn.keel.sessions.get(id) if id else await conn.keel.turns.current_or_new(near)


async def _session(conn: Connection, params: m.SessionParams) -> api.Session:
    return await conn.keel.sessions.first_of(params.session, conn.keel.sessions.shown_id)


async def _action_result(
    conn: Connection, started: api.StartedAction, show: bool
) -> m.SessionResult:
    if show:
        await conn.pages.show(api.TranscriptPage(started.session.id), take_focus=False)
    return await conn.pages.session_result(started.session.id)


async def _result(
    conn: Connection, session: api.Session, ended: api.TurnEnded | None
) -> m.SessionResult:
    result = await conn.pages.session_result(session.id)
    if ended:
        result.outcome, result.message = ended.outcome, ended.message
    return result
