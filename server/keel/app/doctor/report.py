"""Runs every check of `keel doctor`, starting with the settings files and their trust."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from keel.app.doctor.check import Check
from keel.app.doctor.editors import check_helix, check_neovim, check_vscode
from keel.app.doctor.machine import check_path, check_ripgrep, check_shell, check_store
from keel.app.doctor.model import check_model
from keel.app.doctor.sandbox import check_sandbox
from keel.config.findings import Finding
from keel.config.loading import LoadedSettings, is_settings_file, load_settings
from keel.config.trust import TrustStore
from keel.conversation.redaction import redact
from keel.locations import config_folder
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from keel.tools.environment import command_environment


def run_checks(folder: Path, model: str | None = None, ask: bool = False) -> Iterator[Check]:
    """Check the setup, outside an event loop. With `ask`, send the model a short request."""
    for check in _checks(folder, model, ask):
        yield replace(check, message=redact(check.message))


def _checks(folder: Path, model: str | None, ask: bool) -> Iterator[Check]:
    loaded = load_settings(folder, TrustStore(folder))
    # Resolving the endpoints registers their keys for redaction.
    ProviderRegistry(loaded.settings, KeyStore()).endpoints()
    yield (settings := check_settings(loaded))
    if settings.state == "FAIL":  # With broken settings, the wrong provider could be contacted.
        yield Check("model", "skip", "Not checked until the settings can be read.")
    else:
        yield check_trust(loaded)
        yield from check_model(loaded.settings, model, ask)
    yield check_ripgrep()
    environment = command_environment(loaded.settings, [folder])
    yield check_shell(loaded.settings.shell, environment)
    yield check_path(environment.get("PATH", ""), folder)
    yield check_sandbox(loaded, folder)
    yield check_store()
    yield check_neovim()
    yield check_vscode()
    yield check_helix(folder)


def check_settings(loaded: LoadedSettings) -> Check:
    if errors := [finding for finding in loaded.findings if finding.level == "error"]:
        return Check("settings", "FAIL", _summarize(errors))
    if warnings := [item for item in loaded.findings if item.level == "warning" and not item.claim]:
        return Check("settings", "warn", _summarize(warnings))
    if files := [str(path) for path in loaded.watched if is_settings_file(path) and path.exists()]:
        return Check("settings", "ok", ", ".join(files))
    return Check("settings", "ok", f"The defaults. Yours go in {config_folder() / 'keel.json'}.")


def check_trust(loaded: LoadedSettings) -> Check:
    if origins := dict.fromkeys(item.claim.origin for item in loaded.findings if item.claim):
        problem = f"Some of {', '.join(origins)} is left out until you trust it."
        fix = "`keel run` on a terminal, or a prompt in your editor, shows what and asks."
        return Check("trust", "warn", f"{problem} {fix}")
    return Check("trust", "ok", "No setting waits for it.")


def _summarize(findings: list[Finding]) -> str:
    if len(findings) == 1:
        return str(findings[0])
    return f"{findings[0]} (and {len(findings) - 1} more)"
