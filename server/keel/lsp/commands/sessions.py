"""Commands that manage sessions, their approvals and their background jobs."""

from pathlib import Path

from keel.api import Job, KeelError, Session, SessionInfo
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection


@command("keel.newSession")
async def new(conn: Connection, params: m.SessionOrFileParams) -> m.SessionResult:
    session = await conn.keel.sessions.create(conn.places.file(params.uri))
    conn.keel.sessions.make_current(session.id)
    return await conn.pages.session_result(session.id)


@command("keel.sessions")
async def recent(conn: Connection, params: m.ListSessionsParams) -> list[m.SessionSummary]:
    near = conn.places.file(params.uri)
    infos = await conn.keel.sessions.recent(near, params.limit, everywhere=params.all)
    return [_summary(conn, info) for info in infos]


@command("keel.searchSessions")
async def search(conn: Connection, params: m.SearchSessionsParams) -> list[m.SessionSummary]:
    near = conn.places.file(params.uri)
    matches = await conn.keel.sessions.search(params.text, near, params.limit, params.all)
    return [_summary(conn, match.session, match.position, match.excerpt) for match in matches]


@command("keel.openSession")
async def open_session(conn: Connection, params: m.RequiredSessionParams) -> m.SessionResult:
    await conn.keel.sessions.open(params.session)
    conn.reporter.offer_to_continue(params.session)
    return await conn.pages.session_result(params.session)


@command("keel.renameSession")
async def rename(conn: Connection, params: m.RenameParams) -> None:
    await conn.keel.sessions.rename(await _session_id(conn, params), params.title)


@command("keel.forkSession")
async def fork(conn: Connection, params: m.ForkParams) -> m.SessionResult:
    fork = await conn.keel.sessions.fork(await _session_id(conn, params), params.before)
    return await open_session(conn, m.RequiredSessionParams(session=fork.id))


@command("keel.deleteSession")
async def delete(conn: Connection, params: m.RequiredSessionParams) -> None:
    await conn.keel.sessions.delete(params.session)


@command("keel.exportSession")
async def export(conn: Connection, params: m.ExportParams) -> m.ExportResult:
    id = await _session_id(conn, params)
    return m.ExportResult(await conn.keel.sessions.export(id, params.format))


@command("keel.moveSession")
async def move(conn: Connection, params: m.MoveParams) -> None:
    id = await _session_id(conn, params)
    await conn.keel.sessions.move(id, _workspace_folder(conn, params.to))


@command("keel.relinkSessions")
async def relink(conn: Connection, params: m.RelinkParams) -> m.RelinkResult:
    if (old := conn.places.file(params.old)) is None:
        raise KeelError("Give the folder's former path as a file: URI.")
    return m.RelinkResult(await conn.keel.sessions.relink(old, _workspace_folder(conn, params.to)))


@command("keel.approvals")
async def approvals(conn: Connection, params: m.SessionOrFileParams) -> m.ApprovalsResult:
    if (session := await _session_in_project(conn, params)) is None:
        return m.ApprovalsResult(None, [])
    listed = await session.approvals()
    # If no session is named or shown, this one only stands for its project.
    if not (params.session or conn.keel.sessions.shown_id):
        listed = [approval for approval in listed if approval.scope == "project"]
    return m.ApprovalsResult(session.id, listed)


@command("keel.removeApproval")
async def remove_approval(conn: Connection, params: m.RemoveApprovalParams) -> None:
    if (session := await _session_in_project(conn, params)) is None:
        raise KeelError("This project has no approvals.")
    await session.remove_approval(params.id)


@command("keel.jobs")
async def jobs(conn: Connection, params: m.SessionParams) -> m.JobsResult:
    return m.JobsResult([_job_info(*pair) for pair in await _jobs(conn, params)])


@command("keel.stopJob")
async def stop_job(conn: Connection, params: m.StopJobParams) -> m.JobInfo:
    for session, job in await _jobs(conn, params):
        if job.id == params.id:
            await job.stop()
            return _job_info(session, job)
    raise KeelError(f"This window has no job {params.id}. `keel.jobs` lists them.")


async def _session_id(conn: Connection, params: m.SessionParams) -> str:
    sessions = conn.keel.sessions
    session = await sessions.first_of(params.session, sessions.current_id, sessions.last_active_id)
    return session.id


async def _session_in_project(conn: Connection, params: m.SessionOrFileParams) -> Session | None:
    """Return the named or shown session, or else any through which to reach the project."""
    sessions = conn.keel.sessions
    if id := params.session or sessions.shown_id:
        return await sessions.get(id)
    last = await sessions.recent(conn.places.file(params.uri), limit=1)
    return await sessions.get(last[0].id) if last else None


async def _jobs(conn: Connection, params: m.SessionParams) -> list[tuple[Session, Job]]:
    sessions = await conn.keel.sessions.named_or_used(params.session)
    return [(session, job) for session in sessions for job in await session.jobs()]


def _workspace_folder(conn: Connection, uri: str) -> Path:
    folder = conn.places.file(uri)
    if folder is None or folder.resolve() not in conn.keel.workspace.folders:
        raise KeelError(f"{uri} is not a folder of this workspace. Add it first.")
    return folder


def _summary(
    conn: Connection, info: SessionInfo, position: int | None = None, excerpt: str | None = None
) -> m.SessionSummary:
    is_current, folder = info.id == conn.keel.sessions.current_id, info.folder.as_uri()
    return m.SessionSummary(
        info.id, info.title, folder, info.updated, is_current, position, excerpt
    )


def _job_info(session: Session, job: Job) -> m.JobInfo:
    return m.JobInfo(job.id, session.id, job.command, job.running, job.state, job.log.as_uri())
