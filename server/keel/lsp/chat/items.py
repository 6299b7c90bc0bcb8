"""Keeps a client's chat equal to the current session, by sending what has changed."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from keel.agent.session import Session
from keel.agent.views.timeline import Kind, Moment, said
from keel.agent.views.transcript import Transcript
from keel.conversation.entries import ToolResult
from keel.conversation.escaping import visible
from keel.conversation.text import well_formed

PAGE = 200
"""How many items a chat begins with, and how many more "earlier" brings."""
_PROSE = ("text", "reasoning", "summary", "prompt")


class Item(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    text: str
    labels: tuple[str, ...] = ()
    status: str = ""
    position: int | None = None
    pinned: bool = False
    detail: bool = False
    link: str | None = None
    cut: bool = False
    added: int = 0
    removed: int = 0


class Change(Struct, omit_defaults=True):
    index: int
    item: Item | None = None
    append: str = ""


class Changes(Struct, omit_defaults=True):
    first: int
    length: int
    changes: list[Change]
    session: str | None = None
    reset: bool = False


class Chat:
    """What one client holds."""

    def __init__(self) -> None:
        self._session: str | None = None
        self._first, self._page, self._is_due_whole = 0, PAGE, True
        self._sent: list[tuple[Moment, Item]] = []

    def resend(self, earlier: bool) -> None:
        self._page, self._is_due_whole = len(self._sent) + PAGE if earlier else PAGE, True

    def changes(self, shown: tuple[Session, Transcript] | None, is_asking: bool) -> Changes | None:
        """Those since the last call. While the session asks the user, its calls only wait."""
        id, moments = (shown[0].id, moments_of(*shown)) if shown else (None, [])
        if id != self._session or (self._first and len(moments) <= self._first):
            self.resend(earlier=False)
        if reset := self._is_due_whole:
            self._session, self._is_due_whole, self._sent = id, False, []
            self._first = max(len(moments) - self._page, 0)
        held = len(self._sent)
        page = moments[self._first :]
        changes = list(self._differences(page, shown[1], is_asking)) if shown else []
        if not (reset or changes or held != len(self._sent)):
            return None
        return Changes(self._first, len(moments), changes, id, reset)

    def _differences(
        self, moments: list[Moment], transcript: Transcript, is_asking: bool
    ) -> Iterator[Change]:
        sent = self._sent
        del sent[len(moments) :]
        for at, moment in enumerate(moments):
            known, old = sent[at] if at < len(sent) else (None, None)
            is_running = moment.status == "running"
            if moment is known and not is_running:
                continue
            new, index = _item(moment, transcript), self._first + at
            if is_running and is_asking:
                new = replace(new, status="waiting")
            sent[at : at + 1] = [(moment, new)]
            if not (old and new.text.startswith(old.text) and replace(new, text=old.text) == old):
                yield Change(index, new)
            elif new != old:
                yield Change(index, append=new.text[len(old.text) :])


def moments_of(session: Session, transcript: Transcript) -> list[Moment]:
    """With those of the reply that is arriving."""
    streaming = session.log.streaming
    return [*transcript.timeline.moments, *(said(streaming) if streaming else ())]


def _item(moment: Moment, transcript: Transcript) -> Item:
    result = moment.entry if isinstance(moment.entry, ToolResult) else None
    signs = [line[:1] for line in result.diff.split("\n")] if result else []
    text = well_formed(moment.text)
    return Item(
        kind=moment.kind,
        text=text if moment.kind in _PROSE else visible(text),
        labels=tuple(map(visible, moment.labels)),
        status=moment.status,
        position=moment.message,
        pinned=moment.pinned,
        detail=bool(moment.call or any(section.text for section in moment.sections)),
        link=transcript.link_of(moment),
        cut=bool(result and result.output),
        added=signs.count("+"),
        removed=signs.count("-"),
    )
