"""Shows which instructions apply to a file, and whether the model has them."""

from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from keel.context.items import Item
from keel.context.rules.places import is_rule_file
from keel.conversation.errors import KeelError
from keel.conversation.markdown import code_block, plain
from keel.lsp.features.diagnostics import holds_instructions
from keel.lsp.pages.page import TranscriptPage
from keel.lsp.uris import path_of
from keel.lsp.window import Window


async def hover(window: Window, params: types.HoverParams) -> types.Hover | None:
    uri, line = params.text_document.uri, params.position.line
    text = None
    if page := window.pages.page(uri):
        if isinstance(page, TranscriptPage):
            with suppress(KeelError):  # The document itself says what is wrong.
                text = await _on_mark(window, page.session, line)
    elif file := path_of(uri):
        text = await _in_file(window, file, line)
    if not text:
        return None
    formats = window.client.capability("text_document.hover.content_format")
    plain_only = formats and types.MarkupKind.Markdown not in formats
    kind = types.MarkupKind.PlainText if plain_only else types.MarkupKind.Markdown
    return types.Hover(contents=types.MarkupContent(kind=kind, value=text))


async def _on_mark(window: Window, session: str, line: int) -> str | None:
    if (await window.service.session(session)).project.settings.hover == "off":
        return None
    transcript = await window.pages.contents.transcript(session)
    sections = next((block.sections for at, block in transcript.placed() if at == line), ())
    return "\n\n".join(f"**{plain(each.label)}**\n\n{code_block(each.text)}" for each in sections)


async def _in_file(window: Window, file: Path, line: int) -> str | None:
    if (mode := window.service.project(file).settings.hover) == "off":
        return None
    session = window.shown_session
    try:
        if session:
            await window.service.session(session)
    except KeelError:
        session = None  # The rules still apply, and a prompt will say what is wrong.
    findings = await window.service.findings(file) if holds_instructions(file) else []
    blocks = [f"**Keel leaves this file out.** {plain(f.message)}" for f in findings if f.state]
    if items := await window.service.instructions(session, file):
        if line == 0 or is_rule_file(file):
            blocks.append(_in_full(items, session))
        elif mode == "everywhere" or any(item.has_it and item.reach for item in items):
            links = (f"{_link(item)} ({plain(item.status)})" for item in items)
            blocks.append(f"Keel: {', '.join(links)}")
    return "\n\n".join(blocks)


def _in_full(items: list[Item], session: str | None) -> str:
    whose = f"session {session}" if session else "no session yet"
    blocks = [f"**Keel's instructions for this file** ({whose})"]
    for item in items:
        blocks.append(f"{_link(item)}: {plain(item.status)}, about {item.tokens:,} tokens")
        blocks += [code_block(item.text)] if item.text else []
    return "\n\n".join(blocks)


def _link(item: Item) -> str:
    return f"[{plain(item.label)}]({Path(item.path).as_uri()})" if item.path else plain(item.label)
