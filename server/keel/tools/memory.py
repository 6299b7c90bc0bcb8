"""The `memory` tool: writes or deletes a note that later sessions are told about."""

import re
from pathlib import Path

from msgspec import Struct

from keel.config.text_files import read_text
from keel.conversation.errors import RefusedError, ToolError
from keel.locations import data_folder, ensure_private_folder
from keel.prompt_files import PromptFile
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, argument, ready
from keel.workspace.diffs import unified_diff
from keel.workspace.disk import write_atomically
from keel.workspace.write_lock import write_lock

_prompt = PromptFile("tools/memory")

MAX_NOTE_BYTES = 8000
_NAME = re.compile(r"\w[\w .-]{0,59}")


class Note(Struct):
    name: str
    content: str
    """Empty to delete the note."""


async def memory(call: Note, context: ToolContext) -> Action:
    if not context.settings.memory:
        raise RefusedError(_prompt("off"))
    if context.guard.policy.read_only:
        raise RefusedError(_prompt("read-only"))
    name, text = call.name.removesuffix(".md"), call.content.strip()
    if not _NAME.fullmatch(name):
        raise ToolError(_prompt("bad-name"))
    if len(text.encode()) > MAX_NOTE_BYTES:
        raise ToolError(_prompt("too-long", most=MAX_NOTE_BYTES))
    path, after = context.memory.folder / f"{name}.md", text and f"{text}\n"
    before = _saved_text(path, context)
    if before is None and not after:
        raise ToolError(_prompt("missing", name=name))
    if after and after == before:
        return ready(ToolOutcome(_prompt("unchanged")))

    title = f"Keep the note {path} for later sessions?" if after else f"Delete the note {path}?"
    diff = unified_diff(before or "", after)
    await context.guard.authorize_or_ask("memory", name, title, diff, None)

    async def run() -> ToolOutcome:
        ensure_private_folder(data_folder())
        ensure_private_folder(path.parent)
        async with write_lock(path):
            if _saved_text(path, context) != before:
                raise ToolError(_prompt("changed", path=path))
            if not after:
                path.unlink()
                return ToolOutcome(_prompt("deleted"))
            write_atomically(path, after.encode())
        return ToolOutcome(_prompt("saved"))

    return run


MEMORY = Tool("memory", Note, memory, title=argument("name"))


def _saved_text(path: Path, context: ToolContext) -> str | None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise ToolError(_prompt("not-a-file", path=path))
    if context.files.editor.buffers.get(path) and context.files.unsaved_text(path) is not None:
        raise ToolError(_prompt("unsaved", path=path))
    return read_text(path) if path.exists() else None
