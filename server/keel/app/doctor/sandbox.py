"""Checks that commands can run in a sandbox, by running the probe."""

import asyncio
from pathlib import Path

from keel.app.doctor.check import Check
from keel.config.settings import Settings
from keel.conversation.requests import UserRequest
from keel.tools.sandboxing.availability import SandboxState, sandbox_state
from keel.workspace.workspace import Workspace


def check_sandbox(settings: Settings, folder: Path) -> Check:
    state = asyncio.run(_probe(settings, folder.resolve()))
    if state.kind == "on":
        return Check("sandbox", "ok", "Commands run in it without asking.")
    if state.kind == "off":
        return Check("sandbox", "skip", "The `sandbox` setting turns it off, so commands ask.")
    return Check("sandbox", "warn", f"There is none, so commands ask. {state.problem}")


async def _nobody_answers(request: UserRequest) -> None:
    return None


async def _probe(settings: Settings, folder: Path) -> SandboxState:
    workspace = Workspace([folder], _nobody_answers)
    try:
        return await sandbox_state(workspace, settings, folder)
    finally:
        await workspace.close()
