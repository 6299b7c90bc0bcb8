"""What the three reply formats share."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from keel.conversation.parts import Continuation, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.request import Request
from keel.conversation.text import well_formed
from keel.conversation.usage import Finish, Stop, Usage
from keel.providers.model import Model
from keel.providers.wires.values import as_object, scrubbed

Prose = type[Text] | type[Reasoning]


@dataclass(eq=False)
class Draft:
    """A tool call that is still arriving."""

    key: int | str | None
    """What the stream refers to it by."""
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    continuation: Continuation | None = None

    @property
    def identity(self) -> tuple[str, str] | None:
        """Calls with equal identities and arguments are one call. None if it has no id."""
        known_as = self.id or (self.key if isinstance(self.key, str) else "")
        return (known_as, self.name) if known_as else None


class Decoder(ABC):
    """Reads the events of one reply. An event of the wrong shape raises `ValueError`."""

    def __init__(self, model: Model, request: Request) -> None:
        self.model = model
        self.request = request
        self.stop: Stop | None = None
        """Set once the server has said that the reply is over."""
        self.detail = ""
        self.usage = Usage()
        self.drafts: list[Draft] = []
        self.call_ids: set[str] = set()
        self.open: Prose | None = None
        """The kind of the last part, while more text would join it."""
        self._half = ""
        self._arguments_sent: dict[tuple[str, str] | None, list[str]] = {}

    @abstractmethod
    def feed(self, event: object) -> Iterator[ReplyPart]: ...

    def rest(self) -> Iterator[ReplyPart]:
        """The calls that no event has closed."""
        for draft in reversed(list(self.drafts)):
            if self._was_restarted(draft):
                self.drafts.remove(draft)
        for draft in list(self.drafts):
            yield from self.call(draft)

    def finish(self) -> Finish:
        assert self.stop is not None
        cost = self.model.cost(self.usage) if self.usage.input else None
        return Finish(self.stop, self.usage, cost, well_formed(self.detail))

    def write(self, kind: Prose, text: str | None) -> Iterator[ReplyPart]:
        if not text:
            return
        text, self._half = self._half + text, ""
        # The two halves of a surrogate pair can arrive in two events.
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        if text:
            self.open = kind
            yield kind(well_formed(text))

    def close(self, kind: Prose, continuation: Continuation) -> ReplyPart:
        self.open = None
        return kind("", scrubbed(continuation))

    def draft(self, key: int | str | None) -> Draft | None:
        return next((draft for draft in reversed(self.drafts) if draft.key == key), None)

    def call(self, draft: Draft) -> Iterator[ToolCall]:
        """Yield the finished call, unless the stream has already delivered the same one."""
        self.drafts.remove(draft)
        self.open = None
        arguments = well_formed("".join(draft.pieces)) or "{}"
        if draft.identity:
            earlier = self._arguments_sent.setdefault(draft.identity, [])
            if any(_same_arguments(arguments, other) for other in earlier):
                return
            earlier.append(arguments)
        call_id = well_formed(draft.id)
        if not call_id or call_id in self.call_ids:
            call_id = f"call_{secrets.token_hex(12)}"
        self.call_ids.add(call_id)
        # A request with a nameless call in its history would be refused.
        name = well_formed(draft.name) or "unnamed"
        yield ToolCall(call_id, name, arguments, scrubbed(draft.continuation))

    def _was_restarted(self, draft: Draft) -> bool:
        """Whether the stream broke off this call and sent it again from its beginning."""
        if not draft.identity:
            return False
        twins = [other for other in self.drafts if other.id == draft.id and other is not draft]
        texts = ["".join(twin.pieces) for twin in twins if twin.identity == draft.identity]
        texts += self._arguments_sent.get(draft.identity, [])
        start = "".join(draft.pieces)
        return any(text.startswith(start) for text in texts)

    def tally(self, *, fresh: int, read: int, written: int, long: int | None, output: int) -> None:
        """`long` is the part of `written` with the long lifetime, where the server tells."""
        if long is None:
            long = written if self.request.cache == "long" else 0
        self.usage = Usage(max(fresh, 0), read, max(written - long, 0), long, output)


def _same_arguments(first: str, second: str) -> bool:
    """A call that is sent again may be spaced differently."""
    return (as_object(first) or first) == (as_object(second) or second)
