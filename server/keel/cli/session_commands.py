"""`keel sessions`, `session` and `approvals`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from keel.cli.options import in_session

if TYPE_CHECKING:
    from keel.agent.sessions.library import Library

Result = TypeVar("Result")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.argument("id", required=False)
def sessions(as_json: bool, id: str | None) -> None:
    """List this folder's sessions and their cost.

    With ID, list the requests of that one.
    """
    from keel.cli.sessions import show_ledger, show_sessions

    if id:
        show_ledger(id, as_json)
    else:
        show_sessions(as_json)


@click.command()
@in_session
@click.option("--remove", type=click.IntRange(0, 2**63 - 1), metavar="ID", help="Remove that one.")
def approvals(session: str | None, remove: int | None) -> None:
    """List what you have allowed for a session or its project."""
    from keel.cli.opening import with_session
    from keel.cli.screen import inert

    if remove is not None:
        with_session(session, lambda service, id: service.remove_approval(id, remove))
        click.echo(f"Removed approval {remove}.", err=True)
        return
    if not (found := with_session(session, lambda service, id: service.approvals(id))):
        click.echo("Neither this session nor its project has an approval.", err=True)
    for each in found:
        click.echo(inert(f"{each.id:>5}  {each.scope:7}  {each.permission}  {each.pattern}"))


@click.group()
def session() -> None:
    """Search, rename, fork, export, move or delete sessions."""


@session.command()
@click.option("--all", "everywhere", is_flag=True, help="In every folder, not only this one.")
@click.argument("words", nargs=-1, required=True)
def search(everywhere: bool, words: tuple[str, ...]) -> None:
    """Find sessions by WORDS in a title, prompt or reply."""
    from keel.cli.screen import inert

    folder = None if everywhere else Path.cwd().resolve()
    found = _ask(lambda library: library.search(" ".join(words), folder))
    for each in found:
        where = f"  ({each.session.folder})" * everywhere
        click.echo(inert(f"{each.session.id}  {each.session.title}{where}\n    {each.excerpt}"))
    if not found:
        click.echo("No session has those words.", err=True)


@session.command()
@click.argument("id")
@click.argument("title", nargs=-1, required=True)
def rename(id: str, title: tuple[str, ...]) -> None:
    """Give a session a TITLE of your own."""
    _ask(lambda library: library.rename(id, " ".join(title)))


@session.command()
@click.option("--before", type=int, metavar="POSITION", help="Leave out that message and the rest.")
@click.argument("id")
def fork(before: int | None, id: str) -> None:
    """Copy a session's conversation, and print the new id."""
    click.echo(_ask(lambda library: library.fork(id, before)))


@session.command()
@click.argument("id")
def delete(id: str) -> None:
    """Delete a session for good. The files that it changed stay as they are."""
    _ask(lambda library: library.delete(id))
    click.echo(f"Deleted session {id}.", err=True)


@session.command()
@click.option("--json", "as_json", is_flag=True, help="The whole log, as JSON.")
@click.argument("id")
def export(as_json: bool, id: str) -> None:
    """Print a session as Markdown."""
    from keel.cli.screen import inert

    text = _ask(lambda library: library.export(id, "json" if as_json else "markdown"))
    click.echo(text if as_json else inert(text), nl=False)


@session.command()
@click.argument("id")
@click.argument("folder", type=click.Path(path_type=Path))
def move(id: str, folder: Path) -> None:
    """Have a session go on in another FOLDER."""
    _ask(lambda library: library.move(id, folder))


@session.command()
@click.argument("old", type=click.Path(path_type=Path))
def relink(old: Path) -> None:
    """Bring back the sessions of a folder renamed from OLD."""
    found = _ask(lambda library: library.relink(old, Path.cwd()))
    click.echo(f"Sessions relinked: {len(found)}.", err=True)


def _ask(action: Callable[["Library"], Awaitable[Result]]) -> Result:
    from keel.cli.opening import with_service

    return with_service(lambda service: action(service.library))
