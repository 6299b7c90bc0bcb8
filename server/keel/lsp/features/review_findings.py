"""Reads the findings out of the answer to `/review`."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from lsprotocol.types import Diagnostic, DiagnosticSeverity, Position, Range

from keel.agent.prompting.template_syntax import invocation_in
from keel.agent.prompting.templates import REVIEW
from keel.conversation.entries import Prompt, Reply
from keel.conversation.events import Event, Logged, TurnEnded
from keel.conversation.parts import Text

SEVERITIES = {
    "error": DiagnosticSeverity.Error,
    "warning": DiagnosticSeverity.Warning,
    "info": DiagnosticSeverity.Information,
}
END_OF_LINE = 2**31 - 1
# Models like to put a list mark in front, and backticks or stars around the place.
_FINDING = re.compile(
    r"\s*(?:[-*] |[0-9]+\. )?[`*]{0,2}(?P<path>[^`*]{1,1024}?)`?:(?P<line>[0-9]{1,9})(?:-[0-9]+)?"
    r"[`*]{0,2}: (?P<level>error|warning|info): (?P<message>.+)",
    re.IGNORECASE,
)


class ReviewAnswers:
    """Calls back with the session and the text of each review that has run to its end."""

    def __init__(self, answered: Callable[[str, str], None]) -> None:
        self._answered = answered
        self._latest: dict[str, str] = {}

    def take(self, event: Event) -> None:
        match event:
            case Logged(session, Prompt(steering=False, command=command)):
                self._end(session)  # A queued prompt follows with no end of the turn between.
                if (invocation := invocation_in(command or "")) and invocation[0] == REVIEW:
                    self._latest[session] = ""
            case Logged(session, Reply(parts=parts)) if session in self._latest:
                self._latest[session] = "\n".join(p.text for p in parts if isinstance(p, Text))
            case TurnEnded(session, "done"):
                self._end(session)
            case TurnEnded(session):
                self._latest.pop(session, None)

    def _end(self, session: str) -> None:
        if (text := self._latest.pop(session, None)) is not None:
            self._answered(session, text)


def findings_in(text: str, home: Path, folders: Sequence[Path]) -> dict[Path, list[Diagnostic]]:
    """By real path. Those about anything but a file in `folders` are left out."""
    findings: dict[Path, list[Diagnostic]] = {}
    for found in filter(None, map(_FINDING.match, text.splitlines())):
        with suppress(OSError, ValueError, RuntimeError):  # Not a path that could exist.
            path, line = (
                Path(os.path.realpath(home / found["path"])),
                max(int(found["line"]) - 1, 0),
            )
            if any(map(path.is_relative_to, folders)) and path.is_file():
                where = Range(Position(line, 0), Position(line, END_OF_LINE))
                severity = SEVERITIES[found["level"].lower()]
                finding = Diagnostic(where, found["message"], severity, source="keel review")
                findings.setdefault(path, []).append(finding)
    return findings
