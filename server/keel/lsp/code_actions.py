"""Lists the code actions at a place in a document. Listing them calls no model."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from lsprotocol import types
from lsprotocol.types import CodeActionKind, CodeActionParams
from lsprotocol.validators import UINTEGER_MAX_VALUE

from keel.api import ActionName, Keel, KeelError, TranscriptPage, escape_for_message, truncate
from keel.lsp.annotations import hunk_commands, wider_commands
from keel.lsp.client import Client
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.extension import INPUT_COMMAND
from keel.lsp.messages import ActionParams, PromptDiagnostic, RunCommandParams
from keel.lsp.places import Places
from keel.lsp.questions import Questions, summarize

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


@dataclass
class CodeActions:
    keel: Keel
    client: Client
    places: Places
    questions: Questions
    diagnostics: Diagnostics

    async def offer(self, params: CodeActionParams) -> list[types.CodeAction | types.Command]:
        is_plain = not self.client.can_take_input
        if is_plain and self._is_block_cursor(params):
            params.range = types.Range(params.range.start, params.range.start)
        offers = [*self._for_questions(), *self._for_comment(params)]
        with suppress(KeelError):  # The transcript itself says what is wrong with its session.
            offers += [offer async for offer in self._for_transcript(params)]
        offers += [offer async for offer in self._for_hunks(params)]
        offers += [*self._for_trust(params), *self._for_code(params)]
        # These apply everywhere, so they would keep an editor's light bulb on for good.
        if is_plain and params.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
            with suppress(KeelError):  # There is no session yet, or a restored one is gone.
                async for offer in self._for_session():
                    offers.append(offer)
        has_literals = self.client.has("text_document.code_action.code_action_literal_support")
        return [
            _convert(offer, has_literals) for offer in offers if _is_wanted(offer, params.context)
        ]

    def _is_block_cursor(self, params: CodeActionParams) -> bool:
        """In Helix the cursor is a selection of one character."""
        if not (document := self.places.documents.get(params.text_document.uri)):
            return False
        start, end = document.lines.span(params.range)
        return end - start == 1 or document.lines.text[start:end] == "\r\n"

    def _for_questions(self) -> Iterator[_Offer]:
        """Reading comes first, so that choosing the top entry out of habit approves nothing."""
        for number, (request, _) in self.questions.posted.items():
            yield _Offer(
                f"Read question {number} in full", "keel.showQuestion", {"question": number}
            )
            for index, option in enumerate(request.escaped().options, 1):
                title = f"{escape_for_message(option.label)} ({number}: {summarize(request)})"
                yield _Offer(title, "keel.answer", {"question": number, "choice": index})

    def _for_comment(self, params: CodeActionParams) -> Iterator[_Offer]:
        action = ActionParams(action="comment", uri=params.text_document.uri, range=params.range)
        if found := self.places.comment(action):
            action.text = found[0].words
            words = truncate(escape_for_message(action.text), _TITLE_WIDTH)
            yield _Offer(f"Do “{words}”", "keel.action", action, CodeActionKind.QuickFix)

    async def _for_transcript(self, params: CodeActionParams) -> AsyncIterator[_Offer]:
        page, line = self.places.pages.page(params.text_document.uri), params.range.start.line
        if not isinstance(page, TranscriptPage):
            return
        session = await self.keel.sessions.get(page.session)
        transcript = await session.transcript()
        if (position := transcript.message_at(line)) is None:
            return
        is_pinned = await session.is_pinned(position)
        pin = {"session": session.id, "position": position, "pinned": not is_pinned}
        yield _Offer(f"{'Unpin' if is_pinned else 'Pin'} this message", "keel.pin", pin)
        for name, scope in _REWINDS.items() if position == transcript.turn_at(line) else ():
            undo = {"session": session.id, "to": position, **scope}
            yield _Offer(f"Rewind to before this prompt: {name}", "keel.undo", undo)

    async def _for_hunks(self, params: CodeActionParams) -> AsyncIterator[_Offer]:
        uri, first, last = params.text_document.uri, params.range.start.line, params.range.end.line
        if last > first and params.range.end.character == 0:
            last -= 1
        hunks = await self.keel.changes.hunks(path) if (path := self.places.file(uri)) else []
        here = [hunk for hunk in hunks if hunk.first_line <= last and first <= hunk.last_line]
        for hunk in here:
            where = f" at line {hunk.first_line + 1}" if len(here) > 1 else ""
            for command in hunk_commands(uri, hunk):
                yield _Offer(command.title + where, command.command, *command.arguments or ())
        for command in wider_commands(uri, here[0]) if here else ():
            yield _Offer(command.title, command.command, *command.arguments or ())

    def _for_trust(self, params: CodeActionParams) -> Iterator[_Offer]:
        uri, first, last = params.text_document.uri, params.range.start.line, params.range.end.line
        if any(one.claim and first <= one.line <= last for one in self.diagnostics.findings(uri)):
            yield _Offer("Review and trust…", "keel.trust", {"uri": uri}, CodeActionKind.QuickFix)

    def _for_code(self, params: CodeActionParams) -> Iterator[_Offer]:
        uri, where, found = params.text_document.uri, params.range, params.context.diagnostics
        is_selected = where.start != where.end
        if not (path := self.places.file(uri)) or not (is_selected or found):
            return
        if not is_selected:
            first, last = (
                min(one.range.start.line for one in found),
                max(one.range.end.line for one in found),
            )
            end = types.Position(min(last + 1, UINTEGER_MAX_VALUE), 0)
            where = types.Range(types.Position(first, 0), end)
        problems = [PromptDiagnostic(one.range, one.message, one.source) for one in found]
        for name, (title, kind) in _MODEL_ACTIONS.items():
            action, command = ActionParams(action=name, uri=uri, range=where), "keel.action"
            if name not in ("document", "test"):
                action.diagnostics = problems
            elif not is_selected:
                continue
            if self.client.can_take_input and name in _TITLES_WITH_INPUT:
                title, command = _TITLES_WITH_INPUT[name], INPUT_COMMAND
            elif name == "fix" and problems:
                title = (
                    f"Fix these {len(problems)} problems" if problems[1:] else "Fix this problem"
                )
            yield _Offer(title, command, action, kind)
        for slash in self.keel.project(path).slash_commands() if is_selected else ():
            if not slash.is_built_in:  # The built-in ones are about the whole project.
                run = RunCommandParams(name=slash.name, uri=uri, range=where)
                yield _Offer(f"/{slash.name}", "keel.runCommand", run)

    async def _for_session(self) -> AsyncIterator[_Offer]:
        """These stand in for a plugin's buttons."""
        running = [
            await (await self.keel.sessions.get(id)).info()
            for id in list(self.keel.activity.running)
        ]
        running = [info for info in running if not info.is_subagent]
        for info in running:
            title = (
                f"Stop “{escape_for_message(truncate(info.title, _TITLE_WIDTH))}”"
                if running[1:]
                else "Stop"
            )
            yield _Offer(title, "keel.cancel", {"session": info.id})
        session = await self.keel.sessions.first_of(self.keel.sessions.last_active_id)
        params = {"session": session.id}
        if await session.can_retry():
            yield _Offer("Retry the failed turn", "keel.retry", params)
        yield _Offer("Show the transcript", "keel.showTranscript", params)
        if await session.edited_paths():
            yield _Offer("Show the changed files", "keel.showChanges", params)
        if await session.prompts() and not session.is_running:
            yield _Offer("Undo the last turn", "keel.undo", params)


def _convert(offer: _Offer, has_literals: bool) -> types.CodeAction | types.Command:
    title = f"Keel: {offer.title}"
    command = types.Command(title, offer.command, arguments=[msgspec.to_builtins(offer.params)])
    return (
        types.CodeAction(title=title, kind=offer.kind, command=command) if has_literals else command
    )


def _is_wanted(offer: _Offer, context: types.CodeActionContext) -> bool:
    if not context.only or CodeActionKind.Empty in context.only:  # That is the root of all kinds.
        return True
    kind = f"{offer.kind.value}." if offer.kind else ""
    return any(kind.startswith(wanted + ".") for wanted in context.only)
