"""Checks the settings files, and what in them waits for trust."""

from keel.app.doctor.check import Check
from keel.config.findings import Finding
from keel.config.loading import LoadedSettings, is_settings_file
from keel.locations import config_folder


def check_settings(loaded: LoadedSettings) -> Check:
    if errors := [each for each in loaded.findings if each.level == "error"]:
        return Check("settings", "FAIL", _first_of(errors))
    if doubts := [each for each in loaded.findings if each.level == "warning" and not each.claim]:
        return Check("settings", "warn", _first_of(doubts))
    if files := [str(path) for path in loaded.watched if is_settings_file(path) and path.exists()]:
        return Check("settings", "ok", ", ".join(files))
    return Check("settings", "ok", f"The defaults. Yours go in {config_folder() / 'keel.json'}.")


def check_trust(loaded: LoadedSettings) -> Check:
    if origins := dict.fromkeys(each.claim.origin for each in loaded.findings if each.claim):
        return Check(
            "trust",
            "warn",
            f"Some of {', '.join(origins)} is left out until you trust it. "
            "`keel run` on a terminal, or a prompt in your editor, shows what and asks.",
        )
    return Check("trust", "ok", "No setting waits for it.")


def _first_of(findings: list[Finding]) -> str:
    more = len(findings) - 1
    return f"{findings[0]}{f' (and {more} more)' if more else ''}"
