"""The commands for background jobs."""

from typing import Any

from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Commands, Named
from keel.lsp.window import Window
from keel.tools.jobs import Job


class Stopping(Named, kw_only=True):
    id: str


async def jobs(window: Window, given: Named) -> dict[str, Any]:
    return {"jobs": [_described(*each) for each in await _jobs(window, given)]}


async def stop_job(window: Window, given: Stopping) -> dict[str, Any]:
    for session, job in await _jobs(window, given):
        if job.id == given.id:
            await job.stop()
            return _described(session, job)
    raise KeelError(f"This window has no job {given.id}. `keel.jobs` lists them.")


COMMANDS: Commands = {
    "keel.jobs": (Named, jobs),
    "keel.stopJob": (Stopping, stop_job),
}


async def _jobs(window: Window, given: Named) -> list[tuple[str, Job]]:
    """By default, of all the sessions that this window has used."""
    named = given.session
    sessions = [await window.service.session(named)] if named else await window.used_sessions()
    return [(each.id, job) for each in sessions for job in each.jobs.by_id.values()]


def _described(session: str, job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "session": session,
        "command": job.command,
        "running": job.running,
        "state": job.state,
        "log": job.log.as_uri(),
    }
