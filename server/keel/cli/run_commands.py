"""`keel run` and `keel lsp`: the two ways to put the agent to work."""

import sys
from typing import TYPE_CHECKING

import click

from keel.importing import collector_paused

if TYPE_CHECKING:
    from keel.conversation.request import Effort

# Written out, since importing `Effort` would slow every start. A test keeps the two the same.
EFFORTS = ("none", "low", "medium", "high", "xhigh", "max")


@click.command()
@click.option("--model", metavar="PROVIDER/ID", help="The model that answers.")
@click.option("--agent", metavar="NAME", help="build (the default), plan, or one of your own.")
@click.option("--effort", type=click.Choice(EFFORTS), help="How much the model reasons.")
@click.option("--continue", "resume", is_flag=True, help="Go on with this folder's last session.")
@click.option("--session", metavar="ID", help="Go on with this session.")
@click.option("--yes", is_flag=True, help="Approve every tool call that would ask.")
@click.option("--trust", is_flag=True, help="Trust what this project's files now ask for.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON, one to a line.")
@click.argument("prompt", nargs=-1)
def run(
    model: str | None,
    agent: str | None,
    effort: "Effort | None",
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
    with collector_paused():
        from keel.agent.prompting.submission import Submission
        from keel.cli.piped import prompt_from
        from keel.cli.run import RunOptions, run_prompt

    options = RunOptions(resume=resume, session=session, yes=yes, trust=trust, as_json=as_json)
    sys.exit(run_prompt(Submission(prompt_from(prompt), agent, model, effort=effort), options))


@click.command()
@click.option("--stdio", is_flag=True, help="Accepted for editors that pass it; it is the default.")
def lsp(stdio: bool) -> None:
    """Run the language server, as an editor does.

    It speaks the Language Server Protocol on standard input and output.
    """
    with collector_paused():
        from keel.lsp.server import serve

    if sys.stdin.isatty():
        click.echo("Waiting for an editor. To work in a terminal, use `keel run`.", err=True)
    serve()
