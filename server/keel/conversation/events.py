"""Defines the events that front ends receive while a session runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keel.conversation.entries import Entry
from keel.conversation.parts import ReplyPart

Outcome = Literal["done", "cancelled", "failed"]
ToolKind = Literal["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "other"]


@dataclass(frozen=True, slots=True)
class TurnStarted:
    session: str


@dataclass(frozen=True, slots=True)
class ReplyFragment:
    session: str
    fragment: ReplyPart


@dataclass(frozen=True, slots=True)
class ToolCallStarted:
    """A tool call has entered the pipeline. It may still wait for approval, or be refused."""

    session: str
    call_id: str
    name: str
    kind: ToolKind
    title: str
    paths: tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class CommandOutput:
    """Carries more output from the command that is running."""

    session: str
    text: str
    call_id: str


@dataclass(frozen=True, slots=True)
class EntryLogged:
    """An entry is complete and stored."""

    session: str
    entry: Entry


@dataclass(frozen=True, slots=True)
class Retrying:
    session: str
    reason: str
    attempt: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Notice:
    """Tells the user something without stopping the turn."""

    session: str | None
    message: str


@dataclass(frozen=True, slots=True)
class SessionUpdated:
    """The session's title or jobs changed. Neither is recorded in its log."""

    session: str


@dataclass(frozen=True, slots=True)
class TurnEnded:
    session: str
    outcome: Outcome
    message: str = ""
    """If the turn failed, this says why and what to do about it."""


Event = (
    TurnStarted
    | ReplyFragment
    | ToolCallStarted
    | CommandOutput
    | EntryLogged
    | Retrying
    | Notice
    | SessionUpdated
    | TurnEnded
)
