"""`keel auth` and `keel models`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from keel.cli.stopping import INTERRUPTED, stopped_by
from keel.conversation.errors import KeelError

if TYPE_CHECKING:
    from keel.config.settings import Settings
    from keel.providers.providers import Providers


@click.group(invoke_without_command=True)
@click.pass_context
def auth(context: click.Context) -> None:
    """List where each key comes from, or store one."""
    if context.invoked_subcommand:
        return
    if not (keyed := [each for each in _providers(_settings()).endpoints() if each.has_key]):
        click.echo("There are no keys. Add one with `keel auth set PROVIDER`.", err=True)
    for endpoint in keyed:
        _show(f"{endpoint.provider}: from {endpoint.key_source}")


# Extra arguments are refused here, since click's own refusal would print the key.
@auth.command("set", context_settings={"allow_extra_args": True})
@click.argument("provider")
@click.pass_context
def set_key(context: click.Context, provider: str) -> None:
    """Store a key in the system's keyring.

    It is asked for, or read from standard input.
    """
    from keel.providers.keys import KEYRING

    if context.args:
        raise KeelError("A key is not taken as an argument. Type it when asked, or pipe it in.")
    endpoint = _providers(_settings()).endpoint_named(provider)
    provider = endpoint.provider
    key = _typed_key() if sys.stdin.isatty() else sys.stdin.read()
    endpoint.keys.store(provider, key.strip())
    _show(f"The key for {provider} is in the keyring.")
    if (source := endpoint.key_source) != KEYRING:
        _show(f"It is not used while there is one from {source}.")


@auth.command()
@click.argument("provider")
def remove(provider: str) -> None:
    """Delete a key from the keyring."""
    from keel.providers.keys import Keys
    from keel.providers.presets import ALIASES

    keys = Keys()
    keys.remove(provider if keys.is_stored(provider) else ALIASES.get(provider, provider))
    _show(f"The key for {provider} is removed.")


@click.command()
def models() -> None:
    """List the models of the connected providers.

    These are each provider's default, and those in the settings.
    """
    connected = _providers(_settings()).connected()
    if not connected:
        click.echo("No provider is connected. Run `keel auth set PROVIDER`.", err=True)
    for endpoint in connected:
        provider, default = endpoint.provider, endpoint.preset.default_model
        try:
            endpoint.check()
        except KeelError as error:
            _show(str(error), err=True)
            continue
        for model_id in dict.fromkeys(filter(None, [default, *endpoint.models])) or ["*"]:
            _show(f"{provider}/{model_id}{' (default)' if model_id == default else ''}")


def _typed_key() -> str:
    def stop() -> None:
        click.echo(err=True)
        sys.exit(INTERRUPTED)  # Unwinding turns the terminal's echo on again.

    with stopped_by(stop):
        return str(click.prompt("Key", hide_input=True, err=True))


def _settings() -> "Settings":
    from keel.config.loading import load_settings
    from keel.config.trust import Trust

    folder = Path.cwd()
    loaded = load_settings(folder, Trust(folder))
    for finding in loaded.findings:
        if finding.level == "error":
            _show(str(finding), err=True)
    return loaded.settings


def _providers(settings: "Settings") -> "Providers":
    from keel.providers.keys import Keys
    from keel.providers.providers import Providers

    return Providers(settings, Keys())


def _show(text: str, err: bool = False) -> None:
    from keel.cli.screen import inert

    click.echo(inert(text), err=err)
