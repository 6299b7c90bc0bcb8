"""Which files may not be given to the model as instructions without the user's trust."""

from pathlib import Path

from keel.permissions.sensitive_files import is_secret_file


def reason_to_require_trust(
    real: Path, project: Path | None, named: Path | None = None
) -> str | None:
    """The file and the reason, in the words of a `TrustItem`; None if it needs no trust.

    `named` is the name by which it was found, where that counts too.
    """
    if is_secret_file(real) or ".git" in real.parts or (named and is_secret_file(named)):
        return f"{real}, which may hold secrets"
    if project and not real.is_relative_to(project):
        return f"{real}, from outside the project"
    return None
