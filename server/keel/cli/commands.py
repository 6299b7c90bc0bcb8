"""The `keel` command group, which lists its commands under headings."""

from pathlib import Path

import click

from keel.api import KeelError
from keel.cli.auth import auth, models
from keel.cli.context import compact, context, memory, pin
from keel.cli.doctor import doctor
from keel.cli.review import changes, diff, keep, revert
from keel.cli.run import commands, lsp, run
from keel.cli.sessions import approvals, session, sessions
from keel.cli.undo import prompts, redo, restore, undo

_SECTIONS: dict[str, list[click.Command]] = {
    "Work": [run, commands, lsp],
    "Set up": [doctor, auth, models],
    "Review changes": [changes, diff, keep, revert, prompts, undo, redo, restore],
    "Context": [context, compact, pin, memory],
    "Sessions": [sessions, session, approvals],
}


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if " " in args[0]:
            ctx.fail('A prompt goes after `run`, as in: keel run "fix the failing test"')
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, members in _SECTIONS.items():
            with formatter.section(heading):
                rows = [(f"{cmd.name:{width}}", cmd.get_short_help_str(200)) for cmd in members]
                formatter.write_dl(rows)


@click.group(
    cls=_Commands,
    commands=[command for members in _SECTIONS.values() for command in members],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="`keel COMMAND --help` says more about each.",
)
@click.version_option(package_name="keel-lsp", prog_name="keel")
@click.pass_context
def keel(invocation: click.Context) -> None:
    """A coding agent that is a language server. Commands work on the current folder.

    \b
    Check the setup:  keel doctor
    Give it a task:   keel run "fix the failing test"
    """
    try:
        Path.cwd()
    except FileNotFoundError:
        if invocation.invoked_subcommand != lsp.name:  # The editor names its folders.
            raise KeelError(
                "The current folder has been deleted. Change to your project's folder with `cd`."
            ) from None
