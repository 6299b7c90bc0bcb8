"""`keel doctor`."""

import sys
from pathlib import Path

import click

from keel import api

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red", "skip": None}


@click.command()
@click.option("--model", metavar="PROVIDER/ID", help="Check this model, not the usual one.")
@click.option("--ask", is_flag=True, help="Send the model a short request, which costs tokens.")
def doctor(model: str | None, ask: bool) -> None:
    """Check the setup, and say how to fix what is wrong.

    It changes no setting, shows no key, and asks only your model's provider. Exits with 1 if a
    check fails; a warning does not count.
    """
    from keel.cli.screen import colour_wanted

    has_failed = False
    for check in api.run_checks(Path.cwd(), model, ask):
        state = click.style(f"{check.state:4}", fg=_COLOURS[check.state])
        details = api.escape_for_terminal(check.message).replace("\n", " ")
        click.echo(f"{state}  {check.name:8}  {details}", color=colour_wanted())
        has_failed |= check.state == "FAIL"
    sys.exit(int(has_failed))
