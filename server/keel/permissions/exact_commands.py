"""Approvals of one exact command in one folder, which hold no wildcards."""

import json
from dataclasses import replace
from pathlib import Path

from keel.conversation.redaction import redact
from keel.permissions.approval_reasons import ApprovalReason

EXACT_BASH = "exact_bash"
EXACT_SANDBOXED_BASH = "exact_sandboxed_bash"


def with_exact_command(
    reasons: list[ApprovalReason], command: str, folder: Path
) -> list[ApprovalReason]:
    """Mark the reasons that an approval of exactly this command settles."""
    if not reasons or redact(command) != command:  # A key is never stored.
        return reasons
    exact = json.dumps([command, str(folder.resolve())])
    return [
        reason if reason.always_ask else replace(reason, exact_command=exact) for reason in reasons
    ]


def exact_permission(reason: ApprovalReason) -> str:
    """Return the name to store under. What was approved for the sandbox stays inside it."""
    return EXACT_SANDBOXED_BASH if reason.permission == "sandboxed_bash" else EXACT_BASH


def command_and_folder(pattern: str) -> tuple[str, str]:
    command, folder = json.loads(pattern)
    return command, folder
