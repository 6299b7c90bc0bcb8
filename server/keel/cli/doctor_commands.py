"""`keel doctor`."""

import sys

import click


@click.command()
@click.option("--model", metavar="PROVIDER/ID", help="Check this model, not the usual one.")
@click.option("--ask", is_flag=True, help="Send the model a short request, which costs tokens.")
def doctor(model: str | None, ask: bool) -> None:
    """Check the setup, and say how to fix what is wrong.

    It changes nothing, shows no key, and asks only your model's provider. Exits with 1 if a check
    fails; a warning does not count.
    """
    from keel.cli.doctor.report import report

    sys.exit(report(model, ask))
