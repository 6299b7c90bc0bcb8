"""Builds the environment in which the agent's commands run."""

import os
import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from keel.config.settings import Settings
from keel.providers.presets import KEY_VARIABLES
from keel.workspace.folders import repository_root

# Nobody is there to page through output, to type or to see colours.
_NON_INTERACTIVE = {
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
_COLOUR_VARIABLES = ("FORCE_COLOR", "CLICOLOR_FORCE", "COLORTERM")


def command_environment(settings: Settings, folders: Sequence[Path]) -> dict[str, str]:
    """Return the user's environment, without provider keys or Keel's own virtualenv."""
    keys = {key for provider in settings.provider.values() if (key := provider.options.api_key)}
    dropped = {*KEY_VARIABLES, *_COLOUR_VARIABLES}
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in dropped and value not in keys
    }
    virtualenv = Path(sys.prefix).resolve()
    is_virtualenv = sys.prefix != sys.base_prefix
    if is_virtualenv and not any(_belongs_to(virtualenv, folder) for folder in folders):
        _deactivate(virtualenv, environment)
    return environment | _NON_INTERACTIVE


def _belongs_to(virtualenv: Path, project: Path) -> bool:
    """True if the virtualenv is the project's own, with Keel merely installed in it.

    That is so if it is in the project or at its repository's root, or is named after the project,
    as Poetry, Pipenv and virtualenvwrapper do.
    """
    return (
        virtualenv.is_relative_to(project)
        or virtualenv.parent == repository_root(project)
        or f"{virtualenv.name}-".startswith(f"{project.name}-")
    )


def _deactivate(virtualenv: Path, environment: dict[str, str]) -> None:
    is_inside = partial(_leads_into, virtualenv)
    if is_inside(environment.get("VIRTUAL_ENV", "")):
        del environment["VIRTUAL_ENV"]
        environment.pop("VIRTUAL_ENV_PROMPT", None)
    for name in ("PATH", "PYTHONPATH"):
        entries = environment.pop(name, "").split(os.pathsep)
        if kept := os.pathsep.join(entry for entry in entries if not is_inside(entry)):
            environment[name] = kept


@cache
def _leads_into(virtualenv: Path, entry: str) -> bool:
    path = Path(entry)
    return path.is_absolute() and Path(os.path.realpath(path)).is_relative_to(virtualenv)
