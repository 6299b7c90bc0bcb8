"""The commands that show, keep, revert and undo the agent's changes."""

from pathlib import Path
from typing import Any

from lsprotocol.types import MessageType
from msgspec import Struct

from keel.agent.changes.review import Reversal
from keel.agent.views.timeline import turn_prompts
from keel.conversation.errors import KeelError
from keel.lsp.commands.command import Commands, Named, Near, Shown, show
from keel.lsp.commands.hunk_choice import Choosing, hunks_chosen, newest_first, required_file
from keel.lsp.features.hunks import Pending, pending_in
from keel.lsp.focus import file_at
from keel.lsp.pages.page import BeforePage, ChangesPage, before_name
from keel.lsp.window import Window
from keel.workspace.diffs import lines_of
from keel.workspace.folders import shown


class Reverting(Choosing):
    reason: str = ""


class Comparing(Named, kw_only=True):
    uri: str
    show: bool = True


class Undoing(Named):
    to: int | None = None
    line: int | None = None
    """Of the transcript, from 0: another way to name the prompt."""
    files: bool = True
    conversation: bool = True


class ListedHunk(Struct):
    session: str
    id: int
    line: int
    count: int
    edited: bool
    old: list[str]


class ChangedFile(Struct):
    uri: str
    name: str
    kind: str
    added: int
    removed: int
    before: str
    hunks: list[ListedHunk]


class Reversed(Struct, omit_defaults=True):
    files: list[str]
    conflicts: list[str]
    commands: list[str]
    prompt: str | None
    session: str | None = None


async def keep(window: Window, given: Choosing) -> None:
    for session, choice in await hunks_chosen(window, given):
        await (await window.service.review(session)).keep(choice)
        window.changes_moved(session)


async def revert(window: Window, given: Reverting) -> Reversed:
    whole = Reversal()
    for session, choice in await hunks_chosen(window, given):
        part = await (await window.service.review(session)).revert(choice, given.reason)
        whole.files += [path for path in part.files if path not in whole.files]
        whole.conflicts += part.conflicts
        window.changes_moved(session)
    return _reported(window, whole)


async def undo(window: Window, given: Undoing) -> Reversed:
    if not (given.files or given.conversation):
        raise KeelError("Undo needs `files`, `conversation` or both.")
    session, to = await window.meant(given.session, window.last_active), given.to
    if given.line is not None:
        if to is not None:
            raise KeelError("Give `to` or `line`, not both.")
        to = (await window.pages.contents.transcript(session)).turn_at(given.line)
        if to is None:
            raise KeelError("This line is not part of a turn.")
    reversal = await window.service.undo(session, to, given.files, given.conversation)
    return _reported(window, reversal, session)


async def redo(window: Window, given: Named) -> Reversed:
    session = await window.meant(given.session, window.last_active)
    reversal = await window.service.redo(session)
    return _reported(window, reversal, session)


async def prompts(window: Window, given: Named) -> dict[str, Any]:
    session = await window.service.session(await window.meant(given.session, window.last_active))
    found = [{"position": p.position, "text": p.text} for p in turn_prompts(session.log.branch)]
    return {"session": session.id, "prompts": found}


async def changes(window: Window, given: Near) -> list[ChangedFile]:
    if given.uri:
        paths = [path.resolve()] if (path := file_at(window, given.uri)) else []
    else:
        paths = sorted({p for each in await window.used_sessions() for p in each.journal.paths()})
    pending = {path: await pending_in(window, path) for path in paths}
    return [await _described(window, path, hunks) for path, hunks in pending.items() if hunks]


async def show_changes(window: Window, given: Named) -> Shown:
    return await show(window, ChangesPage(await window.meant(given.session, window.last_active)))


async def show_before(window: Window, given: Comparing) -> Shown:
    path = required_file(window, given.uri)
    if not (pending := await pending_in(window, path, given.session)):
        raise KeelError(f"{path.name} has no changes to review.")
    page = BeforePage(newest_first(window, pending)[0], before_name(path.resolve()))
    return await show(window, page) if given.show else Shown(await window.pages.publish(page))


COMMANDS: Commands = {
    "keel.keep": (Choosing, keep),
    "keel.revert": (Reverting, revert),
    "keel.undo": (Undoing, undo),
    "keel.redo": (Named, redo),
    "keel.prompts": (Named, prompts),
    "keel.changes": (Near, changes),
    "keel.showChanges": (Named, show_changes),
    "keel.showBefore": (Comparing, show_before),
}


async def _described(window: Window, path: Path, pending: list[Pending]) -> ChangedFile:
    session, hunks = newest_first(window, pending)[0], [_listed(each) for each in pending]
    return ChangedFile(
        uri=window.documents.uri_of(path),
        name=shown(path, window.service.workspace.home_for(path)),
        kind=await (await window.service.review(session)).kind_of(path),
        added=sum(each.count for each in hunks),
        removed=sum(len(each.old) for each in hunks),
        before=await window.pages.publish(BeforePage(session, before_name(path))),
        hunks=hunks,
    )


def _listed(pending: Pending) -> ListedHunk:
    hunk = pending.hunk
    count, old = len(lines_of(hunk.new)), [line.rstrip("\r\n") for line in lines_of(hunk.old)]
    return ListedHunk(pending.session, hunk.id, hunk.line, count, hunk.edited, old)


def _reported(window: Window, reversal: Reversal, session: str | None = None) -> Reversed:
    is_partial = reversal.conflicts or reversal.commands
    taken_back = "" if reversal.prompt is None else "Took the prompt back. "
    level = MessageType.Warning if is_partial else MessageType.Info
    window.client.tell(f"{taken_back}{reversal}", level)
    files = [window.documents.uri_of(path) for path in reversal.files]
    return Reversed(files, reversal.conflicts, reversal.commands, reversal.prompt, session)
