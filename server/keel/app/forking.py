"""Copies a session's log into a new session, whose requests then begin as the original's do."""

import shutil

import msgspec
from msgspec.structs import replace

from keel.agent.session_state import SessionState
from keel.conversation.entries import (
    Entry,
    Reminder,
    Reply,
    ToolResult,
    Undo,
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
    """They are read from the store, without the lock, since another window may hold it."""
    entries = store.entries(session)
    if before is not None:
        if before not in (entry.position for entry in active_branch(entries)):
            raise KeelError(f"There is no message at position {before} to fork at.")
        del entries[before:]
    branch = active_branch(entries)
    if (reply := find_latest(branch, Reply)) and _is_open(reply, branch):
        del entries[reply.position :]
    # The journal stays behind, so no undo may name its rows.
    return [replace(each, rows=()) if isinstance(each, Undo) else each for each in entries]


def copy_into_fork(fork: SessionState, original: SessionState, entries: list[Entry]) -> None:
    """The caller holds the fork's lock."""
    stored, plan = msgspec.json.encode(entries), original.request_builder.plan_file
    outputs = (each for each in original.outputs.folder.glob("*") if each.name.encode() in stored)
    copies = {each: fork.outputs.folder / each.name for each in outputs}
    if plan.exists():
        copies[plan] = fork.request_builder.plan_file
    with translate_errors(fork.outputs.folder):
        for source, target in copies.items():
            ensure_private_folder(target.parent)
            shutil.copy(source, target)
    told = _prompt("forked", outputs=fork.outputs.folder, plan=fork.request_builder.plan_file)
    fork.log.append(*entries, *[Reminder("forked", told)] * bool(copies))


def _is_open(reply: Reply, branch: list[Entry]) -> bool:
    """Whether its step is still going on."""
    if reply.finish is None:
        return reply is branch[-1]
    answered = {entry.call_id for entry in branch if isinstance(entry, ToolResult)}
    return any(call.id not in answered for call in reply.calls)
