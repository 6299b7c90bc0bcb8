"""`keel auth` and `keel models`."""

import sys
from pathlib import Path

import click

from keel import api
from keel.cli.common import echo, with_keel
from keel.cli.stopping import EXIT_INTERRUPTED, stopped_by


@click.group(invoke_without_command=True)
@click.pass_context
def auth(context: click.Context) -> None:
    """List where each key comes from, or store one."""
    if context.invoked_subcommand:
        return
    if not (keyed := [provider for provider in _project().providers() if provider.key_source]):
        click.echo("There are no keys. Add one with `keel auth set PROVIDER`.", err=True)
    for provider in keyed:
        echo(f"{provider.name}: from {provider.key_source}")


# Extra arguments are refused here, since click's own refusal would print the key.
@auth.command("set", context_settings={"allow_extra_args": True})
@click.argument("provider")
@click.pass_context
def set_key(context: click.Context, provider: str) -> None:
    """Store a key in the system's keyring.

    It is asked for, or read from standard input.
    """
    if context.args:
        raise api.KeelError("A key is not taken as an argument. Type it when asked, or pipe it in.")
    provider = _project().provider(provider).name
    key = _typed_key() if sys.stdin.isatty() else sys.stdin.read()
    with_keel(lambda keel: keel.project().set_key(provider, key))
    echo(f"The key for {provider} is in the keyring.")


@auth.command()
@click.argument("provider")
def remove(provider: str) -> None:
    """Delete a key from the keyring."""
    _project().remove_key(provider)
    echo(f"The key for {provider} is removed.")


@click.command()
def models() -> None:
    """List the models of the connected providers.

    These are each provider's default, and those in the settings.
    """
    if not (connected := _project().configured_models()):
        click.echo("No provider is connected. Run `keel auth set PROVIDER`.", err=True)
    for models in connected:
        if models.problem:
            echo(models.problem, err=True)
            continue
        for id in models.ids or ["*"]:
            echo(f"{models.provider}/{id}{' (default)' if id == models.default else ''}")


def _typed_key() -> str:
    def stop() -> None:
        click.echo(err=True)
        sys.exit(EXIT_INTERRUPTED)  # Unwinding turns the terminal's echo on again.

    with stopped_by(stop):
        return str(click.prompt("Key", hide_input=True, err=True))


def _project() -> "api.Project":
    project = api.Keel(Path.cwd()).project()
    for finding in project.findings:
        if finding.level == "error":
            echo(str(finding), err=True)
    return project
