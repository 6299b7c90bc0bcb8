"""The base class for decoding a streamed reply in any wire format."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import Continuation, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.text import sanitize_unicode, sanitize_value
from keel.conversation.usage import Finish, StopReason, Usage
from keel.providers.model import Model
from keel.providers.wires.json_values import compact_json_object

TextPartType = type[Text] | type[Reasoning]


@dataclass(eq=False)
class PartialToolCall:
    """A tool call that is still arriving."""

    key: int | str | None
    """The index or item id by which the stream refers to the call."""
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    continuation: Continuation | None = None

    @property
    def identity(self) -> tuple[str, str] | None:
        """Calls with equal identities and arguments are one call. None if it has no id."""
        stream_id = self.id or (self.key if isinstance(self.key, str) else "")
        return (stream_id, self.name) if stream_id else None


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
        self.open_part: TextPartType | None = None
        """The type of the last part, as long as more text would be appended to it."""
        self._pending_surrogate = ""
        self._emitted_arguments: dict[tuple[str, str] | None, list[str]] = {}

    @abstractmethod
    def feed(self, event: object) -> Iterator[ReplyPart]: ...

    def flush(self) -> Iterator[ReplyPart]:
        """Yield the calls that no event has closed."""
        for call in reversed(list(self.partial_calls)):
            if self._was_restarted(call):
                self.partial_calls.remove(call)
        for call in list(self.partial_calls):
            yield from self.emit_call(call)

    def finish(self) -> Finish:
        assert self.stop is not None
        cost = self.model.cost(self.usage) if self.usage.input else None
        return Finish(self.stop, self.usage, cost, sanitize_unicode(self.detail))

    def emit_text(self, kind: TextPartType, text: str | None) -> Iterator[ReplyPart]:
        if not text:
            return
        text, self._pending_surrogate = self._pending_surrogate + text, ""
        # The two halves of a surrogate pair can arrive in two events.
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._pending_surrogate = text[:-1], text[-1]
        if text:
            self.open_part = kind
            yield kind(sanitize_unicode(text))

    def close_part(self, kind: TextPartType, continuation: Continuation) -> ReplyPart:
        self.open_part = None
        return kind("", sanitize_value(continuation))

    def find_partial_call(self, key: int | str | None) -> PartialToolCall | None:
        return next((call for call in reversed(self.partial_calls) if call.key == key), None)

    def emit_call(self, call: PartialToolCall) -> Iterator[ToolCall]:
        """Yield the finished call, unless the stream has already delivered the same one."""
        self.partial_calls.remove(call)
        self.open_part = None
        arguments = sanitize_unicode("".join(call.pieces)) or "{}"
        if call.identity:
            earlier = self._emitted_arguments.setdefault(call.identity, [])
            if any(_same_arguments(arguments, other) for other in earlier):
                return
            earlier.append(arguments)
        call_id = sanitize_unicode(call.id)
        if not call_id or call_id in self.call_ids:
            call_id = f"call_{secrets.token_hex(12)}"
        self.call_ids.add(call_id)
        # A request with a nameless call in its history would be refused.
        name = sanitize_unicode(call.name) or "unnamed"
        yield ToolCall(call_id, name, arguments, sanitize_value(call.continuation))

    def _was_restarted(self, call: PartialToolCall) -> bool:
        """True if the stream broke off this call and sent it again from the beginning."""
        if not call.identity:
            return False
        same_id = [
            other for other in self.partial_calls if other.id == call.id and other is not call
        ]
        texts = ["".join(other.pieces) for other in same_id if other.identity == call.identity]
        texts += self._emitted_arguments.get(call.identity, [])
        start = "".join(call.pieces)
        return any(text.startswith(start) for text in texts)

    def record_usage(
        self, *, fresh: int, read: int, written: int, long: int | None, output: int
    ) -> None:
        """Set the usage. `long` is the part of `written` with the long lifetime, if reported."""
        if long is None:
            long = written if self.request.cache == "long" else 0
        self.usage = Usage(max(fresh, 0), read, max(written - long, 0), long, output)


def _same_arguments(first: str, second: str) -> bool:
    """Compare arguments as JSON, since a call that is sent again may be spaced differently."""
    return (compact_json_object(first) or first) == (compact_json_object(second) or second)
