"""Runs every check of `keel doctor`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from keel.app.doctor.check import Check
from keel.app.doctor.editors import check_helix, check_neovim, check_vscode
from keel.app.doctor.machine import check_path, check_ripgrep, check_shell, check_store
from keel.app.doctor.model import check_model
from keel.app.doctor.settings import check_settings, check_trust
from keel.config.loading import load_settings
from keel.config.trust import TrustStore
from keel.conversation.redaction import redact
from keel.conversation.text import sanitize_unicode
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from keel.tools.environment import command_environment


def run_checks(folder: Path, model: str | None = None, ask: bool = False) -> Iterator[Check]:
    """Check the set-up. With `ask`, the model is sent a short request. Call it outside a loop."""
    for check in _checks(folder, model, ask):
        yield replace(check, words=sanitize_unicode(redact(check.words)))


def _checks(folder: Path, model: str | None, ask: bool) -> Iterator[Check]:
    loaded = load_settings(folder, TrustStore(folder))
    ProviderRegistry(
        loaded.settings, KeyStore()
    ).endpoints()  # Finding a key is what has it hidden.
    yield (settings := check_settings(loaded))
    if settings.state == "FAIL":  # Without them, a provider that was not meant could be asked.
        yield Check("model", "skip", "Not checked until the settings can be read.")
    else:
        yield check_trust(loaded)
        yield from check_model(loaded.settings, model, ask)
    yield check_ripgrep()
    environment = command_environment(loaded.settings, [folder])
    yield check_shell(loaded.settings.shell, environment)
    yield check_path(environment.get("PATH", ""), folder)
    yield check_store()
    yield check_neovim()
    yield check_vscode()
    yield check_helix(folder)
