"""Hovers and code lenses, and the keep and revert commands that are offered on a hunk."""

from collections.abc import Iterator
from contextlib import suppress

from lsprotocol import types

from keel.api import Hunk, KeelError, TranscriptPage, escape_for_message, split_keeping_ends
from keel.lsp.connection import Connection
from keel.lsp.uris import path_of


async def hover(conn: Connection, params: types.HoverParams) -> types.Hover | None:
    uri, line, text = params.text_document.uri, params.position.line, ""
    if isinstance(page := conn.pages.page(uri), TranscriptPage):
        with suppress(KeelError):  # The document itself says what is wrong.
            text = await conn.keel.inspector.describe_transcript_line(page.session, line)
    elif not page and (file := path_of(uri)):
        text = await conn.keel.inspector.describe_file(file, line)
    formats = conn.client.capability("text_document.hover.content_format")
    is_plain = formats and types.MarkupKind.Markdown not in formats
    kind = types.MarkupKind.PlainText if is_plain else types.MarkupKind.Markdown
    return types.Hover(contents=types.MarkupContent(kind=kind, value=text)) if text else None


async def lenses(conn: Connection, params: types.CodeLensParams) -> list[types.CodeLens]:
    uri, lenses = params.text_document.uri, []
    if conn.pages.page(uri) or not (path := path_of(uri)):
        return []
    document = conn.documents.get(uri)
    if document and (cost := await conn.keel.inspector.cost_summary(path, document.lines.text)):
        title = escape_for_message(f"Keel: {cost}")
        lenses.append(
            _lens(0, 0, types.Command(title, "keel.showContext", arguments=[{"uri": uri}]))
        )
    try:
        hunks = await conn.keel.changes.hunks(path)
    except KeelError:  # The next prompt reports what is wrong with the store.
        return lenses
    for index, hunk in enumerate(hunks):
        commands = list(hunk_commands(uri, hunk))
        if index == 0:
            commands += wider_commands(uri, hunk)
        # Neovim orders a line's lenses by column, and shuffles those that share one.
        lenses += [
            _lens(hunk.first_line, column, command) for column, command in enumerate(commands)
        ]
    return lenses


def hunk_commands(uri: str, hunk: Hunk) -> Iterator[types.Command]:
    arguments = [{"session": hunk.session, "uri": uri, "hunk": hunk.id}]
    size = f"+{len(split_keeping_ends(hunk.new))} -{len(split_keeping_ends(hunk.old))}"
    details = [hunk.note] if hunk.note else []
    if hunk.edited:
        details.append("edited since")
    elif hunk.old or hunk.new or not hunk.note:
        details.append(size)
    title = escape_for_message(f"Keep hunk ({', '.join(details)})").replace("\n", " ")
    yield types.Command(title, "keel.keep", arguments=arguments)
    if not hunk.edited:
        yield types.Command("Revert hunk", "keel.revert", arguments=arguments)


def wider_commands(uri: str, hunk: Hunk) -> Iterator[types.Command]:
    """Yield the commands for the hunk's whole file and whole turn."""
    turn = {"session": hunk.session, "turn": hunk.turn}
    for name, argument in (("file", {"uri": uri}), ("turn", turn)):
        yield types.Command(f"Keep {name}", "keel.keep", arguments=[argument])
        yield types.Command(f"Revert {name}", "keel.revert", arguments=[argument])


def _lens(line: int, column: int, command: types.Command) -> types.CodeLens:
    position = types.Position(line, column)
    return types.CodeLens(types.Range(position, position), command)
