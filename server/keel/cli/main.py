"""The `keel` command. Each subcommand imports what it needs, so that the others start fast."""

import sys
from pathlib import Path

import click

from keel.cli import auth_commands, memory_commands, session_commands, template_commands
from keel.conversation.errors import KeelError
from keel.conversation.hiding import log_without_keys
from keel.importing import collector_paused

_in_session = click.option("--session", metavar="ID", help="This session, not the folder's last.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="keel-lsp", prog_name="keel")
def keel() -> None:
    """A coding agent that is a language server."""


@keel.command()
@click.option("--stdio", is_flag=True, help="Accepted for editors that pass it; it is the default.")
def lsp(stdio: bool) -> None:
    """Run the language server on standard input and output."""
    with collector_paused():
        from keel.lsp.server import serve

    serve()


@keel.command()
@click.option("--model", metavar="PROVIDER/ID", help="The model that answers.")
@click.option("--agent", metavar="NAME", help="build (the default) or plan.")
@click.option("--continue", "resume", is_flag=True, help="Go on with this folder's last session.")
@click.option("--session", metavar="ID", help="Go on with this session.")
@click.option("--yes", is_flag=True, help="Approve every tool call that would ask.")
@click.option("--trust", is_flag=True, help="Trust what this project's files now ask for.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON, one to a line.")
@click.argument("prompt", nargs=-1)
def run(
    model: str | None,
    agent: str | None,
    resume: bool,
    session: str | None,
    yes: bool,
    trust: bool,
    as_json: bool,
    prompt: tuple[str, ...],
) -> None:
    """Run the agent in the current folder. With no PROMPT, it is read from standard input."""
    with collector_paused():
        from keel.agent.prompting.submission import Submission
        from keel.cli.run import RunOptions, run_prompt

    if resume and session:
        raise click.UsageError("Give --continue or --session, not both.")
    if not prompt and sys.stdin.isatty():
        raise click.UsageError('Give a prompt, as in: keel run "fix the failing test"')
    text = " ".join(prompt) if prompt else sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    options = RunOptions(resume=resume, session=session, yes=yes, trust=trust, as_json=as_json)
    sys.exit(run_prompt(Submission(text, agent, model), options))


@keel.command()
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
    """Show what the model would be given, and why. With FILE, also the rules for that file."""
    from keel.cli.show import Form, show_context

    if resume and session:
        raise click.UsageError("Give --continue or --session, not both.")
    if as_json and request:
        raise click.UsageError("Give --json or --request, not both.")
    if step and (file or not (resume or session)):
        raise click.UsageError("--step needs --continue or --session, and takes no FILE.")
    form: Form = "request" if request else "json" if as_json else "document"
    show_context(resume, session, file, step, form)


@keel.command()
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.argument("session", metavar="[ID]", required=False)
def sessions(as_json: bool, session: str | None) -> None:
    """List this folder's sessions and their cost. With ID, list that one's requests."""
    from keel.cli.sessions import show_ledger, show_sessions

    if session:
        show_ledger(session, as_json)
    else:
        show_sessions(as_json)


@keel.command()
@_in_session
@click.argument("focus", nargs=-1)
def compact(session: str | None, focus: tuple[str, ...]) -> None:
    """Replace a session's older messages with a summary. FOCUS says what it should dwell on."""
    from keel.cli.run import run_compaction

    sys.exit(run_compaction(session, " ".join(focus)))


@keel.command()
@_in_session
@click.option("--remove", is_flag=True, help="Take the pin away.")
@click.argument("position", required=False, type=click.IntRange(0))
def pin(session: str | None, remove: bool, position: int | None) -> None:
    """Keep the last prompt, or the message at POSITION, through prunes and compactions."""
    from keel.cli.pin import pin_message

    pin_message(session, position, pinned=not remove)


@keel.command()
@_in_session
def changes(session: str | None) -> None:
    """List the files that a session has changed."""
    from keel.cli.review import show_changes

    show_changes(session)


@keel.command()
@_in_session
def prompts(session: str | None) -> None:
    """List a session's prompts with their positions, for `undo --to` and `pin`."""
    from keel.cli.review import show_prompts

    show_prompts(session)


@keel.command()
@_in_session
@click.option(
    "--to", type=click.IntRange(0), metavar="POSITION", help="Back to before that prompt."
)
@click.option("--files", is_flag=True, help="Only the files.")
@click.option("--conversation", is_flag=True, help="Only the conversation.")
def undo(session: str | None, to: int | None, files: bool, conversation: bool) -> None:
    """Take back the last prompt, and the agent's changes to files since."""
    from keel.cli.review import undo_turns

    if files and conversation:
        raise click.UsageError("Give --files or --conversation, or neither to undo both.")
    sys.exit(undo_turns(session, to, files=not conversation, conversation=not files))


@keel.command()
@_in_session
def redo(session: str | None) -> None:
    """Take back the last undo."""
    from keel.cli.review import redo_turns

    sys.exit(redo_turns(session))


@keel.command()
@_in_session
@click.option("--remove", type=click.IntRange(0, 2**63 - 1), metavar="ID", help="Remove that one.")
def approvals(session: str | None, remove: int | None) -> None:
    """List the patterns that you have allowed for a session or its project."""
    from keel.cli.review import remove_approval, show_approvals

    if remove is None:
        show_approvals(session)
    else:
        remove_approval(session, remove)


def main() -> None:
    log_without_keys("%(message)s")
    for module in (session_commands, memory_commands, auth_commands, template_commands):
        for command in module.COMMANDS:
            keel.add_command(command)
    try:
        keel()
    except KeelError as error:
        from keel.cli.terminal import inert

        sys.exit(f"keel: {inert(str(error))}")
