"""Puts stored approvals into words for the lists in which the user removes them."""

from dataclasses import dataclass

from keel.conversation.escaping import escape_line
from keel.permissions.exact_commands import EXACT_BASH, EXACT_SANDBOXED_BASH, command_and_folder
from keel.store.approvals import Approval

_DESCRIPTIONS = {
    "host": "commands may connect to {}",
    "port": "commands may connect to port {} on your machine",
    "secrets": "commands may read .env files, secret variables and registry tokens",
    "sandbox_write": "commands may change {}, which cannot be undone",
    "sandboxed_bash": "bash {}, in the sandbox",
}


@dataclass(frozen=True, slots=True)
class ListedApproval(Approval):
    description: str
    """What it allows, as one line of plain text."""


def list_approvals(approvals: list[Approval]) -> list[ListedApproval]:
    return [
        ListedApproval(
            approval.id,
            approval.scope,
            approval.permission,
            approval.pattern,
            escape_line(_describe(approval)),
        )
        for approval in approvals
    ]


def _describe(approval: Approval) -> str:
    if approval.permission in (EXACT_BASH, EXACT_SANDBOXED_BASH):
        command, folder = command_and_folder(approval.pattern)
        where = ", in the sandbox" if approval.permission == EXACT_SANDBOXED_BASH else ""
        return f"exactly `{command}` in {folder}{where}"
    if template := _DESCRIPTIONS.get(approval.permission):
        return template.format(approval.pattern)
    return f"{approval.permission} {approval.pattern}"
