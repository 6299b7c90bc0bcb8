"""`memory`: writes or deletes a note that later sessions are told of."""

import re
from pathlib import Path

from msgspec import Struct

from keel.config.text import read_text
from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.text import well_formed
from keel.locations import data_folder, private
from keel.tools.tool import Action, Output, Tool, ToolContext, argument, ready
from keel.wording import Wording
from keel.workspace.diffs import unified
from keel.workspace.disk import write_atomically
from keel.workspace.write_lock import write_lock

_say = Wording("tools/memory")

LARGEST_NOTE = 8000
"""In bytes."""
_NAME = re.compile(r"\w[\w .-]{0,59}")


class Note(Struct):
    name: str
    content: str
    """Empty to delete the note."""


async def memory(call: Note, context: ToolContext) -> Action:
    if not context.settings.memory:
        raise RefusedError(_say("off"))
    if context.guard.policy.read_only:
        raise RefusedError(_say("read-only"))
    name, text = call.name.removesuffix(".md"), well_formed(call.content).strip()
    if not _NAME.fullmatch(name):
        raise ToolError(_say("bad-name"))
    if len(text.encode()) > LARGEST_NOTE:
        raise ToolError(_say("too-long", most=LARGEST_NOTE))
    path, after = context.memory.folder / f"{name}.md", text and f"{text}\n"
    before = _saved_text(path, context)
    if before is None and not after:
        raise ToolError(_say("missing", name=name))
    if after and after == before:
        return ready(Output(_say("unchanged")))

    title = f"Keep the note {path} for later sessions?" if after else f"Delete the note {path}?"
    await context.guard.permit("memory", name, title, unified(before or "", after), None)

    async def run() -> Output:
        private(data_folder())
        private(path.parent)
        async with write_lock(path):
            if _saved_text(path, context) != before:
                raise ToolError(_say("changed", path=path))
            if not after:
                path.unlink()
                return Output(_say("deleted"))
            write_atomically(path, after.encode())
        return Output(_say("saved"))

    return run


MEMORY = Tool("memory", Note, memory, title=argument("name"))


def _saved_text(path: Path, context: ToolContext) -> str | None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise ToolError(_say("not-a-file", path=path))
    if context.files.editor.buffers.get(path) and context.files.unsaved(path) is not None:
        raise ToolError(_say("unsaved", path=path))
    return read_text(path) if path.exists() else None
