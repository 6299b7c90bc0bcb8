"""The environment in which commands run: the user's own, less what is Keel's."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from keel.config.settings import Settings
from keel.providers.presets import KEY_VARIABLES
from keel.workspace.folders import repository_root

# Nobody is there to page, to type or to see colours.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "AWS_PAGER": "",
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
_FORCING_COLOUR = ("FORCE_COLOR", "CLICOLOR_FORCE", "COLORTERM")


def command_environment(settings: Settings, folders: Sequence[Path]) -> dict[str, str]:
    keys = {key for provider in settings.provider.values() if (key := provider.options.api_key)}
    dropped = {*KEY_VARIABLES, *_FORCING_COLOUR}
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in dropped and value not in keys
    }
    own = Path(sys.prefix).resolve()
    if sys.prefix != sys.base_prefix and not any(_serves(own, folder) for folder in folders):
        _deactivate(own, environment)
    return environment | _UNATTENDED


def _serves(virtualenv: Path, project: Path) -> bool:
    """Whether it is the project's, with Keel merely installed in it.

    It is if it lies in the project or at the top of its repository, or is named after it, as
    Poetry, Pipenv and virtualenvwrapper name those that they keep elsewhere.
    """
    return (
        virtualenv.is_relative_to(project)
        or virtualenv.parent == repository_root(project)
        or f"{virtualenv.name}-".startswith(f"{project.name}-")
    )


def _deactivate(virtualenv: Path, environment: dict[str, str]) -> None:
    def is_inside(entry: str) -> bool:
        return Path(entry).is_absolute() and Path(os.path.realpath(entry)).is_relative_to(
            virtualenv
        )

    if is_inside(environment.get("VIRTUAL_ENV", "")):
        del environment["VIRTUAL_ENV"]
        environment.pop("VIRTUAL_ENV_PROMPT", None)
    for name in ("PATH", "PYTHONPATH"):
        entries = environment.pop(name, "").split(os.pathsep)
        if kept := os.pathsep.join(entry for entry in entries if not is_inside(entry)):
            environment[name] = kept
