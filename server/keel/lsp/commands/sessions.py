"""Commands that manage sessions, their approvals and their background jobs."""

from dataclasses import dataclass
from pathlib import Path

from keel.api import Job, Keel, KeelError, Session, SessionInfo
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.pages import Pages
from keel.lsp.places import Places
from keel.lsp.progress import TurnReporter


@dataclass
class SessionCommands:
    keel: Keel
    pages: Pages
    places: Places
    reporter: TurnReporter

    @command("keel.newSession")
    async def new(self, params: m.SessionOrFileParams) -> m.SessionResult:
        session = await self.keel.sessions.create(self.places.file(params.uri))
        self.keel.sessions.make_current(session.id)
        return await self.pages.session_result(session.id)

    @command("keel.sessions")
    async def recent(self, params: m.ListSessionsParams) -> list[m.SessionSummary]:
        near = self.places.file(params.uri)
        found = await self.keel.sessions.recent(near, params.limit, everywhere=params.all)
        return [self._summary(info) for info in found]

    @command("keel.searchSessions")
    async def search(self, params: m.SearchSessionsParams) -> list[m.SessionSummary]:
        near = self.places.file(params.uri)
        found = await self.keel.sessions.search(params.text, near, params.limit, params.all)
        return [self._summary(match.session, match.position, match.excerpt) for match in found]

    @command("keel.openSession")
    async def open(self, params: m.RequiredSessionParams) -> m.SessionResult:
        await self.keel.sessions.open(params.session)
        self.reporter.offer_to_continue(params.session)
        return await self.pages.session_result(params.session)

    @command("keel.renameSession")
    async def rename(self, params: m.RenameParams) -> None:
        await self.keel.sessions.rename(await self._id(params), params.title)

    @command("keel.forkSession")
    async def fork(self, params: m.ForkParams) -> m.SessionResult:
        fork = await self.keel.sessions.fork(await self._id(params), params.before)
        return await self.open(m.RequiredSessionParams(session=fork.id))

    @command("keel.deleteSession")
    async def delete(self, params: m.RequiredSessionParams) -> None:
        await self.keel.sessions.delete(params.session)

    @command("keel.exportSession")
    async def export(self, params: m.ExportParams) -> m.ExportResult:
        return m.ExportResult(
            await self.keel.sessions.export(await self._id(params), params.format)
        )

    @command("keel.moveSession")
    async def move(self, params: m.MoveParams) -> None:
        await self.keel.sessions.move(await self._id(params), self._workspace_folder(params.to))

    @command("keel.relinkSessions")
    async def relink(self, params: m.RelinkParams) -> m.RelinkResult:
        if (old := self.places.file(params.old)) is None:
            raise KeelError("Give the folder's former place as a file: URI.")
        return m.RelinkResult(
            await self.keel.sessions.relink(old, self._workspace_folder(params.to))
        )

    @command("keel.approvals")
    async def approvals(self, params: m.SessionOrFileParams) -> m.ApprovalsResult:
        if (session := await self._session_in_project(params)) is None:
            return m.ApprovalsResult(None, [])
        is_meant = params.session or self.keel.sessions.shown_id
        found = [one for one in await session.approvals() if is_meant or one.scope == "project"]
        return m.ApprovalsResult(session.id, found)

    @command("keel.removeApproval")
    async def remove_approval(self, params: m.RemoveApprovalParams) -> None:
        if (session := await self._session_in_project(params)) is None:
            raise KeelError("This project has no approvals.")
        await session.remove_approval(params.id)

    @command("keel.unasked")
    async def set_auto_approve(self, params: m.AutoApproveParams) -> m.SessionResult:
        if params.session:
            session = await self.keel.sessions.get(params.session)
        else:
            session = await self.keel.turns.current_or_new(self.places.file(params.uri))
        await session.set_auto_approve(params.on)
        self.reporter.report_auto_approve(session.id, params.on)
        return await self.pages.session_result(session.id)

    @command("keel.jobs")
    async def jobs(self, params: m.SessionParams) -> m.JobsResult:
        return m.JobsResult([_job_info(*pair) for pair in await self._jobs(params)])

    @command("keel.stopJob")
    async def stop_job(self, params: m.StopJobParams) -> m.JobInfo:
        for session, job in await self._jobs(params):
            if job.id == params.id:
                await job.stop()
                return _job_info(session, job)
        raise KeelError(f"This window has no job {params.id}. `keel.jobs` lists them.")

    async def _id(self, params: m.SessionParams) -> str:
        sessions = self.keel.sessions
        return (
            await sessions.first_of(params.session, sessions.current_id, sessions.last_active_id)
        ).id

    async def _session_in_project(self, params: m.SessionOrFileParams) -> Session | None:
        """A project's approvals are reached through any of its sessions."""
        sessions = self.keel.sessions
        if id := params.session or sessions.shown_id:
            return await sessions.get(id)
        last = await sessions.recent(self.places.file(params.uri), limit=1)
        return await sessions.get(last[0].id) if last else None

    async def _jobs(self, params: m.SessionParams) -> list[tuple[Session, Job]]:
        sessions = await self.keel.sessions.named_or_used(params.session)
        return [(session, job) for session in sessions for job in await session.jobs()]

    def _workspace_folder(self, uri: str) -> Path:
        folder = self.places.file(uri)
        if folder is None or folder.resolve() not in self.keel.workspace.folders:
            raise KeelError(f"{uri} is not a folder of this workspace. Add it first.")
        return folder

    def _summary(
        self, info: SessionInfo, position: int | None = None, excerpt: str | None = None
    ) -> m.SessionSummary:
        is_current, folder = info.id == self.keel.sessions.current_id, info.folder.as_uri()
        return m.SessionSummary(
            info.id, info.title, folder, info.updated, is_current, position, excerpt
        )


def _job_info(session: Session, job: Job) -> m.JobInfo:
    return m.JobInfo(job.id, session.id, job.command, job.running, job.state, job.log.as_uri())
