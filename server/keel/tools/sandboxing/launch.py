"""Authorizes a command, and chooses between the sandbox and questions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from keel.conversation.entries import Confinement
from keel.execution.executor import Executor
from keel.permissions.commands import is_read_only
from keel.permissions.sandbox.access import Access
from keel.permissions.sandbox.authorization import (
    CommandAuthorizer,
    CommandRequest,
    Grant,
)
from keel.permissions.shell.outside_effects import reaches_outside
from keel.tools.sandboxing.availability import known_sandbox_state, sandbox_state
from keel.tools.sandboxing.confinement import has_restricted_paths, tracks_restricted_files
from keel.tools.sandboxing.executor import SandboxedExecutor
from keel.tools.sandboxing.scratch import ScratchNotes
from keel.tools.tool import ToolContext
from keel.workspace.folders import is_within, repository_root


@dataclass(frozen=True, slots=True)
class Launch:
    """How an authorized command is run."""

    executor: Executor
    may_change_files: bool
    needs_checkpoint: bool
    reaches_outside: bool
    """True if it may have effects that undo cannot take back."""
    grant: Grant | None = None
    """None where there is no sandbox."""

    @property
    def confinement(self) -> Confinement | None:
        return self.grant.mode if self.grant else None


async def authorize_launch(request: CommandRequest, context: ToolContext) -> Launch:
    launch, scratch = await _authorize(request, context), context.guard.policy.scratch
    if launch.confinement == "outside" and scratch:
        return replace(launch, executor=ScratchNotes(launch.executor, scratch))
    return launch


async def commands_are_sandboxed(context: ToolContext) -> bool:
    """True if a command that asks for nothing, and that no rule names, runs in the sandbox."""
    workspace, policy = context.workspace, context.guard.policy
    is_open = workspace.full_access or policy.rules.decide("bash", "any command", "ask") == "allow"
    if is_open and not policy.read_only:
        return False
    state = await sandbox_state(workspace, context.settings, context.home)
    return state.kind == "on" and await _can_run_unasked(context)


async def _authorize(request: CommandRequest, context: ToolContext) -> Launch:
    guard, settings, workspace = context.guard, context.settings, context.workspace
    has_full_access = workspace.full_access and not guard.policy.read_only
    if has_full_access and not await has_restricted_paths(context):
        return await _by_asking(request, context, confined=False)
    was_known = known_sandbox_state(workspace, settings, context.home) is not None
    state = await sandbox_state(workspace, settings, context.home)
    if state.kind == "unavailable" and not (has_full_access or was_known):
        context.notify(f"Keel has no sandbox here, so it asks before commands. {state.problem}")
    if state.kind != "on":
        return await _by_asking(request, context, confined=False)
    if not (has_full_access or await _can_run_unasked(context)):
        return await _by_asking(request, context, confined=True)
    tracks_restricted = partial(tracks_restricted_files, context)
    authorizer = CommandAuthorizer(request, guard, settings, tracks_restricted)
    if has_full_access:
        grant = await authorizer.authorize_in_advance()
    else:
        grant = await authorizer.authorize(repository_root(context.home))
    is_outside = _may_outlast_undo(request, grant, guard.policy.folders)
    executor = SandboxedExecutor(context, grant, request.command)
    is_writable = grant.mode != "read-only"
    return Launch(executor, not is_read_only(grant.analysis), is_writable, is_outside, grant)


def _may_outlast_undo(request: CommandRequest, grant: Grant, folders: Sequence[Path]) -> bool:
    access = grant.access
    writes_outside = not all(is_within(path, folders) for path in access.write)
    if grant.mode == "workspace" and writes_outside and not is_read_only(grant.analysis):
        return True
    if grant.mode != "outside" and request.access.write:
        return True
    is_connected = access.full or bool(access.hosts or access.ports)
    return is_connected and reaches_outside(grant.analysis, folders)


async def _can_run_unasked(context: ToolContext) -> bool:
    """A command runs without a question only where all that it can change is checkpointed."""
    changes = context.changes
    covered = await changes.checkpoints.covered(changes.workspace.checkpoint_roots(context.home))
    # A rule that asks about every read would leave a sandboxed command nothing to work on.
    asks_to_read = context.guard.policy.restriction("read", context.home / "any file")
    is_blind = bool(asks_to_read and asks_to_read.is_catch_all)
    return is_within(context.home, covered) and not is_blind


async def _by_asking(request: CommandRequest, context: ToolContext, confined: bool) -> Launch:
    """With `confined`, the command has full access, and the sandbox only hides denied paths."""
    guard = context.guard
    # Where a sandbox works, the auto-approve switch never gives full access.
    analysis = await guard.authorize_command(
        request.command, request.folder, context.settings.shell, can_auto_approve=not confined
    )
    writes, is_outside = not is_read_only(analysis), reaches_outside(analysis, guard.policy.folders)
    if not confined:
        return Launch(context.workspace.executor, writes, writes, is_outside)
    grant = Grant("outside", Access(full=True), analysis)
    executor = SandboxedExecutor(context, grant, request.command)
    return Launch(executor, writes, writes, is_outside, grant)
