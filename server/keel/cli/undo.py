"""`keel prompts`, `undo`, `redo` and `restore`."""

import shlex
import sys

import click

from keel import api
from keel.cli.common import echo, named_or_last, session_option, with_keel, with_session

_PROMPT_WIDTH = 70
_MAX_PATHS_IN_HINT = 10
_session_option = click.option("--session", metavar="ID", help="Only in this session.")
_skip_option = click.option(
    "--skip-conflicts", is_flag=True, help="Leave the files with conflicts as they are."
)
_force_option = click.option("--force", is_flag=True, help="Overwrite the conflicting edits.")


@click.command()
@session_option
def prompts(session: str | None) -> None:
    """List a session's prompts with their positions.

    `keel undo --to`, `keel pin`, and `--prompt` of `keel keep` and `keel revert` take a position.
    """
    for prompt in with_session(session, api.Session.prompts):
        echo(f"{prompt.position:>5}  {api.truncate(prompt.text, _PROMPT_WIDTH)}")


@click.command()
@_session_option
@click.option("--to", type=click.IntRange(0), metavar="POSITION", help="To before that prompt.")
@click.option("--files", is_flag=True, help="Only the files.")
@click.option("--conversation", is_flag=True, help="Only the conversation.")
@_skip_option
@_force_option
def undo(
    session: str | None,
    to: int | None,
    files: bool,
    conversation: bool,
    skip_conflicts: bool,
    force: bool,
) -> None:
    """Take back the last prompt, and the changes since.

    That is the folder's last prompt, whichever session it is in. After a conflict it changes
    nothing, and exits with 1.
    """
    if files and conversation:
        raise click.UsageError("Give --files or --conversation, or neither to undo both.")
    _check_one_answer(skip_conflicts, force)

    async def undo_in(chosen: api.Session) -> api.UndoResult:
        return await chosen.undo(
            to, not conversation, not files, skip_conflicts=skip_conflicts, force=force
        )

    async def run(keel: api.Keel) -> api.UndoResult:
        if session or to is not None:
            return await undo_in(await named_or_last(keel, session))
        return await keel.undo_order.undo_latest(undo_in, files_only=files)

    _report(with_keel(run), session)


@click.command()
@_session_option
@_skip_option
@_force_option
def redo(session: str | None, skip_conflicts: bool, force: bool) -> None:
    """Take back the last undo or revert.

    After a conflict it changes nothing, and exits with 1.
    """
    _check_one_answer(skip_conflicts, force)

    async def run(keel: api.Keel) -> api.UndoResult:
        chosen = await (
            keel.sessions.get(session) if session else keel.undo_order.session_to_redo()
        )
        return await chosen.redo(skip_conflicts=skip_conflicts, force=force)

    _report(with_keel(run), session, offers_restore=False)


@click.command()
@_session_option
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
def restore(session: str | None, paths: tuple[str, ...]) -> None:
    """Take back changes that undo only lists, such as those to ignored files.

    A PATH is a file or a folder. This overwrites what has been written there since, and
    `keel redo` brings that back.
    """

    async def run(keel: api.Keel) -> api.UndoResult:
        if session:
            return await (await keel.sessions.get(session)).restore(*paths)
        return await (await keel.undo_order.session_to_restore(*paths)).restore(*paths)

    result = with_keel(run)
    echo(str(result))
    sys.exit(1 if result.is_blocked or result.left else 0)


def _check_one_answer(skip_conflicts: bool, force: bool) -> None:
    if skip_conflicts and force:
        raise click.UsageError("Give --skip-conflicts or --force, not both.")


def _report(result: "api.UndoResult", session: str | None, offers_restore: bool = True) -> None:
    echo(str(result))
    if result.is_blocked:
        skip = "--skip-conflicts to leave those files as they are"
        if not all(conflict.can_force for conflict in result.conflicts):
            echo(f"--force cannot overwrite all of these. Use {skip}.")
        else:
            echo(f"Add {skip}, or --force to overwrite them.")
        sys.exit(1)
    names = [api.display_path(file.path, result.folder) for file in result.left if file.can_restore]
    if names and offers_restore:
        is_short = len(names) <= _MAX_PATHS_IN_HINT and all(map(str.isprintable, names))
        paths = shlex.join(f"./{n}" if n.startswith("-") else n for n in names)
        command = f"keel restore --session {session}" if session else "keel restore"
        echo(f"To take back what was left too: {command} {paths if is_short else 'PATH...'}")
