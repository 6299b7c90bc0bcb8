"""`keel run` and `keel compact`: one turn, headless."""

from dataclasses import dataclass
from pathlib import Path

import click

from keel.agent.prompting.submission import Submission
from keel.agent.service import Service
from keel.agent.session import Session
from keel.agent.sessions.recovery import prompt_or_fork
from keel.agent.steps.step import LEAST_WINDOW
from keel.cli.opening import hint_at_cut_short_turn, named_or_last, named_session, with_service
from keel.cli.printing import TextPrinter, print_as_json
from keel.cli.screen import Screen, inert
from keel.cli.terminal import Terminal

_FAILED = 1
_TOO_WIDE = (
    "The workspace holds your whole home folder, which the agent may read and edit without "
    "asking. To limit it to a project, run Keel in that project's folder."
)


@dataclass(frozen=True, slots=True)
class RunOptions:
    resume: bool
    session: str | None
    yes: bool
    trust: bool
    as_json: bool


def run_prompt(submission: Submission, options: RunOptions) -> int:
    """Returns the exit code."""
    screen = Screen()
    if Path.home().resolve().is_relative_to(Path.cwd()):
        screen.aside(_TOO_WIDE, "yellow")

    async def work(service: Service) -> int:
        screen.busy(None if options.as_json else "Starting")
        session = await named_session(service, options.resume, options.session)
        if session is None:
            await hint_at_cut_short_turn(service, screen)
            session = await service.new_session()
        session = await prompt_or_fork(service, session, submission)
        ended = await service.wait(session)
        await _warn_of_a_small_window(await service.session(session), screen)
        return 0 if ended and ended.outcome == "done" else _FAILED

    show = print_as_json if options.as_json else TextPrinter(screen)
    try:
        return with_service(work, Terminal(options.yes, options.trust, screen), show)
    finally:
        screen.busy(None)


def run_compaction(named: str | None, focus: str) -> int:
    """Prints the summary, and returns the exit code."""
    screen = Screen()

    async def work(service: Service) -> int:
        session = await service.session(await named_or_last(service, named))
        await service.compact(session.id, focus)
        before = session.view.compaction
        await service.wait(session.id)
        if (made := session.view.compaction) is None or made is before:
            return _FAILED
        click.echo(inert(made.summary))
        return 0

    return with_service(work, Terminal(screen=screen), TextPrinter(screen))


async def _warn_of_a_small_window(session: Session, screen: Screen) -> None:
    """After the turn: a local server tells its window only once it has loaded the model."""
    if (prompt := session.progress.prompt) and session.ledger.lines:
        model = (await session.project.providers.get(prompt.model)).model
        if model.window < LEAST_WINDOW:
            screen.aside(
                f"{model.name} was given {model.window:,} tokens, too few for most work. "
                f"`keel doctor --model {model.name}` says how to raise that.",
                "yellow",
            )
