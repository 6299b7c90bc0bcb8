"""`keel changes`, `keep`, `revert`, `prompts`, `undo` and `redo`."""

import sys
from pathlib import Path

import click

from keel.cli.options import in_session

_paths = click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))


@click.command()
@in_session
def changes(session: str | None) -> None:
    """List the files that a session has changed."""
    from keel.cli.review import show_changes

    show_changes(session)


@click.command()
@in_session
@_paths
def keep(session: str | None, paths: tuple[Path, ...]) -> None:
    """Accept the agent's changes, in all files or some.

    A PATH is a file or a folder. `keel revert` leaves alone what is kept; `keel undo` does not.
    """
    from keel.cli.review import keep_files

    keep_files(session, paths)


@click.command()
@in_session
@click.option("--reason", default="", metavar="TEXT", help="Tell the model why.")
@_paths
def revert(session: str | None, reason: str, paths: tuple[Path, ...]) -> None:
    """Reverse the agent's changes, in all files or some.

    A PATH is a file or a folder. What you have kept or edited since stays, and so does the
    conversation. Exits with 1 if a conflict left something as it was.
    """
    from keel.cli.review import revert_files

    sys.exit(revert_files(session, paths, reason))


@click.command()
@in_session
def prompts(session: str | None) -> None:
    """List a session's prompts with their positions.

    `keel undo --to` and `keel pin` take a position.
    """
    from keel.cli.review import show_prompts

    show_prompts(session)


@click.command()
@in_session
@click.option("--to", type=click.IntRange(0), metavar="POSITION", help="To before that prompt.")
@click.option("--files", is_flag=True, help="Only the files.")
@click.option("--conversation", is_flag=True, help="Only the conversation.")
def undo(session: str | None, to: int | None, files: bool, conversation: bool) -> None:
    """Take back the last prompt, and the changes since.

    What commands did is not undone. Exits with 1 if a conflict left something as it was.
    """
    from keel.cli.review import undo_turns

    if files and conversation:
        raise click.UsageError("Give --files or --conversation, or neither to undo both.")
    sys.exit(undo_turns(session, to, files=not conversation, conversation=not files))


@click.command()
@in_session
def redo(session: str | None) -> None:
    """Take back the last undo."""
    from keel.cli.review import redo_turns

    sys.exit(redo_turns(session))
