"""`keel session`. Nothing heavy is imported at the top: every `keel` command loads this."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from keel.agent.sessions.library import Library

Result = TypeVar("Result")


@click.group()
def session() -> None:
    """Search, rename, fork, export, move or delete sessions."""


@session.command()
@click.option("--all", "everywhere", is_flag=True, help="In every folder, not only this one.")
@click.argument("words", nargs=-1, required=True)
def search(everywhere: bool, words: tuple[str, ...]) -> None:
    """Find sessions by the WORDS of a title, a prompt or a reply."""
    from keel.cli.terminal import inert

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
    """Copy a session's conversation, and print the new session's id."""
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
    from keel.cli.terminal import inert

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
    """Bring back this folder's sessions after it was renamed from OLD."""
    found = _ask(lambda library: library.relink(old, Path.cwd()))
    click.echo(f"Sessions relinked: {len(found)}.", err=True)


COMMANDS: list[click.Command] = [session]


def _ask(action: Callable[["Library"], Awaitable[Result]]) -> Result:
    import asyncio

    from keel.cli.opening import service_here
    from keel.cli.terminal import Terminal

    async def ask() -> Result:
        async with service_here(Terminal()) as service:
            return await action(service.library)

    return asyncio.run(ask())
