"""Which files may not be given to the model as instructions without the user's trust."""

from pathlib import Path

from keel.permissions.secrets import is_secret


def exposure(real: Path, project: Path | None, named: Path | None = None) -> str | None:
    """The file and the reason, in the words of a `Claim`; None if it needs no trust.

    `named` is the name by which it was found, where that counts too.
    """
    if is_secret(real) or ".git" in real.parts or (named and is_secret(named)):
        return f"{real}, which may hold secrets"
    if project and not real.is_relative_to(project):
        return f"{real}, from outside the project"
    return None
