"""Replies in OpenAI's Responses format."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from keel.conversation.parts import Reasoning, ReplyPart, Text
from keel.providers.failures import ServerFailure
from keel.providers.wires.decoder import Decoder, PartialToolCall


class ResponsesDecoder(Decoder):
    _refusal = ""

    def feed(self, event: object) -> Iterator[ReplyPart]:
        it = msgspec.convert(event, _Event)
        match it.type.removeprefix("response."), it.delta:
            case "output_text.delta", str(text):
                yield from self.emit_text(Text, text)
            case "reasoning_summary_text.delta" | "reasoning_text.delta", str(text):
                yield from self.emit_text(Reasoning, text)
            case "reasoning_summary_part.added", _ if self.open_part is Reasoning:
                yield from self.emit_text(Reasoning, "\n\n")
            case "refusal.delta", str(text):
                self._refusal += text
            case "function_call_arguments.delta", str(text) if self.partial_calls:
                # llama.cpp gives its calls no item id.
                (self.find_partial_call(it.item_id) or self.partial_calls[-1]).pieces.append(text)
            case "output_item.added", _ if it.item.type == "function_call":
                self.partial_calls.append(
                    PartialToolCall(it.item.id, it.item.call_id or "", it.item.name or "")
                )
            case "output_item.done", _:
                yield from self._end_item(it.item)
            case "completed" | "incomplete", _:
                self._end(it.response)
            case "failed", _:
                raise ServerFailure(it.response.error)
            case "error", _:
                raise ServerFailure(event)

    def _end_item(self, item: "_Item") -> Iterator[ReplyPart]:
        if item.type == "function_call":
            yield from self.emit_call(self._whole_call(item))
        elif item.type == "message" and self.open_part is Text:
            yield self.close_part(Text, {"phase": item.phase} if item.phase else {})
        elif item.type == "reasoning":
            # Open models return their reasoning as plain content, and want it back as that.
            kept = {"encrypted_content": item.encrypted_content, "content": item.content}
            if kept := {name: value for name, value in kept.items() if value}:
                yield self.close_part(Reasoning, {"item": {"summary": item.summary or [], **kept}})
            elif self.open_part is Reasoning:
                yield self.close_part(Reasoning, {})

    def _whole_call(self, item: "_Item") -> PartialToolCall:
        call_id = item.call_id or ""
        same_id = [draft for draft in self.partial_calls if draft.id == call_id]
        draft = next(iter([draft for draft in same_id if draft.key == item.id] or same_id), None)
        if draft is None:
            self.partial_calls.append(draft := PartialToolCall(item.id, call_id))
        draft.name = item.name or draft.name
        draft.pieces = [item.arguments] if item.arguments else draft.pieces
        return draft

    def _end(self, response: "_Response") -> None:
        if counts := response.usage:
            inputs = counts.input_tokens_details or _Inputs()
            read, written = inputs.cached_tokens or 0, inputs.cache_write_tokens or 0
            self.record_usage(
                fresh=counts.input_tokens - read - written,
                read=read,
                written=written,
                long=(inputs.cache_write_tokens_details or _Writes()).ttl_12h_tokens,
                output=counts.output_tokens,
            )
        reason = response.incomplete_details.reason if response.incomplete_details else None
        # llama.cpp calls a reply complete even when the limit ended it.
        at_limit = self.usage.output == (self.request.max_output or self.model.max_output)
        if self._refusal or reason == "content_filter":
            self.stop, self.detail = "refused", self._refusal or "content_filter"
        elif reason or response.status == "incomplete" or at_limit:
            self.stop = "length"
        else:
            self.stop = "done"


class _Writes(Struct, frozen=True):
    ttl_12h_tokens: int | None = None


class _Inputs(Struct, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_tokens_details: _Writes | None = None


class _Counts(Struct, frozen=True):
    input_tokens: int = 0
    """Cached and written tokens included."""
    input_tokens_details: _Inputs | None = None
    output_tokens: int = 0


class _Incomplete(Struct, frozen=True):
    reason: str | None = None


class _Response(Struct, frozen=True):
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Counts | None = None
    error: Any = None


class _Item(Struct, frozen=True):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    phase: str | None = None
    summary: list[Any] | None = None
    content: list[Any] | None = None
    encrypted_content: str | None = None


class _Event(Struct, frozen=True):
    type: str = ""
    delta: Any = None
    item_id: str | None = None
    item: _Item = _Item()
    response: _Response = _Response()
