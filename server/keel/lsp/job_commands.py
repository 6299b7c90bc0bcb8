"""The commands for background jobs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from keel.conversation.errors import KeelError
from keel.lsp.window import Window
from keel.tools.jobs import Job


class Listing(Struct, kw_only=True, forbid_unknown_fields=True):
    session: str | None = None
    """By default, all that this window has used."""


class Stopping(Listing):
    id: str


async def jobs(window: Window, given: Listing) -> dict[str, Any]:
    return {"jobs": [_described(*each) for each in await _jobs(window, given)]}


async def stop_job(window: Window, given: Stopping) -> dict[str, Any]:
    for session, job in await _jobs(window, given):
        if job.id == given.id:
            await job.stop()
            return _described(session, job)
    raise KeelError(f"This window has no job {given.id}. `keel.jobs` lists them.")


COMMANDS: dict[str, tuple[type[Struct], Callable[[Window, Any], Awaitable[Any]]]] = {
    "keel.jobs": (Listing, jobs),
    "keel.stopJob": (Stopping, stop_job),
}


async def _jobs(window: Window, given: Listing) -> list[tuple[str, Job]]:
    sessions = [await window.service.session(given.session)] if given.session else []
    for id in () if given.session else window.used:
        with suppress(KeelError):  # A deleted session's jobs ended with it.
            sessions.append(await window.service.session(id))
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
