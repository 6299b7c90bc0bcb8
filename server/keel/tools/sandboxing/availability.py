"""Says whether commands run in a sandbox in a folder, and if not, why."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keel.config.settings import Settings
from keel.tools.sandboxing.private_folders import delete_unused_folders, private_folder
from keel.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class SandboxState:
    kind: Literal["on", "off", "unavailable"]
    problem: str = ""
    """Why it is unavailable, and the fix."""


async def sandbox_state(workspace: Workspace, settings: Settings, folder: Path) -> SandboxState:
    """The first call for a folder runs the probe."""
    if settings.sandbox.enabled and folder not in workspace.sandbox_problems:
        problem = await workspace.sandbox.problem(folder, private_folder(folder))
        workspace.sandbox_problems[folder] = problem
        asyncio.get_running_loop().run_in_executor(None, delete_unused_folders, folder)
    state = known_sandbox_state(workspace, settings, folder)
    assert state
    return state


def known_sandbox_state(
    workspace: Workspace, settings: Settings, folder: Path
) -> SandboxState | None:
    """Return None until the probe has run."""
    if not settings.sandbox.enabled:
        return SandboxState("off")
    if folder not in workspace.sandbox_problems:
        return None
    problem = workspace.sandbox_problems[folder]
    return SandboxState("unavailable", problem) if problem else SandboxState("on")
