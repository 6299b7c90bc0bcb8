"""A Service for the current folder, and the session that the options name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from keel.agent.service import Service
from keel.cli.terminal import Terminal
from keel.conversation.errors import KeelError


@asynccontextmanager
async def service_here(terminal: Terminal) -> AsyncIterator[Service]:
    service = Service(terminal, [Path.cwd()])
    try:
        yield service
    finally:
        await service.close()


async def named_session(service: Service, resume: bool, session: str | None) -> str | None:
    return await named_or_last(service, None) if resume else session


async def named_or_last(service: Service, session: str | None) -> str:
    if session:
        return session
    for info in await service.sessions(limit=1):
        return info.id
    raise KeelError("This folder has no session yet. A plain `keel run` starts one.")
