"""`keel changes`, `keep`, `revert`, `prompts`, `undo` and `redo`."""

import sys
from pathlib import Path

import click

from keel import api
from keel.cli.common import echo, named_or_last, session_option, with_keel, with_session

_PROMPT_WIDTH = 70
_paths = click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))


@click.command()
@session_option
def changes(session: str | None) -> None:
    """List the files that a session has changed."""

    async def render(keel: api.Keel) -> str:
        return await keel.pages.text(api.ChangesPage((await named_or_last(keel, session)).id))

    echo(with_keel(render), nl=False)


@click.command()
@session_option
@_paths
def keep(session: str | None, paths: tuple[Path, ...]) -> None:
    """Accept the agent's changes, in all files or some.

    A PATH is a file or a folder. `keel revert` leaves alone what is kept; `keel undo` does not.
    """

    async def keep_files(keel: api.Keel) -> list[Path]:
        chosen = await named_or_last(keel, session)
        for file in (files := await _pending_files(chosen, paths)):
            await keel.changes.keep(api.HunkFilter(session=chosen.id, path=file))
        return files

    names = ", ".join(api.display_path(file, Path.cwd()) for file in with_keel(keep_files))
    echo(f"Kept {names}." if names else "No change waits for review.")


@click.command()
@session_option
@click.option("--reason", default="", metavar="TEXT", help="Tell the model why.")
@_paths
def revert(session: str | None, reason: str, paths: tuple[Path, ...]) -> None:
    """Reverse the agent's changes, in all files or some.

    A PATH is a file or a folder. What you have kept or edited since stays, and so does the
    conversation. Exits with 1 if a conflict left something as it was.
    """

    async def revert_files(keel: api.Keel) -> api.UndoResult:
        chosen = await named_or_last(keel, session)
        files = await _pending_files(chosen, paths)
        if not files:
            return api.UndoResult(Path.cwd())
        return await keel.changes.revert(api.HunkFilter(session=chosen.id, path=files), reason)

    _report(with_keel(revert_files))


@click.command()
@session_option
def prompts(session: str | None) -> None:
    """List a session's prompts with their positions.

    `keel undo --to` and `keel pin` take a position.
    """
    for prompt in with_session(session, api.Session.prompts):
        echo(f"{prompt.position:>5}  {api.truncate(prompt.text, _PROMPT_WIDTH)}")


@click.command()
@session_option
@click.option("--to", type=click.IntRange(0), metavar="POSITION", help="To before that prompt.")
@click.option("--files", is_flag=True, help="Only the files.")
@click.option("--conversation", is_flag=True, help="Only the conversation.")
def undo(session: str | None, to: int | None, files: bool, conversation: bool) -> None:
    """Take back the last prompt, and the changes since.

    What commands did is not undone. Exits with 1 if a conflict left something as it was.
    """
    if files and conversation:
        raise click.UsageError("Give --files or --conversation, or neither to undo both.")
    _report(with_session(session, lambda chosen: chosen.undo(to, not conversation, not files)))


@click.command()
@session_option
def redo(session: str | None) -> None:
    """Take back the last undo."""
    _report(with_session(session, api.Session.redo))


async def _pending_files(session: "api.Session", paths: tuple[Path, ...]) -> list[Path]:
    """List the files with changes to review: those at or under `paths`, or else all."""
    changed = await session.changed_files()
    chosen = [] if paths else changed
    for path in paths:
        if not (under := [file for file in changed if file.path.is_relative_to(path.resolve())]):
            raise api.KeelError(f"This session has no change in {path}. `keel changes` lists them.")
        chosen += under
    return list(dict.fromkeys(file.path for file in chosen if file.pending))


def _report(result: "api.UndoResult") -> None:
    echo(str(result))
    if result.prompt:
        echo(f"Took back the prompt: {result.prompt.text}")
    sys.exit(1 if result.conflicts else 0)
