"""Lists the code actions at a place. It calls no model."""

from collections.abc import Iterator
from textwrap import shorten

import msgspec
from lsprotocol import types
from lsprotocol.types import CodeActionKind
from lsprotocol.validators import UINTEGER_MAX_VALUE

from keel.agent.prompting.template_list import templates_near
from keel.conversation.errors import KeelError
from keel.lsp.client import inert
from keel.lsp.commands.actions import Action, Name, comment_in
from keel.lsp.commands.templates import Running
from keel.lsp.extension import INPUT_COMMAND
from keel.lsp.features.hunks import hunk_actions
from keel.lsp.features.question_actions import question_actions
from keel.lsp.features.session_actions import session_actions
from keel.lsp.focus import Diagnostic, file_at
from keel.lsp.pages.page import TranscriptPage
from keel.lsp.window import Window

_Offer = tuple[CodeActionKind | None, types.Command]

_KINDS: dict[Name, CodeActionKind | None] = {
    "fix": CodeActionKind.QuickFix,
    "edit": CodeActionKind.RefactorRewrite,
    "document": CodeActionKind.RefactorRewrite,
    "test": None,
    "explain": None,
    "ask": None,
}
_TITLES_WITH_INPUT: dict[Name, str] = {"edit": "Edit…", "ask": "Ask…"}
# The protocol has no way to ask for a line of text, so a plain client's user writes a comment.
_TITLES: dict[Name, str] = {
    "fix": "Find and fix bugs",
    "edit": "Do what the comment here says",
    "document": "Document",
    "test": "Write tests",
    "explain": "Explain",
    "ask": "Answer the comment here",
}
_TITLE_LENGTH = 60
_REWINDS = {
    "files and conversation": {},
    "files only": {"conversation": False},
    "conversation only": {"files": False},
}


async def offered(
    window: Window, params: types.CodeActionParams
) -> list[types.CodeAction | types.Command]:
    has_literals = window.client.has("text_document.code_action.code_action_literal_support")
    is_plain = not window.client.can_take_input
    if is_plain and _is_block_cursor(window, params):
        params.range = types.Range(params.range.start, params.range.start)
    offers: list[_Offer] = [(None, each) for each in question_actions(window)]
    offers += [*_comment_offers(window, params), *await _transcript_offers(window, params)]
    offers += [
        (None, c) for c in await hunk_actions(window, params.text_document.uri, params.range)
    ]
    offers += [*_trust_offers(window, params), *_model_offers(window, params)]
    offers += _template_offers(window, params)
    # They apply everywhere, so they would keep an editor's light bulb on for good.
    if is_plain and params.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
        offers += [(None, each) for each in await session_actions(window)]
    return [
        types.CodeAction(title=run.title, kind=kind, command=run) if has_literals else run
        for kind, run in offers
        if _is_wanted(kind, params.context)
    ]


def _is_block_cursor(window: Window, params: types.CodeActionParams) -> bool:
    """In Helix the cursor is a selection of one character."""
    if not (document := window.documents.named(params.text_document.uri)):
        return False
    start, end = document.lines.span(params.range)
    return end - start == 1 or document.lines.text[start:end] == "\r\n"


def _comment_offers(window: Window, params: types.CodeActionParams) -> Iterator[_Offer]:
    action = Action(action="comment", uri=params.text_document.uri, range=params.range)
    if file_at(window, action.uri) and (comment := comment_in(window, action)):
        action.text = comment.words
        words = shorten(inert(comment.words), _TITLE_LENGTH, placeholder="…")
        title, arguments = f"Keel: Do “{words}”", [msgspec.to_builtins(action)]
        yield CodeActionKind.QuickFix, types.Command(title, "keel.action", arguments=arguments)


async def _transcript_offers(window: Window, params: types.CodeActionParams) -> list[_Offer]:
    page = window.pages.page(params.text_document.uri)
    if not isinstance(page, TranscriptPage):
        return []
    try:
        session = await window.service.session(page.session)
    except KeelError:
        return []  # The document itself says what is wrong.
    transcript = await window.pages.contents.transcript(session.id)
    if (position := transcript.message_at(params.range.start.line)) is None:
        return []
    is_pinned = position in session.view.pins
    title = f"Keel: {'Unpin' if is_pinned else 'Pin'} this message"
    argument = {"session": session.id, "position": position, "pinned": not is_pinned}
    offers: list[_Offer] = [(None, types.Command(title, "keel.pin", arguments=[argument]))]
    if position == transcript.turn_at(params.range.start.line):
        for name, what in _REWINDS.items():
            title = f"Keel: Rewind to before this prompt: {name}"
            argument = {"session": session.id, "to": position, **what}
            offers.append((None, types.Command(title, "keel.undo", arguments=[argument])))
    return offers


def _trust_offers(window: Window, params: types.CodeActionParams) -> Iterator[_Offer]:
    uri, first, last = params.text_document.uri, params.range.start.line, params.range.end.line
    if any(each.claim and first <= each.line <= last for each in window.diagnostics.published(uri)):
        run = types.Command("Keel: Review and trust…", "keel.trust", arguments=[{"uri": uri}])
        yield CodeActionKind.QuickFix, run


def _model_offers(window: Window, params: types.CodeActionParams) -> Iterator[_Offer]:
    uri, where, found = params.text_document.uri, params.range, params.context.diagnostics
    if (
        window.pages.page(uri)
        or not file_at(window, uri)
        or (where.start == where.end and not found)
    ):
        return
    is_selected = where.start != where.end
    if not is_selected:
        where = _whole_lines([diagnostic.range for diagnostic in found])
    problems = [Diagnostic(each.range, each.message, each.source) for each in found]
    for name, kind in _KINDS.items():
        if name not in ("document", "test"):
            action = Action(action=name, uri=uri, range=where, diagnostics=problems)
            yield kind, _command_for(window, action)
        elif is_selected:
            yield kind, _command_for(window, Action(action=name, uri=uri, range=where))


def _template_offers(window: Window, params: types.CodeActionParams) -> Iterator[_Offer]:
    """The built-in commands are about the whole project, so a selection does not offer them."""
    uri, where = params.text_document.uri, params.range
    if where.start == where.end or not (path := file_at(window, uri)):
        return
    for each in templates_near(window.service, path):
        if not each.is_built_in:
            argument = msgspec.to_builtins(Running(name=each.name, uri=uri, range=where))
            yield (
                None,
                types.Command(f"Keel: /{each.name}", "keel.runCommand", arguments=[argument]),
            )


def _command_for(window: Window, action: Action) -> types.Command:
    name, title, command = action.action, _TITLES[action.action], "keel.action"
    if window.client.can_take_input and name in _TITLES_WITH_INPUT:
        title, command = _TITLES_WITH_INPUT[name], INPUT_COMMAND
    elif name == "fix" and (count := len(action.diagnostics)):
        title = "Fix this problem" if count == 1 else f"Fix these {count} problems"
    title, arguments = f"Keel: {title}", [msgspec.to_builtins(action)]
    return types.Command(title=title, command=command, arguments=arguments)


def _is_wanted(kind: CodeActionKind | None, context: types.CodeActionContext) -> bool:
    if not context.only or CodeActionKind.Empty in context.only:  # The root of all kinds.
        return True
    return kind is not None and any(
        f"{kind.value}.".startswith(wanted + ".") for wanted in context.only
    )


def _whole_lines(ranges: list[types.Range]) -> types.Range:
    first, last = min(each.start.line for each in ranges), max(each.end.line for each in ranges)
    return types.Range(
        types.Position(first, 0), types.Position(min(last + 1, UINTEGER_MAX_VALUE), 0)
    )
