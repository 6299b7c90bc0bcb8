"""`keel context`, `compact`, `pin` and `memory`: what the model is given."""

import sys
from pathlib import Path

import click

from keel import api
from keel.cli.common import echo, echo_json, named_or_last, session_option, with_keel, with_session


@click.command()
@click.option("--continue", "resume", is_flag=True, help="For this folder's last session.")
@click.option("--session", metavar="ID", help="For this session, not a new one.")
@click.option("--step", type=click.IntRange(1), metavar="N", help="For that earlier request.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--request", is_flag=True, help="Print only the request, as it goes on the wire.")
@click.argument("file", required=False, type=click.Path(path_type=Path))
def context(
    resume: bool,
    session: str | None,
    step: int | None,
    as_json: bool,
    request: bool,
    file: Path | None,
) -> None:
    """Show what the model would be given, and why.

    With FILE, also the rules for that file. It needs no key and calls no model.
    """
    if resume and session:
        raise click.UsageError("Give --continue or --session, not both.")
    if as_json and request:
        raise click.UsageError("Give --json or --request, not both.")
    if step and (file or not (resume or session)):
        raise click.UsageError("--step needs --continue or --session, and takes no FILE.")

    async def inspect(keel: api.Keel) -> api.ContextReport:
        id = (await named_or_last(keel, None, kind="chat")).id if resume else session
        return await keel.inspector.report(id, file, step)

    report = with_keel(inspect)
    if request:
        click.echo(bytes(report.body))
    elif as_json:
        echo_json(report)
    else:
        echo(api.render_context_report(report), nl=False)


@click.command()
@session_option
@click.argument("focus", nargs=-1)
def compact(session: str | None, focus: tuple[str, ...]) -> None:
    """Replace a session's older messages with a summary.

    FOCUS says what the summary should concentrate on.
    """
    from keel.cli.printing import TextPrinter
    from keel.cli.screen import Screen
    from keel.cli.terminal import Terminal

    async def summarize(keel: api.Keel) -> str | None:
        chosen = await named_or_last(keel, session, kind="chat")
        await chosen.compact(" ".join(focus))
        return (await chosen.wait_for_summary())[1]

    screen = Screen()
    if (summary := with_keel(summarize, Terminal(screen=screen).ask, TextPrinter(screen))) is None:
        sys.exit(1)
    echo(summary)


@click.command()
@session_option
@click.option("--remove", is_flag=True, help="Remove the pin.")
@click.argument("position", required=False, type=click.IntRange(0))
def pin(session: str | None, remove: bool, position: int | None) -> None:
    """Keep a message through prunes and compactions.

    It is the last prompt, or the message at POSITION. `keel prompts` lists positions.
    """
    with_session(session, lambda chosen: chosen.pin(position, not remove))
    which = "the last prompt" if position is None else f"the message at position {position}"
    click.echo(f"{'Unpinned' if remove else 'Pinned'} {which}.", err=True)


@click.command()
def memory() -> None:
    """List the agent's notes about this project.

    They are files, which you may edit or delete.
    """
    notes = api.Keel(Path.cwd()).project().memory()
    if not notes.files:
        echo(f"There are no notes in {notes.folder}.", err=True)
    for path in notes.files:
        echo(str(path))
