"""What a front end hands in as a prompt, and the attachments that are made from it."""

from dataclasses import dataclass
from pathlib import Path

from keel.conversation.entries import SourceComment
from keel.conversation.errors import KeelError
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment
from keel.conversation.request import Effort
from keel.conversation.text import well_formed
from keel.permissions.questions import Question
from keel.permissions.secrets import is_secret
from keel.store.store import Delivery
from keel.wording import Wording
from keel.workspace.editor import Editor
from keel.workspace.folders import shown

_say = Wording("attachments")

LARGEST_SELECTION = 200_000


@dataclass(frozen=True, slots=True)
class Selection:
    first_line: int
    """From 1."""
    last_line: int
    text: str


@dataclass(frozen=True, slots=True)
class Problem:
    """A diagnostic from another language server."""

    line: int
    """From 1."""
    message: str


@dataclass(frozen=True, slots=True)
class Focus:
    """Where the user is. It changes all the time, so it goes with the prompt and is no source."""

    path: Path
    selection: Selection | None = None
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, slots=True)
class Command:
    """What a template adds to its text. Its agent and model hold for this prompt only."""

    typed: str
    agent: str | None = None
    model: str | None = None
    outputs: tuple[Attachment, ...] = ()
    """Of its shell snippets."""


@dataclass(frozen=True, slots=True)
class Image:
    """As the user pasted or picked it, and not yet checked."""

    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Submission:
    text: str
    agent: str | None = None
    """None keeps to the session's."""
    model: str | None = None
    delivery: Delivery = "steer"
    """Whether it joins a turn that is running, or waits for its end."""
    focus: Focus | None = None
    command: Command | None = None
    """Set once `/name` has been expanded into `text`."""
    effort: Effort | None = None
    images: tuple[Image, ...] = ()
    canned: bool = False
    git_diff: bool = False
    """Attach the changes that are not committed."""
    inline: bool = False
    comment: SourceComment | None = None
    """With `inline`, as in `Prompt`."""


async def attachments_of(focus: Focus, home: Path, editor: Editor) -> tuple[Attachment, ...]:
    real, selection = focus.path.resolve(), focus.selection
    name = shown(real, home)
    if selection and len(selection.text) > LARGEST_SELECTION:
        raise KeelError(
            f"The selection is over {LARGEST_SELECTION:,} characters. "
            "Select less, or name the file and let the agent read it."
        )
    is_withheld = (is_secret(focus.path) or is_secret(real)) and (selection or focus.problems)
    if is_withheld and await _approves(editor, name):
        is_withheld = False
    found = []
    if selection and not is_withheld:
        first, last, text = selection.first_line, selection.last_line, selection.text.rstrip("\r\n")
        said = _say(
            "selection", path=name, first=first, last=last, text=text, fence=fence_for(text)
        )
        found.append(
            Attachment(f"{name}:{first}-{last}", well_formed(said), well_formed(str(real)))
        )
    if focus.problems and not is_withheld:
        lines = "\n".join(f"{problem.line}: {problem.message}" for problem in focus.problems)
        said = _say("diagnostics", path=name, diagnostics=lines)
        found.append(Attachment(f"diagnostics of {name}", well_formed(said)))
    return tuple(found) or (Attachment(name, _say("file", path=name)),)


async def _approves(editor: Editor, name: str) -> bool:
    title = "Send text from a file that may hold secrets?"
    answer = await editor.ask(Question("approval", title, name, ("Send", "Leave it out")))
    return answer is not None and answer.choice == "Send"
