"""Decides whether a tool call goes ahead, asks the user, or is refused."""

import asyncio
import re
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.conversation.requests import ApprovalRequest, Option, OptionKind, Prompter, yes_or_no
from keel.conversation.text import sanitize_unicode
from keel.permissions.approval_reasons import (
    ApprovalReason,
    approval_reason_for_rule,
    raise_if_denied,
)
from keel.permissions.commands import check_command
from keel.permissions.exact_commands import EXACT_BASH, EXACT_SANDBOXED_BASH, exact_permission
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import matches_wildcard
from keel.permissions.shell.analysis import CommandAnalysis, analyse_command
from keel.prompt_files import PromptFile
from keel.store.approvals import Approval, ApprovalScope, ApprovalStore

_prompt = PromptFile("permissions")

_ALLOW, _REFUSE = yes_or_no("Allow", "Refuse")
_MAX_REASONS = 8
_Grant = tuple[str, str]
"""The permission and the pattern of an approval that can be stored."""
_SCOPES: dict[OptionKind, ApprovalScope] = {"allow_session": "session", "allow_project": "project"}


@dataclass
class PermissionGuard:
    """Each check returns if the action may go ahead, and raises `RefusedError` if not."""

    ask: Prompter
    policy: PathPolicy
    approvals: ApprovalStore
    call_id: str | None = None
    _ask_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def authorize_read(self, path: Path) -> None:
        """Authorise reading a file, or listing or searching a folder."""
        if reasons := self.policy.check_read(path):
            await self.authorize(reasons, "Read this?", str(path.resolve()))

    def is_hidden(self, path: Path) -> bool:
        """True if a search has to leave this file out."""
        return self.policy.is_hidden(path)

    async def authorize_edit(self, path: Path, diff: str) -> None:
        real = path.resolve()
        await self.authorize(self.policy.check_edit(path), f"Change {real}?", diff, real)

    async def authorize_command(
        self, command: str, folder: Path, shell: str | None, can_auto_approve: bool = True
    ) -> CommandAnalysis:
        analysis = await asyncio.to_thread(analyse_command, command, folder, shell)
        reasons = await check_command(command, analysis, folder, self.policy)
        if reasons and can_auto_approve and self.approvals.is_auto_approve():
            reasons = [reason for reason in reasons if reason.always_ask]
        title = f"Run this command in {folder.resolve()}?"
        await self.authorize(reasons, title, command, leaves_sandbox=not can_auto_approve)
        return analysis

    async def authorize_skill(self, name: str) -> None:
        await self._allow_unless_ruled("skill", name, "Load this skill?", pattern=name)

    async def authorize_search(self, tool: str, pattern: str) -> None:
        await self._allow_unless_ruled(tool, pattern, f"Search with {tool}?", pattern="*")

    async def authorize_or_ask(
        self, permission: str, subject: str, title: str, detail: str, pattern: str | None
    ) -> None:
        """Ask unless a rule decides. `pattern` is what the user may allow from now on."""
        rule = raise_if_denied(self.policy.rules.rule_for(permission, subject), subject)
        if rule is None:
            reason = ApprovalReason(permission, subject, pattern=pattern)
            await self.authorize([reason], title, detail)
        elif rule.action == "ask":
            reason = approval_reason_for_rule(rule, permission, subject, pattern)
            await self.authorize([reason], title, detail)

    async def authorize_by_default(self, permission: str, name: str) -> None:
        """Allow the action unless a rule asks or denies."""
        await self._allow_unless_ruled(permission, name, f"Allow {permission}?", pattern=name)

    async def _allow_unless_ruled(
        self, permission: str, name: str, title: str, pattern: str
    ) -> None:
        if self.policy.rules.rule_for(permission, name):
            await self.authorize_or_ask(permission, name, title, name, pattern)

    async def authorize(
        self,
        reasons: list[ApprovalReason],
        title: str,
        detail: str,
        path: Path | None = None,
        *,
        agents_reason: str = "",
        leaves_sandbox: bool = False,
    ) -> None:
        """Ask one question about all the reasons that no stored approval covers."""
        if not reasons:
            return
        async with self._ask_lock:  # Calls run side by side, but people answer one at a time.
            if not (reasons := self.not_yet_approved(reasons)):
                return
            title, offers = _question(title, reasons), _offers(reasons, leaves_sandbox)
            if agents_reason:  # It comes last, so that none of it can pass for Keel's words.
                title += f" The agent's reason: “{agents_reason}”"
            request = ApprovalRequest(
                session=self.approvals.session,
                title=sanitize_unicode(title),
                detail=detail,
                options=(_ALLOW, *offers, _REFUSE),
                call_id=self.call_id,
                path=path,
                may_break_deny=any(reason.may_break_deny for reason in reasons),
                widens_sandbox=leaves_sandbox or any(reason.access for reason in reasons),
            )
            if (response := await self.ask(request)) is None:
                raise RefusedError(_prompt("unanswered"))
            chosen, note = request.chosen(response), response.note
            if scope := _SCOPES.get(chosen.kind):
                for permission, pattern in offers[chosen]:
                    self.approvals.add(scope, permission, pattern)
            elif chosen.kind == "reject":
                raise RefusedError(
                    _prompt("refused-with-note", note=note) if note else _prompt("refused")
                )

    def not_yet_approved(self, reasons: list[ApprovalReason]) -> list[ApprovalReason]:
        approvals = self.approvals.all()
        return [
            reason
            for reason in reasons
            if not any(_covers(approval, reason) for approval in approvals)
        ]


def _covers(approval: Approval, reason: ApprovalReason) -> bool:
    if approval.permission in (EXACT_BASH, exact_permission(reason)):
        return approval.pattern == reason.exact_command
    if approval.permission != reason.permission or reason.pattern is None:
        return False
    return approval.pattern == reason.pattern or matches_wildcard(approval.pattern, reason.subject)


def _question(title: str, reasons: list[ApprovalReason]) -> str:
    """A request for access says first what would be granted, and leaves none of it out."""
    notes = list(dict.fromkeys(reason.reason for reason in reasons if reason.reason))
    if (more := len(notes) - _MAX_REASONS) > 0:
        notes[_MAX_REASONS:] = [f"and {more} more"]
    why = f" ({'; '.join(notes)})" if notes else ""
    if access := dict.fromkeys(reason.access for reason in reasons if reason.access):
        return _with_tilde(f"Let this command {', and '.join(access)}?{why}")
    return title + why


def _with_tilde(text: str) -> str:
    return re.sub(rf"(?<=[ (`]){re.escape(str(Path.home().resolve()))}(?=/)", "~", text)


def _offers(reasons: list[ApprovalReason], leaves_sandbox: bool) -> dict[Option, list[_Grant]]:
    """Return the options that are remembered, each with the approvals that it stores."""

    def label(grants: list[_Grant], scope: ApprovalScope) -> str:
        names = ", ".join(dict.fromkeys(_grant_name(*grant) for grant in grants))
        text = f"Allow {names}{' outside the sandbox' if leaves_sandbox else ''} for this {scope}"
        return _with_tilde(text) if any(reason.access for reason in reasons) else text

    by_pattern = _whole([_pattern_grant(reason) for reason in reasons])
    by_command = _whole([_exact_grant(reason) or _pattern_grant(reason) for reason in reasons])
    offers: dict[Option, list[_Grant]] = {}
    if grants := by_pattern or by_command:
        for kind, scope in _SCOPES.items():
            offers[Option(id=kind, label=label(grants, scope), kind=kind)] = grants
    if by_command and by_command != grants:  # One scope is enough beside a pattern's two.
        exact = Option(id="allow_exact", label=label(by_command, "project"), kind="allow_project")
        offers[exact] = by_command
    return offers


def _pattern_grant(reason: ApprovalReason) -> _Grant | None:
    return (reason.permission, reason.pattern) if reason.pattern else None


def _exact_grant(reason: ApprovalReason) -> _Grant | None:
    return (exact_permission(reason), reason.exact_command) if reason.exact_command else None


def _whole(grants: list[_Grant | None]) -> list[_Grant]:
    """Return the approvals to offer, or none if they would not cover the whole question."""
    return list(dict.fromkeys(filter(None, grants))) if all(grants) else []


def _grant_name(permission: str, pattern: str) -> str:
    if permission in (EXACT_BASH, EXACT_SANDBOXED_BASH):
        return "this exact command"
    if permission == "secrets":
        return permission
    if permission == "sandbox_write":
        return f"commands to change `{pattern}`"
    is_command = permission in ("bash", "sandboxed_bash")
    return f"`{pattern}`" if is_command else f"{permission} `{pattern}`"
