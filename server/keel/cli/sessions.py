"""`keel sessions`, `keel session` and `keel approvals`."""

import time
from dataclasses import dataclass
from pathlib import Path

import click

from keel import api
from keel.cli.common import (
    echo,
    echo_json,
    interrupted_turn_hint,
    session_option,
    warn,
    with_keel,
    with_session,
)

_HEADER = ("Session", "Last used", "Title", "Requests", "Tokens in", "Cached", "Tokens out", "Cost")
_TITLE_WIDTH = 40


@dataclass(frozen=True, slots=True)
class _Row:
    """`keel sessions --json` prints these fields."""

    id: str
    title: str
    updated: float
    requests: int
    spent: "api.UsageTotal"


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.argument("id", required=False)
def sessions(as_json: bool, id: str | None) -> None:
    """List this folder's sessions and their cost.

    With ID, list the requests of that one.
    """
    if id:
        ledger = with_session(id, api.Session.ledger)
        if as_json:
            echo_json({"id": id, "ledger": ledger.rows, "spent": ledger.spent})
        else:
            echo(api.render_ledger(ledger.rows))
    elif as_json:
        echo_json(with_keel(_list_sessions))
    elif rows := with_keel(_list_sessions):
        click.echo(api.format_table(_HEADER, [_format_row(row) for row in rows], words=3))
    else:
        click.echo("This folder has no sessions yet.", err=True)


@click.command()
@session_option
@click.option("--remove", type=click.IntRange(0, 2**63 - 1), metavar="ID", help="Remove that one.")
def approvals(session: str | None, remove: int | None) -> None:
    """List what you have allowed for a session or its project."""
    if remove is not None:
        with_session(session, lambda chosen: chosen.remove_approval(remove))
        click.echo(f"Removed approval {remove}.", err=True)
        return
    if not (listed := with_session(session, api.Session.approvals)):
        click.echo("Neither this session nor its project has an approval.", err=True)
    for approval in listed:
        echo(f"{approval.id:>5}  {approval.scope:7}  {approval.description}")


@click.group()
def session() -> None:
    """Search, rename, fork, export, move or delete sessions."""


@session.command()
@click.option("--all", "everywhere", is_flag=True, help="In every folder, not only this one.")
@click.argument("words", nargs=-1, required=True)
def search(everywhere: bool, words: tuple[str, ...]) -> None:
    """Find sessions by WORDS in a title, prompt or reply."""
    matches = with_keel(lambda keel: keel.sessions.search(" ".join(words), everywhere=everywhere))
    for match in matches:
        where = f"  ({match.session.folder})" if everywhere else ""
        echo(f"{match.session.id}  {match.session.title}{where}\n    {match.excerpt}")
    if not matches:
        click.echo("No session has those words.", err=True)


@session.command()
@click.argument("id")
@click.argument("title", nargs=-1, required=True)
def rename(id: str, title: tuple[str, ...]) -> None:
    """Give a session a TITLE of your own."""
    with_keel(lambda keel: keel.sessions.rename(id, " ".join(title)))


@session.command()
@click.option("--before", type=int, metavar="POSITION", help="Leave out that message and the rest.")
@click.argument("id")
def fork(before: int | None, id: str) -> None:
    """Copy a session's conversation, and print the new id."""
    click.echo(with_keel(lambda keel: keel.sessions.fork(id, before)).id)


@session.command()
@click.argument("id")
def delete(id: str) -> None:
    """Delete a session permanently. The files that it changed stay as they are."""
    with_keel(lambda keel: keel.sessions.delete(id))
    click.echo(f"Deleted session {id}.", err=True)


@session.command()
@click.option("--json", "as_json", is_flag=True, help="The whole log, as JSON.")
@click.argument("id")
def export(as_json: bool, id: str) -> None:
    """Print a session as Markdown."""
    text = with_keel(lambda keel: keel.sessions.export(id, "json" if as_json else "markdown"))
    click.echo(text if as_json else api.escape_for_terminal(text), nl=False)


@session.command()
@click.argument("id")
@click.argument("folder", type=click.Path(path_type=Path))
def move(id: str, folder: Path) -> None:
    """Move a session to another FOLDER."""
    with_keel(lambda keel: keel.sessions.move(id, folder))


@session.command()
@click.argument("old", type=click.Path(path_type=Path))
def relink(old: Path) -> None:
    """Bring back the sessions of a folder renamed from OLD."""
    ids = with_keel(lambda keel: keel.sessions.relink(old, Path.cwd()))
    click.echo(f"Sessions relinked: {len(ids)}.", err=True)


async def _list_sessions(keel: "api.Keel") -> list[_Row]:
    rows = []
    for info in await keel.sessions.recent():
        totals = await keel.sessions.totals(info.id)
        rows.append(_Row(info.id, info.title, info.updated, totals.requests, totals.spent))
    if hint := await interrupted_turn_hint(keel):
        warn(hint)
    return rows


def _format_row(row: _Row) -> tuple[str, ...]:
    spent, cost = row.spent, f"${row.spent.cost:.4f}"
    if spent.unpriced:
        cost = f"at least {cost}" if spent.cost else "unknown"
    about = "about " if spent.estimated else ""
    return (
        row.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(row.updated)),
        api.truncate(api.escape_for_terminal(row.title), _TITLE_WIDTH),
        f"{row.requests:,}",
        f"{about}{spent.input:,}",
        f"{spent.cached / max(spent.input, 1):.0%}",
        f"{about}{spent.output:,}",
        cost,
    )
