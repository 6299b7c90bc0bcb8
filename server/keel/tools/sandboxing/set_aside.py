"""Takes out the protected files that a command has created, until the user agrees to them.

A mount can only protect a path that exists, and a placeholder would show up in the project.
"""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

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
from keel.tools.sandboxing.new_repositories import disarm
from keel.tools.tool import ToolContext

_prompt = PromptFile("sandbox")


@dataclass(frozen=True, slots=True)
class SetAside:
    change: FileChange
    content: Content
    path: Path
    """The protected path, which for a link that was moved away is its old one."""
    is_denied: bool


def find_protected(files: list[FileChange], grant: Grant, context: ToolContext) -> list[SetAside]:
    policy, found = context.guard.policy, []
    for file in files:
        for path in _unguarded_paths(file):
            restriction = policy.restriction("edit", path)
            is_denied = bool(restriction and restriction.is_deny)
            is_granted = path.parent in grant.access.write
            if policy.is_protected(path):
                needs_consent = not (is_granted and policy.is_protected(path.parent))
            else:
                needs_consent = bool(restriction and not (restriction.is_catch_all or is_granted))
            if is_denied or (needs_consent and grant.mode != "outside"):
                found.append(SetAside(file, read_saved(file.path), path, is_denied))
                break
    return found


def _unguarded_paths(file: FileChange) -> list[Path]:
    """A mount has guarded any other path, so a change to one was not the command's."""
    if file.details.caveat == "checkout":
        return []
    if file.before and file.before.kind == "link":
        return [path for path in (file.path, file.moved_from) if path]
    return [file.path] if file.after and (file.before is None or file.moved_from) else []


async def take_out(found: list[SetAside], context: ToolContext) -> list[Path]:
    """Take the changes back. Return copies of the files, which may have been the user's."""
    history, changes, copies = context.changes, [item.change for item in found], []
    paths = {path for file in changes for path in (file.path, file.moved_from) if path}
    async with history.lock, history.checkpoints.excluding(paths):
        for item in found:
            history.store_version(item.content)
            if data := item.content.file_data:
                copies.append(history.save_copy(item.change.path, data))
        await roll_back(changes, history.files, history.contents)
        history.records.delete_files(file.id for file in changes)
    return copies


async def ask_to_keep(found: list[SetAside], title: str, context: ToolContext) -> None:
    """Raise `RefusedError` unless the user agrees."""
    reasons = []
    for item in _files(found):
        why = "is denied by a rule, so keep it only if you made it"
        text = f"{context.display_path(item.path)} {why if item.is_denied else 'is protected'}"
        reasons.append(
            ApprovalReason(
                "edit", str(item.path), text, always_ask=True, may_break_deny=item.is_denied
            )
        )
    detail = "\n\n".join(_shown(item, context) for item in _files(found))
    await context.guard.authorize(reasons, title, detail)


def names_of(found: list[SetAside], context: ToolContext) -> str:
    return sanitize_unicode(", ".join(context.display_path(item.path) for item in _files(found)))


async def disarm_repositories(
    new: set[Path], known: set[Path], grant: Grant, context: ToolContext
) -> str:
    """Tell the user what was disabled in new repositories, and return a note for the model."""
    if not new or grant.mode == "outside":
        return ""
    if not (renamed := await asyncio.shield(asyncio.to_thread(disarm, new, known))):
        return ""
    names = sanitize_unicode(", ".join(map(context.display_path, renamed)))
    context.notify(
        "A new repository had settings or hooks that git would run outside the sandbox. "
        f"Keel has disabled them. If you want them, rename these back: {names}"
    )
    return _prompt("repository-disarmed", paths=names)


async def offer(
    found: list[SetAside], context: ToolContext, may_ask: bool
) -> tuple[list[FileChange], str]:
    """Ask about the files. Return those that were put back, and a note for the model."""
    names = names_of(found, context)
    if any(item.is_denied for item in found):
        return [], _prompt("set-aside-denied", paths=names)
    if not may_ask:
        return [], _prompt("set-aside", paths=names, refusal="")
    try:
        await ask_to_keep(found, "Keep these changes, which a command made?", context)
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
    if item.content.kind is None or item.path != item.change.path:
        return sanitize_unicode(f"=== {context.display_path(item.path)}\n(removed)")
    text = Text.of(item.content.data)
    kind = "a link to " if item.content.kind == "link" else ""
    body = f"{kind}{text.text}" if text else f"({item.content.kind}, not text)"
    return sanitize_unicode(f"=== {context.display_path(item.change.path)}\n{body}")
