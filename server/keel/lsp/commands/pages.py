"""The commands that show a session's context, transcript and outputs."""

from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Commands, Named, Shown, Subject, show
from keel.lsp.focus import file_at
from keel.lsp.pages.page import ContextPage, OutputPage, TranscriptPage, page_at
from keel.lsp.window import Window


class Inspecting(Subject):
    step: int | None = None
    request: bool = False


class Output(Named):
    name: str | None = None


async def show_context(window: Window, given: Inspecting) -> Shown:
    named = given.session or window.shown_session
    session = named and await window.meant(named)
    if given.step is not None:  # A step that was never taken is refused, and opens nothing.
        await window.service.inspect(session, step=given.step)
    window.pages.contents.context_file = file_at(window, given.uri)
    return await show(window, ContextPage(session, given.step, as_json=given.request))


async def show_transcript(window: Window, given: Subject) -> Shown:
    return await show(window, TranscriptPage(await window.meant(given.session, window.latest)))


async def show_output(window: Window, given: Output) -> Shown:
    session = await window.meant(given.session, window.latest)
    name = given.name or (await window.pages.contents.transcript(session)).timeline.last_output
    if name is None:
        raise KeelError("No output has been cut short in this session.")
    if (page := page_at(OutputPage(session, name).path)) is None:
        raise KeelError(f"{name!r} is not the name of an output. The transcript links to them.")
    return await show(window, page)


COMMANDS: Commands = {
    "keel.showContext": (Inspecting, show_context),
    "keel.showTranscript": (Subject, show_transcript),
    "keel.showOutput": (Output, show_output),
}
