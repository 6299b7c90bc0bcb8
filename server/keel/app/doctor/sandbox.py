"""Checks that commands can run in a sandbox, by running the probe."""

import asyncio
from pathlib import Path

from keel.app.doctor.check import Check
from keel.config.loading import LoadedSettings
from keel.config.settings import Settings
from keel.conversation.requests import UserRequest
from keel.permissions.rules import parse_ruleset
from keel.tools.sandboxing.availability import SandboxState, sandbox_state
from keel.tools.sandboxing.hints import PACKAGE_FOLDERS
from keel.workspace.workspace import Workspace


def check_sandbox(loaded: LoadedSettings, folder: Path) -> Check:
    state = asyncio.run(_probe(loaded.settings, folder.resolve()))
    if state.kind == "on" and (rule := _rule_that_hides_packages(loaded)):
        problem = f"The rule `{rule}` hides installed packages from commands too, so imports fail."
        return Check("sandbox", "warn", f"{problem} Remove it, or deny `edit` instead of `read`.")
    if state.kind == "on":
        return Check("sandbox", "ok", "Commands run in it without asking.")
    if state.kind == "off":
        return Check("sandbox", "skip", "The `sandbox` setting turns it off, so commands ask.")
    return Check("sandbox", "warn", f"There is none, so commands ask. {state.problem}")


def _rule_that_hides_packages(loaded: LoadedSettings) -> str | None:
    for ruleset in (*loaded.permissions, *loaded.tightening):
        for rule in parse_ruleset(ruleset):
            names = rule.pattern.rstrip("/*").split("/")
            if rule.action == "deny" and rule.applies_to("read") and names[-1] in PACKAGE_FOLDERS:
                return rule.pattern
    return None


async def _nobody_answers(request: UserRequest) -> None:
    return None


async def _probe(settings: Settings, folder: Path) -> SandboxState:
    workspace = Workspace([folder], _nobody_answers)
    try:
        return await sandbox_state(workspace, settings, folder)
    finally:
        await workspace.close()
