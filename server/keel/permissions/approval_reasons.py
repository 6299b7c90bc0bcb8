"""Describes why an action needs the user's approval."""

from dataclasses import dataclass

from keel.conversation.errors import RefusedError
from keel.permissions.rules import PermissionRule
from keel.prompt_files import PromptFile

_prompt = PromptFile("permissions")


@dataclass(frozen=True, slots=True)
class ApprovalReason:
    permission: str
    subject: str
    """A real path, a command or a name."""
    reason: str = ""
    """The explanation for the user. It is empty if this kind of action simply asks by default."""
    pattern: str | None = None
    """The pattern that the user may allow from now on. If None, no stored approval applies."""
    always_ask: bool = False
    """True if the user is asked even in a session that auto-approves commands."""
    exact_command: str | None = None
    """The command and its folder, if approving exactly that command settles this reason."""
    may_break_deny: bool = False
    """True if the action may reach a denied file, so that no blanket approval answers for it."""
    access: str = ""
    """What a sandboxed command would be let do, in words that complete the question."""


def raise_if_denied(rule: PermissionRule | None, subject: object) -> PermissionRule | None:
    if rule and rule.action == "deny":
        raise RefusedError(
            _prompt("denied", subject=subject, permission=rule.permission, pattern=rule.pattern)
        )
    return rule


def approval_reason_for_rule(
    rule: PermissionRule, permission: str, subject: str, pattern: str | None
) -> ApprovalReason:
    """Return the reason for an ask rule. Unless it is a catch-all, it asks every time."""
    if rule.is_catch_all:
        return ApprovalReason(permission, subject, pattern=pattern)
    return ApprovalReason(permission, subject, f"the rule `{rule.pattern}` asks")
