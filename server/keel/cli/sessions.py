"""`keel sessions`: what this folder's sessions have used and cost."""

import time

import click
import msgspec
from msgspec import Struct

from keel.agent.service import Service
from keel.agent.views.ledger_table import ledger_table
from keel.cli.opening import hint_at_cut_short_turn, with_service, with_session
from keel.cli.screen import Screen, inert
from keel.conversation.markdown import table
from keel.conversation.usage import Spent

_HEAD = ("Session", "Last used", "Title", "Requests", "Tokens in", "Cached", "Tokens out", "Cost")
_TITLE_LENGTH = 40


class _Listed(Struct, frozen=True):
    id: str
    title: str
    updated: float
    requests: int
    spent: Spent


def show_sessions(as_json: bool) -> None:
    found = with_service(_listed)
    if as_json:
        _echo_json(found)
    elif found:
        click.echo(table(_HEAD, [_row(each) for each in found], words=3))
    else:
        click.echo("This folder has no sessions yet.", err=True)


def show_ledger(session: str, as_json: bool) -> None:
    ledger = with_session(session, Service.session).ledger
    if as_json:
        _echo_json({"id": session, "ledger": ledger.lines, "spent": ledger.spent})
    else:
        click.echo(inert(ledger_table(ledger.lines)))


async def _listed(service: Service) -> list[_Listed]:
    found = []
    for info in await service.sessions():
        totals = await service.library.totals(info.id)
        found.append(_Listed(info.id, info.title, info.updated, totals.requests, totals.spent))
    await hint_at_cut_short_turn(service, Screen())
    return found


def _row(listed: _Listed) -> tuple[str, ...]:
    spent, title = listed.spent, inert(listed.title)
    cost = f"${spent.cost:.4f}"
    if spent.unpriced:
        cost = f"at least {cost}" if spent.cost else "unknown"
    about = "about " * spent.estimated
    return (
        listed.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(listed.updated)),
        title if len(title) <= _TITLE_LENGTH else f"{title[: _TITLE_LENGTH - 1]}…",
        f"{listed.requests:,}",
        f"{about}{spent.input:,}",
        f"{spent.cached / max(spent.input, 1):.0%}",
        f"{about}{spent.output:,}",
        cost,
    )


def _echo_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))
