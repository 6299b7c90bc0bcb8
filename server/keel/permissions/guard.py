"""Decides whether a tool call goes ahead, asks the user, or is refused."""

import asyncio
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
from keel.permissions.commands import check_command, is_read_only
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import matches_wildcard
from keel.permissions.shell.analysis import analyse_command
from keel.prompt_files import PromptFile
from keel.store.approvals import ApprovalScope, ApprovalStore

_prompt = PromptFile("permissions")

_ALLOW, _REFUSE = yes_or_no("Allow", "Refuse")
_MOST_REASONS = 8
_SCOPES: dict[OptionKind, ApprovalScope] = {"allow_session": "session", "allow_project": "project"}


@dataclass
class PermissionGuard:
    """Each check returns if the action may go ahead, and raises `RefusedError` if not."""

    ask: Prompter
    policy: PathPolicy
    approvals: ApprovalStore
    call_id: str | None = None
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def authorize_read(self, path: Path) -> None:
        """Also for listing or searching a folder."""
        if concerns := self.policy.check_read(path):
            await self._settle(concerns, "Read this?", str(path.resolve()))

    def is_hidden(self, path: Path) -> bool:
        """Whether a search has to leave this file out."""
        return self.policy.is_hidden(path)

    async def authorize_edit(self, path: Path, diff: str) -> None:
        real = path.resolve()
        await self._settle(self.policy.check_edit(path), f"Change {real}?", diff, real)

    async def authorize_command(self, command: str, folder: Path, shell: str | None) -> bool:
        """Returns whether the command is proven to only read."""
        analysis = await asyncio.to_thread(analyse_command, command, folder, shell)
        concerns = await check_command(command, analysis, folder, self.policy)
        if concerns and self.approvals.is_auto_approve():
            concerns = [concern for concern in concerns if concern.always_ask]
        await self._settle(concerns, f"Run this command in {folder.resolve()}?", command)
        return is_read_only(analysis)

    async def authorize_skill(self, name: str) -> None:
        await self._by_name("skill", name, "Load this skill?", remembered_as=name)

    async def authorize_search(self, tool: str, pattern: str) -> None:
        await self._by_name(tool, pattern, f"Search with {tool}?", remembered_as="*")

    async def authorize_or_ask(
        self, permission: str, subject: str, title: str, detail: str, pattern: str | None
    ) -> None:
        """For what asks unless a rule says otherwise. `pattern` is what may be remembered."""
        rule = self.policy.rules.deciding_rule(
            permission, lambda rule: matches_wildcard(rule.pattern, subject)
        )
        if raise_if_denied(rule, subject) is None:
            await self._settle(
                [ApprovalReason(permission, subject, pattern=pattern)], title, detail
            )
        elif rule and rule.action == "ask":
            await self._settle(
                [approval_reason_for_rule(rule, permission, subject, pattern)], title, detail
            )

    async def authorize_by_default(self, permission: str, name: str) -> None:
        """For what is allowed unless a rule says otherwise."""
        await self._by_name(permission, name, f"Allow {permission}?", remembered_as=name)

    async def _by_name(self, permission: str, name: str, title: str, remembered_as: str) -> None:
        rule = self.policy.rules.deciding_rule(
            permission, lambda rule: matches_wildcard(rule.pattern, name)
        )
        if raise_if_denied(rule, name) and rule and rule.action == "ask":
            await self._settle(
                [approval_reason_for_rule(rule, permission, name, remembered_as)], title, name
            )

    async def _settle(
        self, concerns: list[ApprovalReason], title: str, detail: str, path: Path | None = None
    ) -> None:
        """Asks one question about all that no stored approval covers."""
        if not concerns:
            return
        async with self._asking:  # Calls run side by side, but people answer one at a time.
            if not (concerns := self._uncovered(concerns)):
                return
            reasons = list(dict.fromkeys(concern.reason for concern in concerns if concern.reason))
            if (more := len(reasons) - _MOST_REASONS) > 0:
                reasons[_MOST_REASONS:] = [f"and {more} more"]
            if reasons:
                title += f" ({'; '.join(reasons)})"
            grants = _grants(concerns)
            offers = [
                Option(id=kind, label=_offer(grants, scope), kind=kind)
                for kind, scope in _SCOPES.items()
                if grants
            ]
            request = ApprovalRequest(
                session=self.approvals.session,
                title=sanitize_unicode(title),
                detail=detail,
                options=(_ALLOW, *offers, _REFUSE),
                call_id=self.call_id,
                path=path,
            )
            if (response := await self.ask(request)) is None:
                raise RefusedError(_prompt("unanswered"))
            chosen, note = request.chosen(response), response.note
            if scope := _SCOPES.get(chosen.kind):
                for permission, pattern in grants:
                    self.approvals.add(scope, permission, pattern)
            elif chosen.kind == "reject":
                raise RefusedError(
                    _prompt("refused-with-note", note=note) if note else _prompt("refused")
                )

    def _uncovered(self, concerns: list[ApprovalReason]) -> list[ApprovalReason]:
        approvals = self.approvals.all()
        return [
            concern
            for concern in concerns
            if not any(
                each.permission == concern.permission
                and concern.pattern is not None
                and (
                    each.pattern == concern.pattern
                    or matches_wildcard(each.pattern, concern.subject)
                )
                for each in approvals
            )
        ]


def _grants(concerns: list[ApprovalReason]) -> list[tuple[str, str]]:
    """Empty unless remembering them would spare the whole question next time."""
    grants = [(each.permission, each.pattern) for each in concerns if each.pattern]
    return list(dict.fromkeys(grants)) if len(grants) == len(concerns) else []


def _offer(grants: list[tuple[str, str]], scope: ApprovalScope) -> str:
    shown = (
        f"`{pattern}`" if name == "bash" else f"{name} `{pattern}`" for name, pattern in grants
    )
    return f"Allow {', '.join(shown)} for this {scope}"
