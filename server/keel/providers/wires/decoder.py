"""What the three reply formats share."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import Continuation, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.text import sanitize_unicode
from keel.conversation.usage import Finish, StopReason, Usage
from keel.providers.model import Model
from keel.providers.wires.json_values import compact_json_object, sanitize_json

Prose = type[Text] | type[Reasoning]


@dataclass(eq=False)
class PartialToolCall:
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

    def __init__(self, model: Model, request: ModelRequest) -> None:
        self.model = model
        self.request = request
        self.stop: StopReason | None = None
        """Set once the server has said that the reply is over."""
        self.detail = ""
        self.usage = Usage()
        self.partial_calls: list[PartialToolCall] = []
        self.call_ids: set[str] = set()
        self.open_part: Prose | None = None
        """The kind of the last part, while more text would join it."""
        self._half = ""
        self._arguments_sent: dict[tuple[str, str] | None, list[str]] = {}

    @abstractmethod
    def feed(self, event: object) -> Iterator[ReplyPart]: ...

    def flush(self) -> Iterator[ReplyPart]:
        """The calls that no event has closed."""
        for draft in reversed(list(self.partial_calls)):
            if self._was_restarted(draft):
                self.partial_calls.remove(draft)
        for draft in list(self.partial_calls):
            yield from self.emit_call(draft)

    def finish(self) -> Finish:
        assert self.stop is not None
        cost = self.model.cost(self.usage) if self.usage.input else None
        return Finish(self.stop, self.usage, cost, sanitize_unicode(self.detail))

    def emit_text(self, kind: Prose, text: str | None) -> Iterator[ReplyPart]:
        if not text:
            return
        text, self._half = self._half + text, ""
        # The two halves of a surrogate pair can arrive in two events.
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        if text:
            self.open_part = kind
            yield kind(sanitize_unicode(text))

    def close_part(self, kind: Prose, continuation: Continuation) -> ReplyPart:
        self.open_part = None
        return kind("", sanitize_json(continuation))

    def find_partial_call(self, key: int | str | None) -> PartialToolCall | None:
        return next((draft for draft in reversed(self.partial_calls) if draft.key == key), None)

    def emit_call(self, draft: PartialToolCall) -> Iterator[ToolCall]:
        """Yield the finished call, unless the stream has already delivered the same one."""
        self.partial_calls.remove(draft)
        self.open_part = None
        arguments = sanitize_unicode("".join(draft.pieces)) or "{}"
        if draft.identity:
            earlier = self._arguments_sent.setdefault(draft.identity, [])
            if any(_same_arguments(arguments, other) for other in earlier):
                return
            earlier.append(arguments)
        call_id = sanitize_unicode(draft.id)
        if not call_id or call_id in self.call_ids:
            call_id = f"call_{secrets.token_hex(12)}"
        self.call_ids.add(call_id)
        # A request with a nameless call in its history would be refused.
        name = sanitize_unicode(draft.name) or "unnamed"
        yield ToolCall(call_id, name, arguments, sanitize_json(draft.continuation))

    def _was_restarted(self, draft: PartialToolCall) -> bool:
        """Whether the stream broke off this call and sent it again from its beginning."""
        if not draft.identity:
            return False
        twins = [
            other for other in self.partial_calls if other.id == draft.id and other is not draft
        ]
        texts = ["".join(twin.pieces) for twin in twins if twin.identity == draft.identity]
        texts += self._arguments_sent.get(draft.identity, [])
        start = "".join(draft.pieces)
        return any(text.startswith(start) for text in texts)

    def record_usage(
        self, *, fresh: int, read: int, written: int, long: int | None, output: int
    ) -> None:
        """`long` is the part of `written` with the long lifetime, where the server tells."""
        if long is None:
            long = written if self.request.cache == "long" else 0
        self.usage = Usage(max(fresh, 0), read, max(written - long, 0), long, output)


def _same_arguments(first: str, second: str) -> bool:
    """A call that is sent again may be spaced differently."""
    return (compact_json_object(first) or first) == (compact_json_object(second) or second)
