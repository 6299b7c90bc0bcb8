"""Placeholder. Import nothing heavy at the top: every `keel` command loads this."""

import click

COMMANDS: list[click.Command] = []
