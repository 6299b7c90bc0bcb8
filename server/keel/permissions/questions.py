"""What Keel asks of the user, through whichever front end is there."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, slots=True)
class Question:
    kind: Literal["approval", "save", "trust", "spending", "loop", "question", "session"]
    title: str
    detail: str
    """The whole command or diff. It is text: never run or rendered as markup."""
    choices: tuple[str, ...]
    """The first one is the plain yes, and the last one the no."""
    session: str | None = None
    """The session that waits for the answer, where it is about a tool call."""
    path: Path | None = None
    """The file that is to be changed, where `detail` is its diff."""


@dataclass(frozen=True, slots=True)
class Answer:
    choice: str
    note: str = ""
    """A word from the user to the model."""


# None: the question was dismissed, or there is nobody to ask. It never times out.
Ask = Callable[[Question], Awaitable[Answer | None]]
