"""`keel memory`. Nothing heavy is imported at the top: every `keel` command loads this."""

from pathlib import Path

import click


@click.command()
def memory() -> None:
    """List the notes that the agent keeps about this project. Edit or delete them freely."""
    from keel.cli.terminal import inert
    from keel.context.sources.memory import Memory
    from keel.conversation.text import well_formed

    kept = Memory(Path.cwd())
    if not (notes := kept.notes()):
        click.echo(inert(f"There are no notes in {kept.folder}."), err=True)
    for path in notes:
        click.echo(inert(well_formed(str(path))))


COMMANDS: list[click.Command] = [memory]
