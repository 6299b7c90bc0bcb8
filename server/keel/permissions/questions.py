"""What Keel asks of the user, through whichever front end is there."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Question:
    kind: Literal["approval", "save", "trust", "spending"]
    title: str
    detail: str
    """The whole command or diff. It is text: never run or rendered as markup."""
    choices: tuple[str, ...]
    """The first one is the plain yes."""


@dataclass(frozen=True, slots=True)
class Answer:
    choice: str
    note: str = ""
    """A word from the user to the model."""


# None: the question was dismissed, or there is nobody to ask. It never times out.
Ask = Callable[[Question], Awaitable[Answer | None]]
