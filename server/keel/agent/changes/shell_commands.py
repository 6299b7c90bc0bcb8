"""Finds the shell commands that a session ran, and the files that changed while they ran."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keel.agent.session_state import SessionState
from keel.conversation.entries import Entry, Reply, ToolResult, ToolStart
from keel.tools.registry import describe_call
from keel.tools.searching.ripgrep import list_files

# File times lag behind the clock by up to one tick.
_TICK_SECONDS = 0.01


@dataclass(frozen=True, slots=True)
class ExecutedCommand:
    text: str
    began: float
    ended: float


def executed_commands(entries: Iterable[Entry]) -> list[ExecutedCommand]:
    texts: dict[str, str] = {}
    began: dict[str, float] = {}
    commands = []
    for entry in entries:
        if isinstance(entry, Reply):
            texts = {
                call.id: describe_call(call).subject
                for call in entry.calls
                if call.name.lower() == "bash"
            }
        elif isinstance(entry, ToolStart) and entry.call_id in texts:
            began[entry.call_id] = entry.at
        elif isinstance(entry, ToolResult) and entry.call_id in began and entry.status != "refused":
            text = texts[entry.call_id]
            commands.append(ExecutedCommand(text, began.pop(entry.call_id), entry.at))
    return commands


async def files_changed_by_commands(session: SessionState) -> list[Path]:
    """Return the files whose change time falls within a command's run.

    This is worked out on request, so it does not slow commands down. It misses ignored and deleted
    files, and those that were changed again later.
    """
    if not (commands := executed_commands(session.log.entries)):
        return []
    folder = session.project.folder
    names, _ = await list_files(folder)

    journal = session.journal
    edited = {path: journal.latest(path).at + _TICK_SECONDS for path in journal.paths()}

    def during_a_command(path: Path) -> bool:
        with suppress(OSError):
            changed = path.stat().st_ctime
            is_during = any(run.began - _TICK_SECONDS <= changed <= run.ended for run in commands)
            return is_during and changed > edited.get(path, 0)
        return False

    paths = (folder / name for name in sorted(names))
    return await asyncio.to_thread(lambda: list(filter(during_a_command, paths)))
