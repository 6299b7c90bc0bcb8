"""Replies in Anthropic's Messages format."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import Reasoning, ReplyPart, Text
from keel.conversation.usage import StopReason
from keel.providers.model import Model
from keel.providers.wires.decoder import Decoder, PartialToolCall
from keel.providers.wires.json_values import Json, dump_json

_STOPS: dict[str | None, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
    "schema_enforcement_failed": "refused",
}


class MessagesDecoder(Decoder):
    def __init__(self, model: Model, request: ModelRequest) -> None:
        super().__init__(model, request)
        self._counts: Json = {}
        self._reason: str | None = None
        self._signatures: dict[int, str] = {}
        """For each thinking block that is open."""
        self._inputs: dict[int, Json] = {}
        """Arguments that came whole with the start of a call."""

    def feed(self, event: object) -> Iterator[ReplyPart]:
        it = msgspec.convert(event, _Event)
        match it.type:
            case "content_block_delta":
                yield from self._extend(it.index, it.delta)
            case "content_block_start":
                yield from self._start(it.index, it.content_block)
            case "content_block_stop":
                yield from self._end(it.index)
            case "message_start":
                self._count(it.message.usage)
            case "message_delta":
                self._count(it.usage)
                self._reason = it.delta.stop_reason or self._reason
                if it.delta.stop_details:
                    self.detail = it.delta.stop_details.explanation or ""
            case "message_stop":
                self.stop = _STOPS.get(self._reason, "done")
                if self.stop == "refused" and not self.detail:
                    self.detail = self._reason or ""

    def _start(self, index: int, block: "_Block") -> Iterator[ReplyPart]:
        match block.type:
            case "text":
                # Blocks go back as they came, since later thinking is signed over them.
                if self.open_part is Text:
                    yield self.close_part(Text, {})
                yield from self.emit_text(Text, block.text)
            case "thinking":
                self._signatures[index] = block.signature or ""
                yield from self.emit_text(Reasoning, block.thinking)
            case "redacted_thinking":
                yield self.close_part(Reasoning, {"redacted": block.data})
            case "tool_use":
                self.partial_calls.append(PartialToolCall(index, block.id or "", block.name or ""))
                self._inputs[index] = block.input or {}

    def _extend(self, index: int, delta: "_Delta") -> Iterator[ReplyPart]:
        yield from self.emit_text(Text, delta.text)
        yield from self.emit_text(Reasoning, delta.thinking)
        if delta.signature:
            self._signatures[index] = delta.signature
        if delta.partial_json and (draft := self.find_partial_call(index)):
            draft.pieces.append(delta.partial_json)

    def _end(self, index: int) -> Iterator[ReplyPart]:
        signature = self._signatures.pop(index, None)
        if signature:
            yield self.close_part(Reasoning, {"signature": signature})
        elif signature is not None and self.open_part is Reasoning:
            yield self.close_part(Reasoning, {})
        elif draft := self.find_partial_call(index):
            draft.pieces = draft.pieces or [dump_json(self._inputs[index]).decode()]
            yield from self.emit_call(draft)

    def _count(self, usage: Json | None) -> None:
        # Counts are cumulative, and a later event gives only some of them.
        self._counts |= {name: value for name, value in (usage or {}).items() if value}
        counts = msgspec.convert(self._counts, _Counts)
        self.record_usage(
            fresh=counts.input_tokens,
            read=counts.cache_read_input_tokens,
            written=counts.cache_creation_input_tokens,
            long=counts.cache_creation.ephemeral_1h_input_tokens,
            output=counts.output_tokens,
        )


class _Writes(Struct, frozen=True):
    ephemeral_1h_input_tokens: int | None = None


class _Counts(Struct, frozen=True):
    input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_creation: _Writes = _Writes()
    output_tokens: int = 0


class _Block(Struct, frozen=True):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: dict[str, Any] | None = None


class _StopDetails(Struct, frozen=True):
    explanation: str | None = None


class _Delta(Struct, frozen=True):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Message(Struct, frozen=True):
    usage: dict[str, Any] | None = None


class _Event(Struct, frozen=True):
    type: str = ""
    index: int = 0
    content_block: _Block = _Block()
    delta: _Delta = _Delta()
    message: _Message = _Message()
    usage: dict[str, Any] | None = None
