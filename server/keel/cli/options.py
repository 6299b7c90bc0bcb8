"""The options that several commands share."""

import click

in_session = click.option("--session", metavar="ID", help="This session, not the folder's last.")
