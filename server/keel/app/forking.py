"""Copies a session's log into a new session, so that both share the same request prefix."""

import shutil

import msgspec

from keel.agent.session_state import SessionState
from keel.conversation.entries import (
    Entry,
    Reminder,
    Reply,
    ToolResult,
    active_branch,
    find_latest,
)
from keel.conversation.errors import KeelError
from keel.locations import ensure_private_folder
from keel.prompt_files import PromptFile
from keel.store.errors import translate_errors
from keel.store.store import Store

_prompt = PromptFile("titles")


def entries_to_fork(store: Store, session: str, before: int | None) -> list[Entry]:
    """Read the entries to copy. This takes no lock, since another process may hold it."""
    entries = store.entries(session)
    if before is not None:
        if before not in (entry.position for entry in active_branch(entries)):
            raise KeelError(f"There is no message at position {before} to fork at.")
        del entries[before:]
    branch = active_branch(entries)
    if (reply := find_latest(branch, Reply)) and _is_unfinished(reply, branch):
        del entries[reply.position :]
    return entries


def copy_into_fork(fork: SessionState, original: SessionState, entries: list[Entry]) -> None:
    """Copy the entries, their saved outputs and the plan. The caller holds the fork's lock."""
    encoded, plan = msgspec.json.encode(entries), original.request_builder.plan_file
    outputs = (file for file in original.outputs.folder.glob("*") if file.name.encode() in encoded)
    copies = {file: fork.outputs.folder / file.name for file in outputs}
    if plan.exists():
        copies[plan] = fork.request_builder.plan_file
    with translate_errors(fork.outputs.folder):
        for source, target in copies.items():
            ensure_private_folder(target.parent)
            shutil.copy(source, target)
    if copies:
        text = _prompt("forked", outputs=fork.outputs.folder, plan=fork.request_builder.plan_file)
        entries = [*entries, Reminder("forked", text)]
    fork.log.append(*entries)


def _is_unfinished(reply: Reply, branch: list[Entry]) -> bool:
    """Return True if the reply is still streaming, or has tool calls without results."""
    if reply.finish is None:
        return reply is branch[-1]
    answered = {entry.call_id for entry in branch if isinstance(entry, ToolResult)}
    return any(call.id not in answered for call in reply.calls)
