"""The command that lists the agent's notes."""

from typing import Any

from keel.conversation.text import well_formed
from keel.lsp.commands.command import Commands, Near
from keel.lsp.focus import file_at
from keel.lsp.window import Window


async def show_memory(window: Window, given: Near) -> dict[str, Any]:
    project = window.service.project(file_at(window, given.uri))
    notes, enabled = project.memory.notes(), project.settings.memory
    names = ", ".join(path.name for path in notes) or "none"
    words = f"{'' if enabled else 'Memory is off. '}Notes in {project.memory.folder}: {names}"
    window.client.tell(well_formed(words))
    return {
        "enabled": enabled,
        "folder": project.memory.folder.as_uri(),
        "notes": [{"name": well_formed(path.stem), "uri": path.as_uri()} for path in notes],
    }


COMMANDS: Commands = {
    "keel.showMemory": (Near, show_memory),
}
