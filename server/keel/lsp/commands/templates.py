"""Lists and runs the commands that are typed as `/name`."""

from keel.agent.definitions.agents import BUILD
from keel.agent.prompting.submission import Submission
from keel.agent.prompting.template_list import templates_near
from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Commands, Near, Nothing, Opened
from keel.lsp.focus import Place, file_at, focus_of
from keel.lsp.pages.page import TranscriptPage
from keel.lsp.window import Window


class Running(Place, omit_defaults=True):
    name: str
    arguments: str = ""


async def commands(window: Window, given: Near) -> list[dict[str, str]]:
    templates = templates_near(window.service, file_at(window, given.uri))
    return [{"name": each.name, "description": each.description} for each in templates]


async def run_command(window: Window, given: Running) -> Opened:
    """In a session of its own, as every code action is."""
    focus = focus_of(window, given)
    near = focus.path if focus else None
    if given.name not in (names := [each.name for each in templates_near(window.service, near)]):
        raise KeelError(f"There is no command /{given.name}. Choose from: {', '.join(names)}.")
    session = await window.service.new_session(near)
    await window.submit(
        session, Submission(f"/{given.name} {given.arguments}", BUILD.name, focus=focus)
    )
    transcript = await window.pages.publish(TranscriptPage(session))
    await window.client.show(transcript, take_focus=False)
    return Opened(session, transcript)


async def clear_findings(window: Window, given: Nothing) -> None:
    window.diagnostics.show_review({})


COMMANDS: Commands = {
    "keel.commands": (Near, commands),
    "keel.runCommand": (Running, run_command),
    "keel.clearFindings": (Nothing, clear_findings),
}
