"""The current session as a list of chat items, and the updates that keep a copy of it in step."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from keel.agent.runtime import Runtime
from keel.app.completion import Completer, Completion
from keel.app.session import Session
from keel.app.sessions import Sessions
from keel.app.views.timeline import TimelineItem, TimelineKind, changed_names, reply_items
from keel.app.views.transcript import Transcript
from keel.conversation.entries import ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_invisible
from keel.conversation.parts import parse_arguments
from keel.workspace.folders import absolute_path

PAGE_SIZE = 200
"""How many items a chat begins with, and how many more each request for earlier ones adds."""
_PROSE_KINDS = ("text", "reasoning", "summary", "prompt")
_PLACE = re.compile(r"(?s)(.*?)(?:(?::|#L)(\d{1,9})(?:[:-]L?\d+)*)?")


class ChatItem(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """These types are also the `keel/chat` notification, so their field names are public."""

    kind: TimelineKind
    text: str
    labels: tuple[str, ...] = ()
    status: str = ""
    position: int | None = None
    pinned: bool = False
    detail: bool = False
    """`Chat.detail` has more to show."""
    link: str | None = None
    cut: bool = False
    """The link leads to the whole of an output that was cut short."""
    added: int = 0
    removed: int = 0
    exit_code: int = 0
    changed: tuple[str, ...] = ()
    """The names of the files that a command changed. A long list ends with a count."""
    outside_sandbox: bool = False
    """The command had full access, although there is a sandbox."""


class ItemChange(Struct, omit_defaults=True):
    """Either puts `item` at the index, or appends to the text of the item that is there."""

    index: int
    item: ChatItem | None = None
    append: str = ""


class ChatUpdate(Struct, omit_defaults=True):
    first: int
    """The index of the first item that was sent."""
    length: int
    changes: list[ItemChange]
    session: str | None = None
    reset: bool = False


class ItemDetail(Struct):
    text: str
    language: Literal["diff", "text", "markdown"]


class Chat:
    def __init__(self, runtime: Runtime, sessions: Sessions) -> None:
        self._runtime, self._sessions = runtime, sessions
        self._completer = Completer()
        self._session_id: str | None = None
        self._first, self._page_size, self._needs_reset = 0, PAGE_SIZE, True
        self._sent: list[tuple[TimelineItem, ChatItem]] = []

    async def items(self, session: Session) -> list[ChatItem]:
        transcript = await session.transcript()
        return [_chat_item(item, transcript) for item in await _timeline(session)]

    async def resend(self, earlier: bool = False) -> None:
        """Have the next update start afresh, with another page of items if `earlier` is set."""
        if session := await self._sessions.current():
            await self._sessions.reload(session.id)
        self._page_size = len(self._sent) + PAGE_SIZE if earlier else PAGE_SIZE
        self._needs_reset = True

    async def next_update(self) -> ChatUpdate | None:
        """Return what has changed in the current session since the last call, if anything."""
        session = await self._sessions.current()
        transcript = await session.transcript() if session else None
        id, timeline = (session.id, await _timeline(session)) if session else (None, [])
        if id != self._session_id or (self._first and len(timeline) <= self._first):
            self._page_size, self._needs_reset = PAGE_SIZE, True
        if reset := self._needs_reset:
            self._session_id, self._needs_reset, self._sent = id, False, []
            self._first = max(len(timeline) - self._page_size, 0)
        count, page, changes = len(self._sent), timeline[self._first :], []
        if session and transcript:
            changes = list(self._changes(page, transcript))
        if reset or changes or count != len(self._sent):
            return ChatUpdate(self._first, len(timeline), changes, id, reset)
        return None

    async def detail(self, index: int) -> ItemDetail:
        """Return a call's diff or output, or what the model was told at a context change."""
        timeline = await _timeline(session) if (session := await self._sessions.current()) else []
        if not 0 <= index < len(timeline):
            raise KeelError("The chat has changed, and no longer has that item.")
        detail = _detail(timeline[index])
        return replace(detail, text=escape_invisible(detail.text.replace("\r\n", "\n")))

    async def complete(self, text: str) -> Completion:
        """Complete the `@` mention or slash command at the end of `text`."""
        session = await self._sessions.current()
        builder, _ = await self._runtime.builder_and_branch(session.id if session else None, None)
        return await self._completer.complete(text, builder)

    async def find_file(self, name: str) -> Path | None:
        """Find the file that a model named. It often gives only the end of a path that it read."""
        if "\0" in name:
            return None
        session = await self._sessions.current()
        state = await session.state() if session else None
        path = absolute_path(name, (state.project if state else self._runtime.project()).folder)
        if state is None or self._runtime.workspace.files.exists(path):
            return path
        results = (entry for entry in reversed(state.log.branch) if isinstance(entry, ToolResult))
        touched = (Path(file) for result in results for file in result.touched)
        return next((file for file in touched if file.as_posix().endswith(f"/{name}")), None)

    def _changes(self, page: list[TimelineItem], transcript: Transcript) -> Iterator[ItemChange]:
        del self._sent[len(page) :]
        for offset, item in enumerate(page):
            sent_item, old = self._sent[offset] if offset < len(self._sent) else (None, None)
            if item is sent_item:
                continue
            new, index = _chat_item(item, transcript), self._first + offset
            self._sent[offset : offset + 1] = [(item, new)]
            if not (old and new.text.startswith(old.text) and replace(new, text=old.text) == old):
                yield ItemChange(index, new)
            elif new != old:
                yield ItemChange(index, append=new.text[len(old.text) :])


def split_place(place: str) -> tuple[str, int | None]:
    """Split a place such as `src/a.py:12` into the file's name and its line, counted from 0."""
    match = _PLACE.fullmatch(place.strip())
    assert match
    line = int(match[2] or 0)
    return match[1], line - 1 if line else None


async def _timeline(session: Session) -> list[TimelineItem]:
    """Return the stored timeline, followed by the reply that is arriving."""
    stored, streaming = (await session.transcript()).timeline, (await session.state()).log.streaming
    return [*stored.items, *(reply_items(streaming) if streaming else ())]


def _chat_item(item: TimelineItem, transcript: Transcript) -> ChatItem:
    result = item.entry if isinstance(item.entry, ToolResult) else None
    diff_markers = [line[:1] for line in result.diff.split("\n")] if result else []
    text = item.text
    return ChatItem(
        kind=item.kind,
        text=text if item.kind in _PROSE_KINDS else escape_invisible(text),
        labels=tuple(map(escape_invisible, item.labels)),
        status=item.status,
        position=item.message,
        pinned=item.pinned,
        detail=bool(item.call or any(section.text for section in item.sections)),
        link=transcript.link_of(item),
        cut=bool(result and result.output),
        added=diff_markers.count("+"),
        removed=diff_markers.count("-"),
        exit_code=(result.exit_code or 0) if result else 0,
        changed=changed_names(result.changed, transcript.folder) if result else (),
        outside_sandbox=bool(result and result.sandbox == "outside"),
    )


def _detail(item: TimelineItem) -> ItemDetail:
    result = item.entry if isinstance(item.entry, ToolResult) else None
    if result and result.diff:
        return ItemDetail(result.diff, "diff")
    if item.call:
        arguments = _format_arguments(item.call.arguments)
        return ItemDetail(f"{arguments}\n\n{result.text if result else ''}".strip(), "text")
    return ItemDetail("\n\n".join(section.text for section in item.sections), "markdown")


def _format_arguments(json_text: str) -> str:
    try:
        arguments = parse_arguments(json_text).items()
    except (ValueError, AttributeError):
        return json_text
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments
    )
