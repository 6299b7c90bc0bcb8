"""Code lenses: on pending hunks, and above a rule file or a skill its cost and state."""

from pathlib import Path

from lsprotocol import types

from keel.context.items import Item
from keel.conversation.errors import KeelError
from keel.conversation.text import estimate_tokens
from keel.lsp.client import inert
from keel.lsp.features.diagnostics import holds_instructions
from keel.lsp.features.hunks import hunk_lenses
from keel.lsp.uris import path_of
from keel.lsp.window import Window


async def lenses(window: Window, params: types.CodeLensParams) -> list[types.CodeLens]:
    uri = params.text_document.uri
    return await _cost_lenses(window, uri) + await hunk_lenses(window, uri)


async def _cost_lenses(window: Window, uri: str) -> list[types.CodeLens]:
    path, document = path_of(uri), window.documents.named(uri)
    if not (path and document and holds_instructions(path)):
        return []
    item = await _item_for(window, path)
    tokens = item.tokens if item and item.tokens else estimate_tokens(document.lines.text)
    title = f"Keel: about {tokens:,} tokens"
    if item:  # For a file that is left out, a diagnostic gives the reason.
        title += f", {item.state if item.state in ('shadowed', 'skipped') else item.status}"
    command = types.Command(inert(title), "keel.showContext", arguments=[{"uri": uri}])
    start = types.Position(0, 0)
    return [types.CodeLens(types.Range(start, start), command)]


async def _item_for(window: Window, file: Path) -> Item | None:
    try:
        items = await window.service.items(window.shown_session, file)
    except KeelError:
        return None  # The count still holds, and the document that it opens says what is wrong.
    real = file.resolve()
    return next((i for i in items if i.path and Path(i.path).resolve() == real), None)
