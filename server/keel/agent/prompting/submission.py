"""The data that a front end submits as a prompt."""

from dataclasses import dataclass
from pathlib import Path

from keel.conversation.entries import Prompt, SourceComment
from keel.conversation.model_request import Effort
from keel.conversation.parts import Attachment, Media
from keel.store.store import Delivery


@dataclass(frozen=True, slots=True)
class Selection:
    """Selected text. Lines are counted from 1."""

    first_line: int
    last_line: int
    text: str


@dataclass(frozen=True, slots=True)
class FocusDiagnostic:
    """A diagnostic from another language server. Lines are counted from 1."""

    line: int
    message: str


@dataclass(frozen=True, slots=True)
class EditorFocus:
    """The user's place in the editor. It changes too often to be a context source."""

    path: Path
    selection: Selection | None = None
    diagnostics: tuple[FocusDiagnostic, ...] = ()


@dataclass(frozen=True, slots=True)
class ExpandedCommand:
    """The slash command behind a prompt. Its agent and model apply to this prompt only."""

    typed: str
    agent: str | None = None
    model: str | None = None
    outputs: tuple[Attachment, ...] = ()
    """The outputs of the template's shell snippets."""


@dataclass(frozen=True, slots=True)
class PastedImage:
    """An image that the user pasted or picked, which has not been validated yet."""

    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Draft:
    """A prompt that is handed back to the user, as they typed it."""

    text: str
    images: tuple[PastedImage, ...] = ()


def draft_of(prompt: Prompt) -> Draft:
    # A mentioned image follows an attachment with its name, and comes back through its mention.
    mentioned = {part.label for part in prompt.attachments if isinstance(part, Attachment)}
    media = (part for part in prompt.attachments if isinstance(part, Media))
    images = tuple(
        PastedImage(part.name, part.data) for part in media if part.name not in mentioned
    )
    return Draft(prompt.command or prompt.text, images)


@dataclass(frozen=True, slots=True)
class Submission:
    text: str
    agent: str | None = None
    """None keeps the session's agent."""
    model: str | None = None
    delivery: Delivery = "steer"
    """Whether it joins a turn that is running ("steer"), or waits for its end."""
    focus: EditorFocus | None = None
    command: ExpandedCommand | None = None
    """Set once `/name` has been expanded into `text`."""
    effort: Effort | None = None
    images: tuple[PastedImage, ...] = ()
    git_diff: bool = False
    """Attach the changes that are not committed."""
    canned: bool = False
    inline: bool = False
    comment: SourceComment | None = None
    """See `Prompt` for the meaning of `canned`, `inline` and `comment`."""
