"""The commands of `workspace/executeCommand`. Each takes one object, which may be left out."""

from typing import Any

import msgspec
from lsprotocol import types
from msgspec import Struct, field
from pygls.exceptions import JsonRpcException

from keel.agent.prompting.submission import Image, Submission
from keel.conversation.entries import Compaction, CompactionFailed
from keel.conversation.errors import KeelError
from keel.conversation.request import Effort
from keel.lsp.commands import (
    approvals,
    chat,
    choices,
    jobs,
    memory,
    questions,
    review,
    sessions,
    templates,
)
from keel.lsp.commands.actions import ACTION_COMMAND, Action, run_action
from keel.lsp.commands.command import Commands
from keel.lsp.features.code_actions import PIN_COMMAND, TRUST_COMMAND, UNDO_COMMAND
from keel.lsp.features.hunks import KEEP_COMMAND, REVERT_COMMAND
from keel.lsp.focus import Place, file_at, focus_of
from keel.lsp.outcomes import show_turn
from keel.lsp.pages.page import ContextPage, OutputPage, TranscriptPage, page_at
from keel.lsp.window import Window
from keel.store.store import Delivery

CONTEXT_COMMAND = "keel.showContext"
# People type these by hand, so their fields may also be given bare, in this order.
_TYPED = {
    "keel.prompt": ("text",),
    questions.ANSWER_COMMAND: ("question", "choice", "note"),
    questions.SHOW_COMMAND: ("question",),
}


class Prompting(Place):
    text: str
    session: str | None = None
    agent: str | None = None
    model: str | None = None
    effort: Effort | None = None
    delivery: Delivery = "steer"
    git_diff: bool = field(default=False, name="gitDiff")
    images: tuple[Image, ...] = ()
    wait: bool = False


class Subject(Struct, forbid_unknown_fields=True):
    session: str | None = None
    uri: str | None = None
    """The file that the user is in."""


class Inspecting(Subject):
    step: int | None = None
    request: bool = False


class Output(Struct, forbid_unknown_fields=True):
    session: str | None = None
    name: str | None = None


class Compacting(Struct, forbid_unknown_fields=True):
    session: str | None = None
    focus: str = ""
    wait: bool = False


class Pinning(Struct, forbid_unknown_fields=True):
    session: str | None = None
    position: int | None = None
    line: int | None = None
    """Of the transcript, from 0: another way to name the message."""
    pinned: bool = True


async def execute(window: Window, params: types.ExecuteCommandParams) -> Any:
    """A failure is shown as well as returned, because some editors only log an error reply."""
    try:
        if params.command not in COMMANDS:
            raise KeelError(f"There is no command {params.command}. Try: {', '.join(COMMANDS)}.")
        kind, run = COMMANDS[params.command]
        return await run(window, _argument(params, kind))
    except KeelError as error:
        window.client.tell(str(error), types.MessageType.Error)
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value) from None
    finally:
        window.changed()


async def prompt(window: Window, given: Prompting) -> dict[str, str]:
    focus = focus_of(window, given)
    session = given.session or await window.session_for_prompt(focus.path if focus else None)
    submission = Submission(
        given.text,
        given.agent,
        given.model,
        given.delivery,
        focus,
        effort=given.effort,
        images=given.images,
        git_diff=given.git_diff,
    )
    joins_a_turn = window.service.is_running(session)
    session = await window.submit(session, submission)
    window.chosen = window.chosen.after(submission)
    window.make_current(session)
    if not (window.pages.are_virtual or window.client.has_chat or given.wait or joins_a_turn):
        await show_turn(window, session)
    ended = await window.service.wait(session) if given.wait else None
    outcome = {"outcome": ended.outcome, "message": ended.message} if ended else {}
    return await _about(window, session) | outcome


async def cancel(window: Window, given: Subject) -> None:
    """With no session named and the current one idle, it is the code actions that are meant."""
    running = list(window.activity.running)
    named = given.session or (window.current if window.current in running else None)
    for session in [named] if named else running:
        await window.service.cancel(session)


async def compact(window: Window, given: Compacting) -> dict[str, str]:
    session = await _used(window, given.session or window.current)
    await window.service.compact(session, given.focus)
    outcome = await _compaction_outcome(window, session) if given.wait else {}
    return await _about(window, session) | outcome


async def pin(window: Window, given: Pinning) -> None:
    session, position = await _used(window, given.session or window.current), given.position
    if given.line is not None:
        if position is not None:
            raise KeelError("Give `position` or `line`, not both.")
        position = (await window.pages.contents.transcript(session)).message_at(given.line)
        if position is None:
            raise KeelError("This line is not part of a prompt, a reply or a tool's result.")
    await window.service.pin(session, position, given.pinned)


async def new_session(window: Window, given: Subject) -> dict[str, str]:
    session = await window.service.new_session(file_at(window, given.uri))
    window.make_current(session)
    return await _about(window, session)


async def show_context(window: Window, given: Inspecting) -> dict[str, str]:
    session = await _known(window, given.session or window.shown_session)
    if given.step is not None:  # A step that was never taken is refused, and opens nothing.
        await window.service.inspect(session, step=given.step)
    window.pages.contents.context_file = file_at(window, given.uri)
    return await window.show(ContextPage(session, given.step, as_json=given.request))


async def show_transcript(window: Window, given: Subject) -> dict[str, str]:
    return await window.show(TranscriptPage(await _used(window, given.session)))


async def show_output(window: Window, given: Output) -> dict[str, str]:
    session = await _used(window, given.session)
    name = given.name or (await window.pages.contents.transcript(session)).timeline.last_output
    if name is None:
        raise KeelError("No output has been cut short in this session.")
    if (page := page_at(OutputPage(session, name).path)) is None:
        raise KeelError(f"{name!r} is not the name of an output. The transcript links to them.")
    return await window.show(page)


async def trust(window: Window, given: Subject) -> None:
    service, near = window.service, file_at(window, given.uri)
    if not await service.trust(near):
        folder = service.project(near).folder
        window.client.tell(f"Nothing that is saved in {folder} waits for your trust.")
    window.diagnostics.check_all()


COMMANDS: Commands = {
    "keel.prompt": (Prompting, prompt),
    "keel.cancel": (Subject, cancel),
    "keel.compact": (Compacting, compact),
    PIN_COMMAND: (Pinning, pin),
    "keel.newSession": (Subject, new_session),
    CONTEXT_COMMAND: (Inspecting, show_context),
    "keel.showTranscript": (Subject, show_transcript),
    "keel.showOutput": (Output, show_output),
    TRUST_COMMAND: (Subject, trust),
    ACTION_COMMAND: (Action, run_action),
    KEEP_COMMAND: (review.Choosing, review.keep),
    REVERT_COMMAND: (review.Reverting, review.revert),
    UNDO_COMMAND: (review.Undoing, review.undo),
    "keel.redo": (review.Named, review.redo),
    "keel.prompts": (review.Named, review.prompts),
    "keel.changes": (review.Listing, review.changes),
    "keel.showChanges": (review.Named, review.show_changes),
    "keel.showBefore": (review.Comparing, review.show_before),
    "keel.approvals": (approvals.Scope, approvals.approvals),
    "keel.removeApproval": (approvals.Removing, approvals.remove_approval),
    "keel.unasked": (approvals.Switching, approvals.unasked),
    **chat.COMMANDS,
    **choices.COMMANDS,
    **templates.COMMANDS,
    **jobs.COMMANDS,
    **questions.COMMANDS,
    **memory.COMMANDS,
    **sessions.COMMANDS,
}


def _argument(params: types.ExecuteCommandParams, kind: type[Struct]) -> Struct:
    given, *more = params.arguments or [None]
    names = _TYPED.get(params.command, ())
    if isinstance(given, str | int) and len(more) < len(names):
        given, more = dict(zip(names, [given, *more], strict=False)), []
    try:
        if more:
            raise msgspec.ValidationError(f"Got {len(more) + 1} arguments")
        return msgspec.convert(given or {}, kind)  # Lua writes an empty table as a list.
    except (msgspec.ValidationError, UnicodeError) as error:
        fields = ", ".join(kind.__struct_encode_fields__)
        raise KeelError(f"{params.command} takes one object ({fields}). {error}.") from None


async def _compaction_outcome(window: Window, session: str) -> dict[str, str]:
    """A turn goes on after a summary that failed, so its own outcome does not tell."""
    ended = await window.service.wait(session)
    assert ended
    branch = (await window.service.session(session)).log.branch
    last = next((e for e in reversed(branch) if isinstance(e, Compaction | CompactionFailed)), None)
    if ended.outcome == "done" and isinstance(last, CompactionFailed):
        return {"outcome": "failed", "message": last.reason}
    return {"outcome": ended.outcome, "message": ended.message}


async def _known(window: Window, session: str | None) -> str | None:
    return session and (await window.service.session(session)).id


async def _used(window: Window, named: str | None) -> str:
    if session := await _known(window, named or window.latest):
        return session
    raise KeelError("This window has no session yet. Send a prompt first.")


async def _about(window: Window, session: str) -> dict[str, str]:
    return {"session": session, "transcript": await window.pages.publish(TranscriptPage(session))}
