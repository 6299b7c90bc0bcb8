"""Takes out the protected files that a command has created, until the user agrees to them.

A mount can only protect a path that exists, and a placeholder would show up in the project.
"""

from dataclasses import dataclass, replace

from msgspec.structs import replace as replace_field

from keel.changes.current import Content, read_saved
from keel.changes.rollback import roll_back
from keel.changes.text_forms import Text
from keel.changes.writing import Write, apply_writes
from keel.conversation.errors import RefusedError
from keel.conversation.text import sanitize_unicode
from keel.permissions.approval_reasons import ApprovalReason
from keel.permissions.sandbox.authorization import Grant
from keel.prompt_files import PromptFile
from keel.store.change_types import ChangeDetails, FileChange
from keel.tools.tool import ToolContext

_prompt = PromptFile("sandbox")


@dataclass(frozen=True, slots=True)
class SetAside:
    change: FileChange
    content: Content
    reasons: list[ApprovalReason] | None
    """None if a rule denies the file."""


async def set_aside(files: list[FileChange], grant: Grant, context: ToolContext) -> list[SetAside]:
    policy, history, found = context.guard.policy, context.changes, []
    for file in files:
        # A mount has guarded any other file, so a change to one was not the command's.
        is_new = file.before is None or file.moved_from or file.before.kind == "link"
        if not is_new or file.after is None or file.details.caveat == "checkout":
            continue
        if (restriction := policy.restriction("edit", file.path)) and restriction.is_deny:
            found.append(SetAside(file, read_saved(file.path), None))
        elif grant.mode == "outside" or file.path.parent in grant.access.write:
            continue
        elif (restriction and not restriction.is_catch_all) or policy.is_protected(file.path):
            name = context.display_path(file.path)
            reason = ApprovalReason("edit", str(file.path), f"{name} is protected", always_ask=True)
            found.append(SetAside(file, read_saved(file.path), [reason]))
    if changes := [item.change for item in found]:
        paths = {path for file in changes for path in (file.path, file.moved_from) if path}
        async with history.lock, history.checkpoints.excluding(paths):
            for item in found:
                history.store_version(item.content)
                if data := item.content.file_data:  # It may have been the user who made it.
                    history.save_copy(item.change.path, data)
            await roll_back(changes, history.files, history.contents)
            history.records.delete_files(file.id for file in changes)
    return found


async def offer(
    found: list[SetAside], context: ToolContext, may_ask: bool
) -> tuple[list[FileChange], str]:
    """Ask about the files. Return those that were put back, and a note for the model."""
    names = ", ".join(context.display_path(item.change.path) for item in _files(found))
    if any(item.reasons is None for item in found):
        return [], _prompt("set-aside-denied", paths=names)
    if not may_ask:
        return [], _prompt("set-aside", paths=names, refusal="")
    try:
        reasons = [reason for item in _files(found) for reason in item.reasons or ()]
        detail = "\n\n".join(_shown(item, context) for item in _files(found))
        await context.guard.authorize(reasons, "Keep these files, which a command created?", detail)
    except RefusedError as refusal:
        return [], _prompt("set-aside", paths=names, refusal=refusal)
    history, writes = context.changes, []
    for item in found:
        file = item.change
        before = read_saved(file.moved_from or file.path) if file.before else Content()
        writes.append(Write(file.path, before, item.content, file.moved_from))
    files = [
        replace(item.change, details=replace_field(item.change.details, after=item.content.version))
        for item in found
    ]
    async with (
        history.lock,
        history.recording(context.author, "edit", ChangeDetails(), files) as change,
    ):
        await apply_writes(history.files, writes, set())
        history.records.finish(change.id)
    return files, ""


def _files(found: list[SetAside]) -> list[SetAside]:
    return [item for item in found if item.content.kind != "folder"] or found


def _shown(item: SetAside, context: ToolContext) -> str:
    text = Text.of(item.content.data)
    kind = "a link to " if item.content.kind == "link" else ""
    body = f"{kind}{text.text}" if text else f"({item.content.kind}, not text)"
    return sanitize_unicode(f"=== {context.display_path(item.change.path)}\n{body}")
