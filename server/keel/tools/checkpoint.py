"""Takes a checkpoint around a call that runs another program, and reports what it changed."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from keel.changes.current import read_saved
from keel.conversation.errors import ToolError
from keel.permissions.sandbox.authorization import Grant
from keel.permissions.sensitive_files import is_secret_file
from keel.prompt_files import PromptFile
from keel.store.change_types import Change, ChangeDetails, FileChange, Source
from keel.tools.sandboxing.set_aside import disarm_repositories, find_protected, offer, take_out
from keel.tools.tool import Action, CallInterrupted, ToolContext, ToolOutcome

_prompt = PromptFile("tools/checkpoint")

_MAX_NAMED_FILES = 20
_MAX_LOGGED_FILES = 500


@dataclass(frozen=True, slots=True)
class ProgramAction:
    """An action that may change any file. The pipeline runs it between two checkpoints."""

    run: Action
    title: str
    """Names the call in what undo reports."""
    reaches_outside: bool = False
    grant: Grant | None = None
    """Set for a command that runs in the sandbox, which cannot keep it from creating files."""

    async def __call__(self) -> ToolOutcome:
        return await self.run()


async def run_with_checkpoint(
    run: Action, action: ProgramAction, context: ToolContext
) -> ToolOutcome:
    """Call `run`, which carries out `action`, and add the files that changed to its outcome."""
    change = await begin_checkpoint(context, "command", action.title, action.reaches_outside)
    checkpoints, grant = context.changes.checkpoints, action.grant
    known: set[Path] = set()
    stopped: asyncio.CancelledError | None = None
    outcome, has_run = None, False
    try:
        known = await checkpoints.repositories(change.roots) if grant else known
        has_run = True
        outcome = await run()
    except asyncio.CancelledError as error:
        stopped = error
        outcome = error.output if isinstance(error, CallInterrupted) else None
    finally:
        ending = checkpoints.end(change)
        while not ending.done():
            try:
                await asyncio.wait([ending])
            except asyncio.CancelledError as error:  # Stop must not lose the command's changes.
                stopped = error
    ending.result()
    files = context.changes.records.files_of_change(change.id)
    disarmed = ""
    if grant and has_run:
        new = await checkpoints.repositories(change.roots) - known
        disarmed = await disarm_repositories(new, known, grant, context)
    if taken_out := find_protected(files, grant, context) if grant else []:
        await take_out(taken_out, context)
        files = context.changes.records.files_of_change(change.id)
    if outcome is None:
        raise stopped or asyncio.CancelledError
    if disarmed:
        outcome = replace(outcome, text=f"{outcome.text.rstrip()}\n{disarmed}".strip())
    if taken_out:
        put_back, note = await offer(taken_out, context, may_ask=not stopped)
        files, outcome = files + put_back, replace(outcome, text=f"{outcome.text}\n{note}".strip())
    outcome = _with_changes(outcome, files, context)
    if stopped:
        raise CallInterrupted(outcome)
    return outcome


async def begin_checkpoint(
    context: ToolContext, source: Source, title: str, reaches_outside: bool
) -> Change:
    checkpoints = context.changes.checkpoints
    roots = context.workspace.checkpoint_roots(context.home)
    details = ChangeDetails(title, reaches_outside=reaches_outside)
    change = await checkpoints.begin(context.author, source, details, roots)
    if not any(map(context.home.is_relative_to, change.roots)):
        note = "ran in a folder that is too large for checkpoints, so its changes remain."
        context.changes.records.add_notes(change.id, [note])
        context.notify(
            f"{context.home} is too large for checkpoints, so what commands change in it cannot "
            "be undone. Open the project's own folder instead."
        )
    return change


def _with_changes(
    outcome: ToolOutcome, files: list[FileChange], context: ToolContext
) -> ToolOutcome:
    notes = [note for file in files if (note := _save_copy_if_hidden_by_buffer(file, context))]
    files = list(filter(_is_worth_naming, files))
    named = [file for file in files[:_MAX_NAMED_FILES] if _may_be_named(file, context)]
    if files:
        names = [_describe(file, context) for file in named]
        if others := len(files) - len(named):
            names.append(_prompt("others", count=others))
        notes.insert(0, _prompt("changed", files=", ".join(names)))
    paths = (path for file in files[:_MAX_LOGGED_FILES] for path in (file.moved_from, file.path))
    text = "\n".join([outcome.text.rstrip("\n"), *notes]) if notes else outcome.text
    return replace(outcome, text=text, changed=tuple(path for path in paths if path))


def _is_worth_naming(file: FileChange) -> bool:
    if file.details.caveat == "ignored" and not is_secret_file(file.path):
        return file.after is None and file.before is not None and file.before.kind != "folder"
    return file.details.marks.status == "pending" and file.details.caveat != "uncertain"


def _may_be_named(file: FileChange, context: ToolContext) -> bool:
    """A secret file's name is no secret, but a rule against reading a file hides its name too."""
    paths = filter(None, (file.path, file.moved_from))
    return not any(map(context.guard.policy.restricts_read, paths))


def _describe(file: FileChange, context: ToolContext) -> str:
    name = _name(file.path, context)
    if file.moved_from:
        return _prompt("moved", path=name, source=_name(file.moved_from, context))
    if file.before is None:
        return _prompt("created", path=name)
    return _prompt("deleted", path=name) if file.after is None else name


def _name(path: Path, context: ToolContext) -> str:
    name = context.display_path(path)
    return name if name.isprintable() else ascii(name)


def _save_copy_if_hidden_by_buffer(file: FileChange, context: ToolContext) -> str | None:
    """Keep the command's version of a file that the user may now save over, and tell them."""
    buffer = context.files.editor.buffers.get(file.path)
    if not (buffer and buffer.sync_state() == "conflict"):
        return None
    name, where = _name(file.path, context), "It has deleted the file"
    with suppress(OSError, ToolError):
        if (data := read_saved(file.path).file_data) is not None:
            copy = context.changes.save_copy(file.path, data)
            where = f"Its version is on disk, with a copy in {copy}"
    context.notify(
        f"A command changed {name} while it had unsaved changes. {where}. "
        "Yours is still in the editor."
    )
    return _prompt("beneath-buffer", path=name)
