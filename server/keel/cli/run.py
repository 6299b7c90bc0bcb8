"""`keel run`, `keel commands` and `keel lsp`."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from keel import api
from keel.cli.common import echo, interrupted_turn_hint, named_or_last, with_keel

_HOME_WARNING = (
    "The workspace holds your whole home folder, which the agent may read and edit without "
    "asking. To limit it to a project, run Keel in that project's folder."
)
# Written out, since importing `Effort` would slow every start. A test keeps the two the same.
EFFORTS = ("none", "low", "medium", "high", "xhigh", "max")


@click.command()
@click.option("--model", metavar="PROVIDER/ID", help="The model that answers.")
@click.option("--agent", metavar="NAME", help="build (the default), plan, or one of your own.")
@click.option("--effort", type=click.Choice(EFFORTS), help="How much the model reasons.")
@click.option("--continue", "resume", is_flag=True, help="Continue this folder's last session.")
@click.option("--session", metavar="ID", help="Continue this session.")
@click.option("--yes", is_flag=True, help="Approve every call, and give commands full access.")
@click.option("--trust", is_flag=True, help="Trust what this project's files now ask for.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON, one to a line.")
@click.argument("prompt", nargs=-1)
def run(
    model: str | None,
    agent: str | None,
    effort: "api.Effort | None",
    resume: bool,
    session: str | None,
    yes: bool,
    trust: bool,
    as_json: bool,
    prompt: tuple[str, ...],
) -> None:
    """Give the agent a task, and watch it work.

    With no PROMPT, it is read from standard input. A - after PROMPT adds standard input to it.

    \b
      keel run "fix the failing test"
      keel run --continue "now add a test for it"
      git diff | keel run "review this" -

    Exits with 0 when the turn has ended, 1 if it failed, 2 for a wrong option and 130 if it was
    stopped.
    """
    if resume and session:
        raise click.UsageError("Give --continue or --session, not both.")
    with api.gc_paused():
        from keel.cli.piped import prompt_from
        from keel.cli.printing import TextPrinter, print_as_json
        from keel.cli.screen import Screen
        from keel.cli.terminal import Terminal

    submission, screen = api.Submission(prompt_from(prompt), agent, model, effort=effort), Screen()
    if Path.home().resolve().is_relative_to(Path.cwd()):
        screen.aside(_HOME_WARNING, "yellow")

    async def run_turn(keel: api.Keel) -> int:
        screen.set_activity(None if as_json else "Starting")
        if resume or session:
            chosen = await named_or_last(keel, session, kind="chat")
        else:
            if hint := await interrupted_turn_hint(keel):
                screen.aside(hint, "yellow")
            chosen = await keel.sessions.create()
        chosen = await keel.turns.send(chosen, submission)
        ended = await chosen.wait()
        if warning := await chosen.small_window_warning():
            screen.aside(warning, "yellow")
        sandbox = await chosen.sandbox()
        if (sandbox or yes) and not as_json:
            kind = sandbox.kind if sandbox else "on"  # With --yes, the probe may never run.
            screen.aside(f"Sandbox: {'bypassed by --yes' if yes and kind == 'on' else kind}")
        return 0 if ended and ended.outcome == "done" else 1

    listener = print_as_json if as_json else TextPrinter(screen)
    try:
        sys.exit(with_keel(run_turn, Terminal(yes, trust, screen).ask, listener, full_access=yes))
    finally:
        screen.set_activity(None)


@click.command()
def commands() -> None:
    """List the /commands that a prompt can begin with.

    For example: keel run /review
    """
    project = api.Keel(Path.cwd()).project()
    if project.problem:
        raise project.problem
    templates = project.slash_commands()
    width = max(len(command.name) for command in templates)
    for command in templates:
        echo(f"/{command.name:{width}}  {' '.join(command.description.split())}".rstrip())


@click.command()
@click.option("--stdio", is_flag=True, help="Accepted for editors that pass it; it is the default.")
@click.pass_obj
def lsp(serve: Callable[[], None], stdio: bool) -> None:
    """Run the language server, as an editor does.

    It speaks the Language Server Protocol on standard input and output.
    """
    if sys.stdin.isatty():
        click.echo("Waiting for an editor. To work in a terminal, use `keel run`.", err=True)
    serve()
