"""Decides which files need the user's trust before the model gets them as instructions."""

from pathlib import Path

from keel.config.findings import Finding, TrustItem
from keel.permissions.sensitive_files import is_secret_file
from keel.workspace.folders import display_path


def file_trust_item(origin: Path, reason: str | None, home: Path) -> TrustItem | None:
    """Return what the user must trust for `origin` to be used, or None if there is no reason."""
    if reason is None:
        return None
    return TrustItem(display_path(origin, home), f"gives the model {reason}")


def untrusted_finding(path: Path, item: TrustItem) -> Finding:
    return Finding(str(path), item.untrusted_message, state="skipped", claim=item)


def reason_to_require_trust(
    real: Path, project: Path | None, named: Path | None = None
) -> str | None:
    """Describe the file and why it needs trust, for a `TrustItem`, or return None if it does not.

    `named` is the path that it was found by, if a secret-looking name there also counts.
    """
    if is_secret_file(real) or ".git" in real.parts or (named and is_secret_file(named)):
        return f"{real}, which may hold secrets"
    if project and not real.is_relative_to(project):
        return f"{real}, from outside the project"
    return None
