"""The commands that start, stop and shorten a conversation."""

from msgspec import field

from keel.agent.prompting.submission import Image, Submission
from keel.conversation.entries import Compaction, CompactionFailed
from keel.conversation.errors import KeelError
from keel.conversation.request import Effort
from keel.lsp.commands.command import Commands, Named, Opened, Subject, opened
from keel.lsp.focus import Place, focus_of
from keel.lsp.outcomes import show_turn
from keel.lsp.window import Window
from keel.store.store import Delivery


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


class Compacting(Named):
    focus: str = ""
    wait: bool = False


class Pinning(Named):
    position: int | None = None
    line: int | None = None
    """Of the transcript, from 0: another way to name the message."""
    pinned: bool = True


async def prompt(window: Window, given: Prompting) -> Opened:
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
    if not (given.wait or joins_a_turn):
        await show_turn(window, session)
    if given.wait and (ended := await window.service.wait(session)):
        return await opened(window, session, ended.outcome, ended.message)
    return await opened(window, session)


async def cancel(window: Window, given: Subject) -> None:
    """With no session named and the current one idle, it is the code actions that are meant."""
    running = list(window.activity.running)
    named = given.session or (window.current if window.current in running else None)
    for session in [named] if named else running:
        await window.service.cancel(session)


async def compact(window: Window, given: Compacting) -> Opened:
    session = await window.meant(given.session, window.shown_session)
    await window.service.compact(session, given.focus)
    return await (_after_compaction if given.wait else opened)(window, session)


async def pin(window: Window, given: Pinning) -> None:
    session, position = await window.meant(given.session, window.shown_session), given.position
    if given.line is not None:
        if position is not None:
            raise KeelError("Give `position` or `line`, not both.")
        position = (await window.pages.contents.transcript(session)).message_at(given.line)
        if position is None:
            raise KeelError("This line is not part of a prompt, a reply or a tool's result.")
    await window.service.pin(session, position, given.pinned)


COMMANDS: Commands = {
    "keel.prompt": (Prompting, prompt),
    "keel.cancel": (Subject, cancel),
    "keel.compact": (Compacting, compact),
    "keel.pin": (Pinning, pin),
}


async def _after_compaction(window: Window, session: str) -> Opened:
    """A turn goes on after a summary that failed, so its own outcome does not tell."""
    ended = await window.service.wait(session)
    assert ended
    branch = (await window.service.session(session)).log.branch
    last = next((e for e in reversed(branch) if isinstance(e, Compaction | CompactionFailed)), None)
    if ended.outcome == "done" and isinstance(last, CompactionFailed):
        return await opened(window, session, "failed", last.reason)
    return await opened(window, session, ended.outcome, ended.message)
