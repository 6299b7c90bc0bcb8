"""The path that every change takes: match, permission, recheck, journal, apply, confirm."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.tools.editing.new_errors import errors_in, new_errors
from keel.tools.tool import Output, ToolContext
from keel.wording import Wording
from keel.workspace.diffs import unified
from keel.workspace.encoding import digest
from keel.workspace.files import FileState

_say = Wording("tools/changing")


class HeldError(ToolError):
    """The model has to see a folder's rules before it changes anything there."""

    def __init__(self, *paths: Path) -> None:
        super().__init__(_say("held"))
        self.paths = paths


@dataclass(frozen=True, slots=True)
class Planned:
    path: Path
    """As the model named it."""
    state: FileState
    """From `load_for_change`."""
    text: str | None
    """The whole new file; None deletes it."""


async def load_for_change(context: ToolContext, *paths: Path) -> list[FileState]:
    for path in paths:
        if path.exists():
            await context.guard.read(path)  # Even a failed match tells something of the text.
    if unseen := [path for path in paths if context.briefing.has_unseen_rules(path)]:
        raise HeldError(*unseen)
    return [context.files.load(path) for path in paths]


async def change_files(context: ToolContext, planned: list[Planned], said: str) -> Output:
    """All are allowed before any is made, and a failure part-way is rolled back."""
    diffs = [well_formed(unified(each.state.text or "", each.text or "")) for each in planned]
    for each, diff in zip(planned, diffs, strict=True):
        await context.guard.edit(each.path, diff)
    errors = await errors_in(context, [each.state.path for each in planned if each.text])
    await _apply(context, [each for each in planned if each.text != each.state.text])
    broken = await new_errors(context, errors)
    said = "\n".join([said, *broken])
    if len(planned) > 1:
        diffs = [f"=== {context.shown(e.path)}\n{d}" for e, d in zip(planned, diffs, strict=True)]
    known = context.briefing.seen
    seen = {
        each.state.path: None if each.text is None else digest(each.text)
        for each in planned
        # The model knows the text after its change only if it knew the text before.
        if not each.state.text or known.get(each.state.path) == digest(each.state.text)
    }
    touched = tuple(each.state.path for each in planned)
    return Output(said, touched=touched, seen=seen, diff="\n".join(diffs), broke=bool(broken))


async def change_file(
    context: ToolContext, path: Path, rewrite: Callable[[str | None], tuple[str, str]]
) -> Output:
    """`rewrite` turns the text, or None for no file, into the new text and a word to the model."""
    [state] = await load_for_change(context, path)
    text, said = rewrite(state.text)
    return await change_files(context, [Planned(path, state, text)], said)


async def _apply(context: ToolContext, planned: list[Planned]) -> None:
    journal, files = context.journal, context.files
    async with journal.changing:
        for each in planned:
            files.recheck(each.state)
            if each.text is None and files.unsaved(each.state.path) is not None:
                raise ToolError(_say("unsaved", path=context.shown(each.path)))
        made = []
        try:
            for each in planned:
                # What is deleted has to come back byte for byte.
                state = files.load_saved(each.state.path) if each.text is None else each.state
                before = journal.tracked(state)
                await journal.change(before, each.text, context.turn)
                made.append((each, before))
        except (ToolError, OSError, UnicodeError) as error:
            stuck = []
            for each, before in reversed(made):
                try:
                    now = journal.tracked(files.load(each.state.path))
                    if digest(now.state.text or "") != digest(each.text or ""):
                        raise ToolError
                    await journal.restore(now, before.track)
                except (ToolError, OSError):
                    stuck.append(context.shown(each.path))
            if stuck:
                raise ToolError(
                    _say("not-rolled-back", error=error, paths=", ".join(stuck))
                ) from None
            raise ToolError(_say("rolled-back", error=error) if made else str(error)) from None
