"""The path that every change takes: match, permission, recheck, journal, apply, confirm."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from keel.changes.journal import Tracked
from keel.conversation.errors import ToolError
from keel.conversation.parts import LineRange
from keel.conversation.text import well_formed
from keel.tools.editing.new_errors import errors_in, new_errors
from keel.tools.tool import Action, Output, ToolContext
from keel.wording import Wording
from keel.workspace.diffs import unified
from keel.workspace.editable import editable
from keel.workspace.encoding import digest
from keel.workspace.files import FileChangedError, FileState
from keel.workspace.offload import let_others_run, offload

_say = Wording("tools/changing")

Note = TypeVar("Note")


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
    source: FileState | None = None
    """For the target of a move, the file that is moved."""


async def load_for_change(context: ToolContext, *paths: Path) -> list[FileState]:
    for path in paths:
        if path.exists():
            await context.guard.read(path)  # Even a failed match tells something of the text.
    if unseen := [path for path in paths if context.briefing.has_unseen_rules(path)]:
        raise HeldError(*unseen)
    return [context.files.load(path) for path in paths]


async def rewritten(
    state: FileState, rewrite: Callable[[str], tuple[str, Note]]
) -> tuple[str, Note]:
    """Apply `rewrite` to the file as the model reads it, and return the file's own new text."""

    def work() -> tuple[str, Note]:
        document = editable(state)
        edited, note = rewrite(document.text)
        return document.to_file_text(edited), note

    return await offload(len(state.text or ""), work)


async def authorize_changes(context: ToolContext, planned: list[Planned], message: str) -> Action:
    """Get approval for every change, and return the action that makes them."""
    size = sum(len(change.state.text or "") + len(change.text or "") for change in planned)
    diffs = await offload(size, lambda: [_diff(change) for change in planned])
    for change, diff in zip(planned, diffs, strict=True):
        await context.guard.edit(change.path, diff)
    return partial(_change_files, context, planned, diffs, message)


async def _change_files(
    context: ToolContext, planned: list[Planned], diffs: list[str], message: str
) -> Output:
    """If a change fails or is cancelled, the ones before it are rolled back."""
    errors = await errors_in(context, [change.state.path for change in planned if change.text])
    await _apply(context, [change for change in planned if change.text != change.state.text])
    broken = await new_errors(context, errors)
    if len(planned) > 1:
        names = (context.shown(change.path) for change in planned)
        diffs = [f"=== {name}\n{diff}" for name, diff in zip(names, diffs, strict=True)]
    seen, shown = _known_after(context, planned)
    return Output(
        "\n".join([message, *broken]),
        touched=tuple(change.state.path for change in planned),
        seen=seen,
        shown=shown,
        diff="\n".join(diffs),
        broke=bool(broken),
    )


def _diff(change: Planned) -> str:
    """Compare the two texts as the model and the user read them."""
    before, after = change.state, replace(change.state, text=change.text)
    return well_formed(unified(editable(before).text, editable(after).text))


def _known_after(
    context: ToolContext, planned: list[Planned]
) -> tuple[dict[Path, str | None], dict[Path, LineRange]]:
    """The model knows a file after its own change only as far as it knew the file before."""
    known = context.briefing.seen
    seen: dict[Path, str | None] = {}
    shown: dict[Path, LineRange] = {}
    for change in planned:
        path, before = change.state.path, change.source or change.state
        if change.text is None:
            seen[path] = None
        elif not before.text or (
            change.source and known.knows_whole(before.path, digest(before.text))
        ):
            seen[path], shown[path] = digest(change.text), LineRange()
        elif path in known.digests and known.digests[path] == digest(before.text):
            seen[path] = digest(change.text)
    return seen, shown


async def _apply(context: ToolContext, planned: list[Planned]) -> None:
    journal = context.journal
    async with journal.changing:
        states = [_checked_state(context, change) for change in planned]
        made: list[tuple[Planned, Tracked]] = []
        try:
            for change, state in zip(planned, states, strict=True):
                if made:
                    await let_others_run()
                before = await journal.tracked(state)
                await journal.change(before, change.text, context.turn)
                made.append((change, before))
        except asyncio.CancelledError:
            await _roll_back(context, made)
            raise
        except (ToolError, OSError, UnicodeError) as error:
            if stuck := ", ".join(await _roll_back(context, made)):
                raise ToolError(_say("not-rolled-back", error=error, paths=stuck)) from None
            raise ToolError(_say("rolled-back", error=error) if made else str(error)) from None


def _checked_state(context: ToolContext, change: Planned) -> FileState:
    context.files.recheck(change.state)
    if change.text is not None:
        return change.state
    if context.files.unsaved(change.state.path) is not None:
        raise ToolError(_say("unsaved", path=context.shown(change.path)))
    return context.files.load_saved(change.state.path)  # It has to come back byte for byte.


async def _roll_back(context: ToolContext, made: list[tuple[Planned, Tracked]]) -> list[str]:
    """Return the names of the files that could not be put back."""
    stuck = []
    for change, before in reversed(made):
        try:
            now = await context.journal.tracked(context.files.load(change.state.path))
            if digest(now.state.text or "") != digest(change.text or ""):
                raise FileChangedError(change.state.path)
            await context.journal.restore(now, before.track)
        except (ToolError, OSError):
            stuck.append(context.shown(change.path))
    return stuck
