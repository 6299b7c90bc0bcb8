"""Decides how a command runs where there is a sandbox, and asks only if it has to leave it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from keel.config.settings import Settings
from keel.conversation.entries import Confinement
from keel.conversation.errors import RefusedError
from keel.conversation.text import truncate
from keel.permissions.approval_reasons import ApprovalReason
from keel.permissions.commands import check_command, check_command_rules, is_read_only
from keel.permissions.exact_commands import EXACT_BASH, with_exact_command
from keel.permissions.guard import PermissionGuard
from keel.permissions.sandbox.access import (
    Access,
    create_granted_folders,
    reasons_to_ask,
    standing_access,
)
from keel.permissions.sandbox.git_commands import (
    folders_of_safe_git_writes,
    prints_history,
    rewriting_subcommands,
)
from keel.permissions.shell.analysis import CommandAnalysis, CommandPart, analyse_command
from keel.prompt_files import PromptFile
from keel.store.approvals import Approval

_prompt = PromptFile("sandbox")

_MAX_REASON_LENGTH = 300
_MAX_INLINE_LENGTH = 2000
"""A shorter command is parsed faster than it can be handed to a thread."""


@dataclass(frozen=True, slots=True)
class CommandRequest:
    command: str
    folder: Path
    access: Access
    reason: str
    """Why the model asks for `access`."""
    is_job: bool = False


@dataclass(frozen=True, slots=True)
class Grant:
    """What a command has been allowed."""

    mode: Confinement
    access: Access
    analysis: CommandAnalysis
    git_runs_in: frozenset[Path] = frozenset()
    """For a command that only stages or commits: the folders whose repositories it may write."""


class CommandAuthorizer:
    """Each method raises `RefusedError` if a rule or the user refuses."""

    def __init__(
        self,
        request: CommandRequest,
        guard: PermissionGuard,
        settings: Settings,
        tracks_restricted_files: Callable[[], Awaitable[bool]],
    ) -> None:
        self._request, self._guard, self._settings = request, guard, settings
        self._policy, self._tracks_restricted_files = guard.policy, tracks_restricted_files

    async def authorize(self, repository: Path | None) -> Grant:
        request, access = self._request, self._request.access
        analysis = await self._analyse(inspect_files=False)
        reasons = await self._rule_reasons(analysis)
        approvals = self._guard.approvals.all()
        git_runs_in = folders_of_safe_git_writes(request.command, request.folder)
        if git_runs_in:
            repository = None  # Nothing in the command needs full access.
        if self._policy.read_only:
            if access.full or access.write:
                raise RefusedError(_prompt("read-only-access"))
        elif grant := await self._if_already_allowed(approvals):
            return grant
        elif access.full or (repository and any(rewriting_subcommands(analysis, repository))):
            return await self._ask_for_full_access(analysis, reasons, repository)

        # An approval of a command that stays in the sandbox must not later count as full access.
        reasons = [replace(reason, permission="sandboxed_bash") for reason in reasons]
        reasons += reasons_to_ask(access, self._policy, request.is_job)
        if is_auto := self._guard.approvals.is_auto_approve():
            reasons = [reason for reason in reasons if reason.always_ask]
        await self._ask(reasons, "Run this in the sandbox?")
        create_granted_folders(access)
        access |= standing_access(self._settings.sandbox, approvals, is_auto, self._policy.folders)
        if self._policy.read_only:
            return Grant("read-only", access, analysis)
        return Grant("workspace", access, analysis, git_runs_in)

    async def authorize_in_advance(self) -> Grant:
        """Apply only the rules, for a user who has given every command full access."""
        analysis = await self._analyse(inspect_files=False)
        await self._ask(await self._rule_reasons(analysis), "Run this command?")
        return Grant("outside", Access(full=True), analysis)

    async def _ask_for_full_access(
        self, analysis: CommandAnalysis, reasons: list[ApprovalReason], repository: Path | None
    ) -> Grant:
        """The auto-approve switch does not answer this."""
        request = self._request
        programs = [part for part in analysis.parts if part.program and not part.read_only]
        git_writes = list(rewriting_subcommands(analysis, repository)) if repository else []
        # A pattern is offered only where it is plain that every program needs full access.
        has_patterns = 0 < len(programs) <= len(git_writes) or _is_one_tool(programs)
        needs = [
            ApprovalReason("bash", part.text, pattern=(has_patterns and part.pattern) or None)
            for part in programs or analysis.parts
        ]
        if not (needs and analysis.understood):
            needs.append(ApprovalReason("bash", request.command))
        reasons = reasons + with_exact_command(needs, request.command, request.folder)
        title = "Run this outside the sandbox, with all your files and your network?"
        await self._ask(reasons, title, leaves_sandbox=True)
        return Grant("outside", Access(full=True), analysis)

    async def _if_already_allowed(self, approvals: list[Approval]) -> Grant | None:
        """A command that allow rules and stored approvals cover has full access."""
        request, rules = self._request, self._policy.rules
        has_approvals = any(approval.permission in ("bash", EXACT_BASH) for approval in approvals)
        if not (has_approvals or rules.deciding_rule("bash", lambda rule: rule.action == "allow")):
            return None
        analysis = await self._analyse(inspect_files=True)
        try:
            reasons = await check_command(request.command, analysis, request.folder, self._policy)
        except RefusedError:  # It names a denied path, which the sandbox hides.
            return None
        # A command that only reads needs no rule, so having no reason to ask does not allow it.
        is_unruled = (
            is_read_only(analysis) and rules.decide("bash", request.command, "ask") != "allow"
        )
        if self._guard.not_yet_approved(reasons) or (is_unruled and not request.access.full):
            return None
        return Grant("outside", Access(full=True), analysis)

    async def _rule_reasons(self, analysis: CommandAnalysis) -> list[ApprovalReason]:
        command = self._request.command
        reasons = check_command_rules(command, analysis, self._request.folder, self._policy)
        # Git prints files from its own objects, which hiding their paths does not prevent.
        if prints_history(analysis) and await self._tracks_restricted_files():
            reason = "git may print files that a rule restricts"
            reasons.append(
                ApprovalReason("bash", command, reason, always_ask=True, may_break_deny=True)
            )
        return reasons

    async def _ask(
        self, reasons: list[ApprovalReason], title: str, leaves_sandbox: bool = False
    ) -> None:
        command, why = self._request.command, truncate(self._request.reason, _MAX_REASON_LENGTH)
        await self._guard.authorize(
            reasons, title, command, agents_reason=why, leaves_sandbox=leaves_sandbox
        )

    async def _analyse(self, inspect_files: bool) -> CommandAnalysis:
        command, folder = self._request.command, self._request.folder
        analyse = partial(
            analyse_command, command, folder, self._settings.shell, inspect_files=inspect_files
        )
        is_quick = not inspect_files and len(command) < _MAX_INLINE_LENGTH and "*" not in command
        return analyse() if is_quick else await asyncio.to_thread(analyse)


def _is_one_tool(programs: list[CommandPart]) -> bool:
    """False for a program like `cp`, whose pattern would open every file."""
    return len(programs) == 1 and not programs[0].writes
