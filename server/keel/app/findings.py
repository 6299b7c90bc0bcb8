"""Collects the findings that the model lists in its answer to `/review`."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from keel.agent.prompting.template_syntax import parse_slash_command
from keel.agent.prompting.templates import REVIEW_COMMAND
from keel.agent.runtime import Runtime
from keel.app.events import Event, EventBus, PromptStarted, ReplyFinished, ReviewFinished
from keel.config.findings import Finding
from keel.conversation.events import TurnEnded

# Models like to put a list mark in front, and backticks or stars around the place.
_FINDING = re.compile(
    r"\s*(?:[-*] |[0-9]+\. )?[`*]{0,2}(?P<path>[^`*]{1,1024}?)`?:(?P<line>[0-9]{1,9})(?:-[0-9]+)?"
    r"[`*]{0,2}: (?P<level>error|warning|info): (?P<message>.+)",
    re.IGNORECASE,
)


def report_review_findings(runtime: Runtime, events: EventBus) -> None:
    """From now on, emit `ReviewFinished` for each review that runs to its end."""
    last_replies: dict[str, str] = {}

    def finish(session: str) -> None:
        if (text := last_replies.pop(session, None)) is not None:
            home = runtime.folder_of(session)
            findings = parse_findings(text, home, runtime.workspace.allowed_folders(home))
            events.emit(ReviewFinished(session, tuple(findings)))

    def on_event(event: Event) -> None:
        match event:
            case PromptStarted(session, text, is_steering=False):
                finish(session)  # A queued prompt follows without a `TurnEnded` in between.
                if (invocation := parse_slash_command(text)) and invocation[0] == REVIEW_COMMAND:
                    last_replies[session] = ""
            case ReplyFinished(session, text) if session in last_replies:
                last_replies[session] = text
            case TurnEnded(session, "done"):
                finish(session)
            case TurnEnded(session):
                last_replies.pop(session, None)

    events.subscribe(on_event)


def parse_findings(text: str, home: Path, folders: Sequence[Path]) -> list[Finding]:
    """Leave out findings about anything but a file in `folders`. Paths are resolved."""
    findings = []
    for match in filter(None, map(_FINDING.match, text.splitlines())):
        with suppress(OSError, ValueError, RuntimeError):  # No file could have that name.
            path = Path(os.path.realpath(home / match["path"]))
            level: Any = match["level"].lower()
            if any(map(path.is_relative_to, folders)) and path.is_file():
                line = max(int(match["line"]) - 1, 0)
                findings.append(Finding(str(path), match["message"], line, level))
    return findings
