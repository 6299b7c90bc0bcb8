"""Why an action cannot go ahead unasked."""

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
    """For the user. Empty where there is no more to say than that this kind of action asks."""
    pattern: str | None = None
    """What the user may allow from now on. With None, no stored approval covers it either."""
    always_ask: bool = False
    """It is asked even in a session that runs commands unasked."""


def raise_if_denied(rule: PermissionRule | None, subject: object) -> PermissionRule | None:
    if rule and rule.action == "deny":
        raise RefusedError(
            _prompt("denied", subject=subject, permission=rule.permission, pattern=rule.pattern)
        )
    return rule


def approval_reason_for_rule(
    rule: PermissionRule, permission: str, subject: str, pattern: str | None
) -> ApprovalReason:
    """For a rule that asks. One that singles something out is meant to ask every time."""
    if rule.is_catch_all:
        return ApprovalReason(permission, subject, pattern=pattern)
    return ApprovalReason(permission, subject, f"the rule `{rule.pattern}` asks")
