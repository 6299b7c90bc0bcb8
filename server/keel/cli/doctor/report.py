"""Runs every check, and prints a line for each as it comes."""

from collections.abc import Iterator
from pathlib import Path

import click

from keel.cli.doctor.check import Check
from keel.cli.doctor.editors import check_helix, check_neovim, check_vscode
from keel.cli.doctor.machine import check_path, check_ripgrep, check_shell, check_store
from keel.cli.doctor.model import check_model
from keel.cli.doctor.settings import check_settings, check_trust
from keel.cli.screen import colour_wanted, inert
from keel.config.loading import load_settings
from keel.config.trust import Trust
from keel.conversation.hiding import hidden
from keel.conversation.text import well_formed
from keel.providers.keys import Keys
from keel.providers.providers import Providers
from keel.tools.environment import command_environment

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": None}


def report(model: str | None, ask: bool) -> int:
    """Returns the exit code."""
    has_failed = False
    for check in _checks(Path.cwd(), model, ask):
        state = click.style(f"{check.state:4}", fg=_COLOURS[check.state])
        words = inert(well_formed(hidden(check.words))).replace("\n", " ")
        click.echo(f"{state}  {check.name:8}  {words}", color=colour_wanted())
        has_failed |= check.state == "FAIL"
    return int(has_failed)


def _checks(folder: Path, model: str | None, ask: bool) -> Iterator[Check]:
    loaded = load_settings(folder, Trust(folder))
    Providers(loaded.settings, Keys()).endpoints()  # Finding a key is what has it hidden.
    yield (settings := check_settings(loaded))
    if settings.state == "FAIL":  # Without them, a provider that was not meant could be asked.
        yield Check("model", "skip", "Not checked until the settings can be read.")
    else:
        yield check_trust(loaded)
        yield from check_model(loaded.settings, model, ask)
    yield check_ripgrep()
    environment = command_environment(loaded.settings, [folder])
    yield check_shell(loaded.settings.shell, environment)
    yield check_path(environment.get("PATH", ""), folder)
    yield check_store()
    yield check_neovim()
    yield check_vscode()
    yield check_helix(folder)
