"""The pending hunks in a file, of all the window's sessions, and what is offered on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from keel.agent.changes.review import Hunk
from keel.lsp.focus import file_at
from keel.lsp.window import Window
from keel.workspace.diffs import lines_of


@dataclass(frozen=True, slots=True)
class Pending:
    session: str
    hunk: Hunk
    first: int
    last: int
    """Lines from 0. A deletion stands on the line after it, or else on the file's last."""


async def pending_in(window: Window, path: Path, session: str | None = None) -> list[Pending]:
    """From the top of the file down."""
    found = []
    for id in [session] if session else await window.sessions_that_changed(path):
        for hunk in await (await window.service.review(id)).hunks(path):
            first = hunk.line if hunk.new else min(hunk.line, _last_line(window, path, hunk.line))
            found.append(Pending(id, hunk, first, first + max(len(lines_of(hunk.new)) - 1, 0)))
    return sorted(found, key=lambda each: each.first)


async def hunk_lenses(window: Window, uri: str) -> list[types.CodeLens]:
    lenses = []
    for index, each in enumerate(await _pending_at(window, uri)):
        commands = [*_for_hunk(uri, each), *(() if index else _for_more(uri, each))]
        # Neovim orders a line's lenses by column, and shuffles those that share one.
        for column, command in enumerate(commands):
            start = types.Position(each.first, column)
            lenses.append(types.CodeLens(types.Range(start, start), command))
    return lenses


async def hunk_actions(window: Window, uri: str, where: types.Range) -> list[types.Command]:
    first, last = where.start.line, where.end.line
    last -= last > first and where.end.character == 0
    here = [p for p in await _pending_at(window, uri) if p.first <= last and first <= p.last]
    commands = []
    for pending in here:
        for command in _for_hunk(uri, pending):
            command.title += f" at line {pending.first + 1}" * (len(here) > 1)
            commands.append(command)
    commands += _for_more(uri, here[0]) if here else ()
    for command in commands:
        command.title = f"Keel: {command.title}"
    return commands


async def _pending_at(window: Window, uri: str) -> list[Pending]:
    path = file_at(window, uri)
    return await pending_in(window, path) if path else []


def _last_line(window: Window, path: Path, default: int) -> int:
    document = window.documents.named(window.documents.uri_of(path.resolve()))
    return document.lines.text.removesuffix("\n").count("\n") if document else default


def _for_hunk(uri: str, pending: Pending) -> Iterator[types.Command]:
    hunk = pending.hunk
    arguments = [{"session": pending.session, "uri": uri, "hunk": hunk.id}]
    size = f"+{len(lines_of(hunk.new))} -{len(lines_of(hunk.old))}"
    about = "edited since" if hunk.edited else size
    yield types.Command(f"Keep hunk ({about})", "keel.keep", arguments=arguments)
    if not hunk.edited:
        yield types.Command("Revert hunk", "keel.revert", arguments=arguments)


def _for_more(uri: str, pending: Pending) -> Iterator[types.Command]:
    turn = {"session": pending.session, "turn": pending.hunk.turn}
    for name, argument in (("file", {"uri": uri}), ("turn", turn)):
        yield types.Command(f"Keep {name}", "keel.keep", arguments=[argument])
        yield types.Command(f"Revert {name}", "keel.revert", arguments=[argument])
