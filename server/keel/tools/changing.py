"""The path that every change to a file takes, whichever tool asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.tools.tool import Output, ToolContext
from keel.wording import Wording
from keel.workspace.diffs import unified
from keel.workspace.encoding import digest

_say = Wording("tools/changing")


class HeldError(ToolError):
    """The model has to see a folder's rules before it changes anything there."""

    def __init__(self, *paths: Path) -> None:
        super().__init__(_say("held"))
        self.paths = paths


@dataclass(frozen=True, slots=True)
class Changed:
    path: Path
    before: str | None
    after: str
    diff: str
    was_known: bool
    """The model knew the text before the change, and so knows it after."""

    def output(self, text: str) -> Output:
        seen = {self.path: digest(self.after)} if self.was_known else {}
        return Output(text, touched=(self.path,), seen=seen, diff=self.diff)


async def change_file(
    path: Path, rewrite: Callable[[str | None], str], context: ToolContext
) -> Changed:
    """`rewrite` is given the text, or None for a missing file, and returns the new text."""
    if path.exists():
        await context.guard.read(path)  # Even a failed match tells something of the text.
    if context.briefing.has_unseen_rules(path):
        raise HeldError(path)
    state = context.files.load(path)
    text = rewrite(state.text)
    diff = well_formed(unified(state.text or "", text))
    await context.guard.edit(path, diff)
    if text != state.text:
        await context.files.change(state, text)
    was_known = not state.text or context.briefing.seen.get(state.path) == digest(state.text)
    return Changed(state.path, state.text, text, diff, was_known)
