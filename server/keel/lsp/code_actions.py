"""Lists the code actions at a place in a document. Listing them calls no model."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from lsprotocol import types
from lsprotocol.types import CodeActionKind, CodeActionParams
from lsprotocol.validators import UINTEGER_MAX_VALUE

from keel.api import ActionName, KeelError, TranscriptPage, escape_for_message, truncate
from keel.lsp.annotations import hunk_commands, wider_commands
from keel.lsp.connection import Connection
from keel.lsp.extension import INPUT_COMMAND
from keel.lsp.messages import ActionParams, PromptDiagnostic, RunCommandParams
from keel.lsp.questions import summarize

# The protocol has no way to ask for a line of text, so a plain client's user writes a comment.
_MODEL_ACTIONS: dict[ActionName, tuple[str, CodeActionKind | None]] = {
    "fix": ("Find and fix bugs", CodeActionKind.QuickFix),
    "edit": ("Do what the comment here says", CodeActionKind.RefactorRewrite),
    "document": ("Document", CodeActionKind.RefactorRewrite),
    "test": ("Write tests", None),
    "explain": ("Explain", None),
    "ask": ("Answer the comment here", None),
}
_TITLES_WITH_INPUT = {"edit": "Edit…", "ask": "Ask…"}
_TITLE_WIDTH = 60
_REWINDS = {
    "files and conversation": {},
    "files only": {"conversation": False},
    "conversation only": {"files": False},
}


class _Offer(NamedTuple):
    title: str
    command: str
    params: object
    kind: CodeActionKind | None = None


async def list_actions(
    conn: Connection, params: CodeActionParams
) -> list[types.CodeAction | types.Command]:
    is_plain = not conn.client.can_take_input
    if is_plain and _is_block_cursor(conn, params):
        params.range = types.Range(params.range.start, params.range.start)
    offers = [*_for_questions(conn), *_for_comment(conn, params)]
    with suppress(KeelError):  # The transcript itself says what is wrong with its session.
        offers += [offer async for offer in _for_transcript(conn, params)]
    with suppress(KeelError):  # The next prompt reports what is wrong with the store.
        offers += [offer async for offer in _for_hunks(conn, params)]
    offers += [*_for_trust(conn, params), *_for_code(conn, params)]
    # These apply everywhere, so they would keep an editor's light bulb on for good.
    if is_plain and params.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
        with suppress(KeelError):  # There is no session yet, or a restored one is gone.
            async for offer in _for_session(conn):
                offers.append(offer)
    has_literals = conn.client.has("text_document.code_action.code_action_literal_support")
    return [_convert(offer, has_literals) for offer in offers if _is_wanted(offer, params.context)]


def _is_block_cursor(conn: Connection, params: CodeActionParams) -> bool:
    """Return True if the range is one character, which is how Helix reports its cursor."""
    if not (document := conn.documents.get(params.text_document.uri)):
        return False
    start, end = document.lines.span(params.range)
    return end - start == 1 or document.lines.text[start:end] == "\r\n"


def _for_questions(conn: Connection) -> Iterator[_Offer]:
    """Offer reading first, so that choosing the top entry out of habit approves nothing."""
    for number, (request, _) in conn.questions.posted.items():
        yield _Offer(f"Read question {number} in full", "keel.showQuestion", {"question": number})
        for index, option in enumerate(request.escaped().options, 1):
            title = f"{escape_for_message(option.label)} ({number}: {summarize(request)})"
            yield _Offer(title, "keel.answer", {"question": number, "choice": index})


def _for_comment(conn: Connection, params: CodeActionParams) -> Iterator[_Offer]:
    action = ActionParams(action="comment", uri=params.text_document.uri, range=params.range)
    if located := conn.places.comment(action):
        comment, _ = located
        action.text = comment.words
        words = truncate(escape_for_message(action.text), _TITLE_WIDTH)
        yield _Offer(f"Do “{words}”", "keel.action", action, CodeActionKind.QuickFix)


async def _for_transcript(conn: Connection, params: CodeActionParams) -> AsyncIterator[_Offer]:
    page, line = conn.pages.page(params.text_document.uri), params.range.start.line
    if not isinstance(page, TranscriptPage):
        return
    session = await conn.keel.sessions.get(page.session)
    transcript = await session.transcript()
    if (position := transcript.message_at(line)) is None:
        return
    is_pinned = await session.is_pinned(position)
    pin = {"session": session.id, "position": position, "pinned": not is_pinned}
    yield _Offer(f"{'Unpin' if is_pinned else 'Pin'} this message", "keel.pin", pin)
    if position != transcript.turn_at(line):
        return
    for name, scope in _REWINDS.items():
        undo = {"session": session.id, "to": position, **scope}
        yield _Offer(f"Rewind to before this prompt: {name}", "keel.undo", undo)


async def _for_hunks(conn: Connection, params: CodeActionParams) -> AsyncIterator[_Offer]:
    uri, first, last = params.text_document.uri, params.range.start.line, params.range.end.line
    if last > first and params.range.end.character == 0:
        last -= 1
    if not (path := conn.places.file(uri)):
        return
    hunks = await conn.keel.changes.hunks(path)
    selected = [hunk for hunk in hunks if hunk.first_line <= last and first <= hunk.last_line]
    for hunk in selected:
        where = f" at line {hunk.first_line + 1}" if len(selected) > 1 else ""
        for command in hunk_commands(uri, hunk):
            yield _Offer(command.title + where, command.command, *command.arguments or ())
    if selected:
        for command in wider_commands(uri, selected[0]):
            yield _Offer(command.title, command.command, *command.arguments or ())


def _for_trust(conn: Connection, params: CodeActionParams) -> Iterator[_Offer]:
    uri, first, last = params.text_document.uri, params.range.start.line, params.range.end.line
    findings = conn.diagnostics.findings(uri)
    if any(finding.claim and first <= finding.line <= last for finding in findings):
        yield _Offer("Review and trust…", "keel.trust", {"uri": uri}, CodeActionKind.QuickFix)


def _for_code(conn: Connection, params: CodeActionParams) -> Iterator[_Offer]:
    uri, where = params.text_document.uri, params.range
    problems = [
        PromptDiagnostic(diagnostic.range, diagnostic.message, diagnostic.source)
        for diagnostic in params.context.diagnostics
    ]
    is_selected = where.start != where.end
    if not (path := conn.places.file(uri)) or not (is_selected or problems):
        return
    if not is_selected:
        first = min(problem.range.start.line for problem in problems)
        last = max(problem.range.end.line for problem in problems)
        end = types.Position(min(last + 1, UINTEGER_MAX_VALUE), 0)
        where = types.Range(types.Position(first, 0), end)
    for name, (title, kind) in _MODEL_ACTIONS.items():
        action, command = ActionParams(action=name, uri=uri, range=where), "keel.action"
        if name not in ("document", "test"):
            action.diagnostics = problems
        elif not is_selected:
            continue
        if conn.client.can_take_input and name in _TITLES_WITH_INPUT:
            title, command = _TITLES_WITH_INPUT[name], INPUT_COMMAND
        elif name == "fix" and len(problems) == 1:
            title = "Fix this problem"
        elif name == "fix" and problems:
            title = f"Fix these {len(problems)} problems"
        yield _Offer(title, command, action, kind)
    if not is_selected:
        return
    for slash in conn.keel.project(path).slash_commands():
        if not slash.is_built_in:  # The built-in ones are about the whole project.
            run = RunCommandParams(name=slash.name, uri=uri, range=where)
            yield _Offer(f"/{slash.name}", "keel.runCommand", run)


async def _for_session(conn: Connection) -> AsyncIterator[_Offer]:
    """Offer what a plugin would have buttons for."""
    running = [
        await (await conn.keel.sessions.get(id)).info() for id in list(conn.keel.activity.running)
    ]
    running = [info for info in running if not info.is_subagent]
    for info in running:
        name = escape_for_message(truncate(info.title, _TITLE_WIDTH))
        title = f"Stop “{name}”" if len(running) > 1 else "Stop"
        yield _Offer(title, "keel.cancel", {"session": info.id})
    last_prompted = None
    with suppress(KeelError):  # There is nothing to undo.
        last_prompted = await conn.keel.undo_order.session_to_undo()
    sessions = conn.keel.sessions
    session = await sessions.first_of(
        sessions.last_active_id, last_prompted.id if last_prompted else None
    )
    params = {"session": session.id}
    if await session.can_retry():
        yield _Offer("Retry the failed turn", "keel.retry", params)
    yield _Offer("Show the transcript", "keel.showTranscript", params)
    if await session.has_changed_files():
        yield _Offer("Show the changed files", "keel.showChanges", params)
    if last_prompted and not last_prompted.is_running:
        yield _Offer("Undo the last turn", "keel.undo", {"session": last_prompted.id})


def _convert(offer: _Offer, has_literals: bool) -> types.CodeAction | types.Command:
    title = f"Keel: {offer.title}"
    command = types.Command(title, offer.command, arguments=[msgspec.to_builtins(offer.params)])
    if has_literals:
        return types.CodeAction(title=title, kind=offer.kind, command=command)
    return command


def _is_wanted(offer: _Offer, context: types.CodeActionContext) -> bool:
    if not context.only or CodeActionKind.Empty in context.only:  # That is the root of all kinds.
        return True
    kind = f"{offer.kind.value}." if offer.kind else ""
    return any(kind.startswith(wanted + ".") for wanted in context.only)
