"""Why an action cannot go ahead unasked."""

from dataclasses import dataclass

from keel.conversation.errors import RefusedError
from keel.permissions.rules import Rule
from keel.wording import Wording

_say = Wording("permissions")


@dataclass(frozen=True, slots=True)
class Concern:
    permission: str
    subject: str
    """A real path, a command or a name."""
    reason: str = ""
    """For the user. Empty where there is no more to say than that this kind of action asks."""
    pattern: str | None = None
    """What the user may allow from now on. With None, no stored approval covers it either."""
    stands: bool = False
    """It is asked even in a session that runs commands unasked."""


def unless_denied(rule: Rule | None, subject: object) -> Rule | None:
    if rule and rule.action == "deny":
        raise RefusedError(
            _say("denied", subject=subject, permission=rule.permission, pattern=rule.pattern)
        )
    return rule


def rule_concern(rule: Rule, permission: str, subject: str, pattern: str | None) -> Concern:
    """For a rule that asks. One that singles something out is meant to ask every time."""
    if rule.is_catch_all:
        return Concern(permission, subject, pattern=pattern)
    return Concern(permission, subject, f"the rule `{rule.pattern}` asks")
