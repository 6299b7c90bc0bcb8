"""The steps of every file change: match, authorize, recheck, record, apply and confirm."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from keel.changes.edits import EditFailedError, FileEdit, apply_edits
from keel.conversation.errors import ToolError
from keel.conversation.parts import LineRange
from keel.conversation.redaction import adds_redaction_mask
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.tools.editing.new_errors import collect_errors, find_new_errors
from keel.tools.tool import Action, ToolContext, ToolOutcome
from keel.workspace.diffs import unified_diff
from keel.workspace.editable import to_editable
from keel.workspace.encoding import text_digest
from keel.workspace.files import FileState
from keel.workspace.offload import offload

_prompt = PromptFile("tools/changing")
_files_prompt = PromptFile("files")

NoteT = TypeVar("NoteT")


class UnseenRulesError(ToolError):
    """The model has to see a folder's rules before it changes anything there."""

    def __init__(self, *paths: Path) -> None:
        super().__init__(_prompt("held"))
        self.paths = paths


@dataclass(frozen=True, slots=True)
class PlannedChange:
    path: Path
    """The path as the model named it."""
    state: FileState
    """The file as `load_for_change` returned it."""
    text: str | None
    """The whole new text, or None to delete the file."""
    source: FileState | None = None
    """The file being moved, if this change creates the target of a move."""


async def load_for_change(context: ToolContext, *paths: Path) -> list[FileState]:
    for path in paths:
        if path.exists():  # Even a failed match reveals something about the text.
            await context.guard.authorize_read(path)
    if unseen := [path for path in paths if context.view.has_unseen_rules(path)]:
        raise UnseenRulesError(*unseen)
    return [context.files.load(path) for path in paths]


async def apply_rewrite(
    state: FileState, rewrite: Callable[[str], tuple[str, NoteT]]
) -> tuple[str, NoteT]:
    """Apply `rewrite` to the file as the model reads it, and return the file's own new text."""

    def work() -> tuple[str, NoteT]:
        document = to_editable(state)
        edited, note = rewrite(document.text)
        return document.to_file_text(edited), note

    return await offload(len(state.text or ""), work)


async def authorize_changes(
    context: ToolContext, planned: list[PlannedChange], message: str
) -> Action:
    """Get approval for every change, and return the action that makes them."""
    size = sum(len(change.state.text or "") + len(change.text or "") for change in planned)
    diffs = await offload(size, lambda: [_diff(change) for change in planned])
    for change, diff in zip(planned, diffs, strict=True):
        await context.guard.authorize_edit(change.path, diff)
    return partial(_change_files, context, planned, diffs, message)


async def _change_files(
    context: ToolContext, planned: list[PlannedChange], diffs: list[str], message: str
) -> ToolOutcome:
    """Apply the planned changes, and report the diffs and any new errors.

    If a change fails or is cancelled, the ones before it are rolled back.
    """
    errors = await collect_errors(context, [change.state.path for change in planned if change.text])
    await _apply(context, [change for change in planned if change.text != change.state.text])
    new_errors = await find_new_errors(context, errors)
    if len(planned) > 1:
        names = (context.display_path(change.path) for change in planned)
        diffs = [f"=== {name}\n{diff}" for name, diff in zip(names, diffs, strict=True)]
    seen, shown = _seen_after_changes(context, planned)
    return ToolOutcome(
        "\n".join([message, *new_errors]),
        touched=tuple(change.state.path for change in planned),
        seen=seen,
        shown=shown,
        diff="\n".join(diffs),
        broke=bool(new_errors),
    )


def _diff(change: PlannedChange) -> str:
    """Compare the two texts as the model and the user read them."""
    before, after = change.state, replace(change.state, text=change.text)
    return sanitize_unicode(unified_diff(to_editable(before).text, to_editable(after).text))


def _seen_after_changes(
    context: ToolContext, planned: list[PlannedChange]
) -> tuple[dict[Path, str | None], dict[Path, LineRange]]:
    """Return the `seen` texts and `shown` lines for the result of these changes.

    The model knows a file after its own change only as far as it knew the file before.
    """
    known = context.view.seen
    seen: dict[Path, str | None] = {}
    shown: dict[Path, LineRange] = {}
    for change in planned:
        path, before = change.state.path, change.source or change.state
        if change.text is None:
            seen[path] = None
        elif not before.text or (
            change.source and known.has_seen_all(before.path, text_digest(before.text))
        ):
            seen[path], shown[path] = change.text, LineRange()
        elif known.digests.get(before.path) == text_digest(before.text):
            seen[path] = change.text
    return seen, shown


async def _apply(context: ToolContext, planned: list[PlannedChange]) -> None:
    if not planned:
        return
    async with context.changes.lock:
        edits = [
            FileEdit(
                _checked_state(context, change),
                change.text,
                change.source.path if change.source else None,
            )
            for change in planned
        ]
        try:
            await apply_edits(context.changes, context.author, context.home, edits)
        except EditFailedError as failure:
            error = failure.__cause__
            if failed := ", ".join(map(context.display_path, failure.not_put_back)):
                raise ToolError(_prompt("not-rolled-back", error=error, paths=failed)) from None
            message = _prompt("rolled-back", error=error) if failure.had_begun else str(error)
            raise ToolError(message) from None


def _checked_state(context: ToolContext, change: PlannedChange) -> FileState:
    context.files.check_unchanged(change.state)
    if change.text is not None:
        if adds_redaction_mask((change.source or change.state).text or "", change.text):
            raise ToolError(_files_prompt("hidden-key", path=change.state.path))
        return change.state
    if context.files.unsaved_text(change.state.path) is not None:
        raise ToolError(_prompt("unsaved", path=context.display_path(change.path)))
    return context.files.load_saved(change.state.path)  # Undo has to restore the exact bytes.
