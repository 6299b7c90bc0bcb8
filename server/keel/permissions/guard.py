"""Decides whether a tool call goes ahead, asks the user, or is refused."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.conversation.requests import ApprovalRequest, Option, OptionKind, Prompter, yes_or_no
from keel.conversation.text import well_formed
from keel.permissions.commands import command_concerns, is_read_only
from keel.permissions.concerns import Concern, rule_concern, unless_denied
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import matches
from keel.permissions.shell.analysis import analyse
from keel.store.approvals import Approvals, Scope
from keel.wording import Wording

_say = Wording("permissions")

_ALLOW, _REFUSE = yes_or_no("Allow", "Refuse")
_MOST_REASONS = 8
_SCOPES: dict[OptionKind, Scope] = {"allow_session": "session", "allow_project": "project"}


@dataclass
class Guard:
    """Each check returns if the action may go ahead, and raises `RefusedError` if not."""

    ask: Prompter
    policy: PathPolicy
    approvals: Approvals
    call_id: str | None = None
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def read(self, path: Path) -> None:
        """Also for listing or searching a folder."""
        if concerns := self.policy.read(path):
            await self._settle(concerns, "Read this?", str(path.resolve()))

    def hides(self, path: Path) -> bool:
        """Whether a search has to leave this file out."""
        return self.policy.hides(path)

    async def edit(self, path: Path, diff: str) -> None:
        real = path.resolve()
        await self._settle(self.policy.edit(path), f"Change {real}?", diff, real)

    async def shell(self, command: str, folder: Path, shell: str | None) -> bool:
        """Returns whether the command is proven to only read."""
        analysis = await asyncio.to_thread(analyse, command, folder, shell)
        concerns = await command_concerns(command, analysis, folder, self.policy)
        if concerns and self.approvals.is_unasked():
            concerns = [concern for concern in concerns if concern.stands]
        await self._settle(concerns, f"Run this command in {folder.resolve()}?", command)
        return is_read_only(analysis)

    async def skill(self, name: str) -> None:
        await self._by_name("skill", name, "Load this skill?", remembered_as=name)

    async def search(self, tool: str, pattern: str) -> None:
        await self._by_name(tool, pattern, f"Search with {tool}?", remembered_as="*")

    async def permit(
        self, permission: str, subject: str, title: str, detail: str, pattern: str | None
    ) -> None:
        """For what asks unless a rule says otherwise. `pattern` is what may be remembered."""
        rule = self.policy.rules.deciding(permission, lambda rule: matches(rule.pattern, subject))
        if unless_denied(rule, subject) is None:
            await self._settle([Concern(permission, subject, pattern=pattern)], title, detail)
        elif rule and rule.action == "ask":
            await self._settle([rule_concern(rule, permission, subject, pattern)], title, detail)

    async def use(self, permission: str, name: str) -> None:
        """For what is allowed unless a rule says otherwise."""
        await self._by_name(permission, name, f"Allow {permission}?", remembered_as=name)

    async def _by_name(self, permission: str, name: str, title: str, remembered_as: str) -> None:
        rule = self.policy.rules.deciding(permission, lambda rule: matches(rule.pattern, name))
        if unless_denied(rule, name) and rule and rule.action == "ask":
            await self._settle([rule_concern(rule, permission, name, remembered_as)], title, name)

    async def _settle(
        self, concerns: list[Concern], title: str, detail: str, path: Path | None = None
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
                title=well_formed(title),
                detail=detail,
                options=(_ALLOW, *offers, _REFUSE),
                call_id=self.call_id,
                path=path,
            )
            if (response := await self.ask(request)) is None:
                raise RefusedError(_say("unanswered"))
            chosen, note = request.chosen(response), response.note
            if scope := _SCOPES.get(chosen.kind):
                for permission, pattern in grants:
                    self.approvals.add(scope, permission, pattern)
            elif chosen.kind == "reject":
                raise RefusedError(
                    _say("refused-with-note", note=note) if note else _say("refused")
                )

    def _uncovered(self, concerns: list[Concern]) -> list[Concern]:
        approvals = self.approvals.all()
        return [
            concern
            for concern in concerns
            if not any(
                each.permission == concern.permission
                and concern.pattern is not None
                and (each.pattern == concern.pattern or matches(each.pattern, concern.subject))
                for each in approvals
            )
        ]


def _grants(concerns: list[Concern]) -> list[tuple[str, str]]:
    """Empty unless remembering them would spare the whole question next time."""
    grants = [(each.permission, each.pattern) for each in concerns if each.pattern]
    return list(dict.fromkeys(grants)) if len(grants) == len(concerns) else []


def _offer(grants: list[tuple[str, str]], scope: Scope) -> str:
    shown = (
        f"`{pattern}`" if name == "bash" else f"{name} `{pattern}`" for name, pattern in grants
    )
    return f"Allow {', '.join(shown)} for this {scope}"
