"""`keel context`, `compact`, `pin` and `memory`: what the model is given."""

import sys
from pathlib import Path

import click

from keel.cli.options import in_session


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
    from keel.cli.context import Form, show_context

    if resume and session:
        raise click.UsageError("Give --continue or --session, not both.")
    if as_json and request:
        raise click.UsageError("Give --json or --request, not both.")
    if step and (file or not (resume or session)):
        raise click.UsageError("--step needs --continue or --session, and takes no FILE.")
    form: Form = "request" if request else "json" if as_json else "document"
    show_context(resume, session, file, step, form)


@click.command()
@in_session
@click.argument("focus", nargs=-1)
def compact(session: str | None, focus: tuple[str, ...]) -> None:
    """Replace a session's older messages with a summary.

    FOCUS says what the summary should dwell on.
    """
    from keel.cli.run import run_compaction

    sys.exit(run_compaction(session, " ".join(focus)))


@click.command()
@in_session
@click.option("--remove", is_flag=True, help="Take the pin away.")
@click.argument("position", required=False, type=click.IntRange(0))
def pin(session: str | None, remove: bool, position: int | None) -> None:
    """Keep a message through prunes and compactions.

    It is the last prompt, or the message at POSITION. `keel prompts` lists positions.
    """
    from keel.cli.opening import with_session

    with_session(session, lambda service, id: service.pin(id, position, not remove))
    which = "the last prompt" if position is None else f"the message at position {position}"
    click.echo(f"{'Unpinned' if remove else 'Pinned'} {which}.", err=True)


@click.command()
def memory() -> None:
    """List the agent's notes about this project.

    They are files, which you may edit or delete.
    """
    from keel.cli.screen import inert
    from keel.context.sources.memory import Memory
    from keel.conversation.text import well_formed

    kept = Memory(Path.cwd())
    if not (notes := kept.notes()):
        click.echo(inert(f"There are no notes in {kept.folder}."), err=True)
    for path in notes:
        click.echo(inert(well_formed(str(path))))
