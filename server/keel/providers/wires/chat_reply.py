"""Replies in the Chat Completions format, which each server writes a little differently."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import Reasoning, ReplyPart, Text
from keel.conversation.text import dump_json
from keel.conversation.usage import Finish
from keel.providers.failures import ServerFailure
from keel.providers.model import Model
from keel.providers.wires.decoder import Decoder, PartialToolCall
from keel.providers.wires.encoder import tool_calls_in
from keel.providers.wires.json_values import Json, compact_json_object

# These kinds of OpenRouter's `reasoning_details` arrive in pieces, each in the field named here.
_STREAMED_DETAIL_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatDecoder(Decoder):
    def __init__(self, model: Model, request: ModelRequest) -> None:
        super().__init__(model, request)
        # Some servers number their calls from zero in every reply.
        self.call_ids = {call.id for call in tool_calls_in(request)}
        self._reasoning_field: str | None = None
        self._details: list[Json] = []
        self._detail_pieces: list[str] = []
        """The text of the last detail, while it is still arriving."""
        self._refusal = ""
        self._billed_cost: float | None = None

    def feed(self, event: object) -> Iterator[ReplyPart]:
        chunk = msgspec.convert(event, _Chunk)
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if choice.delta:
            yield from self._read_delta(choice.delta)
        if usage := chunk.usage or choice.usage:
            self._read_usage(usage)
        match choice.finish_reason:
            case None | "":
                pass
            case "error" | "insufficient_system_resource" as reason:
                raise ServerFailure(choice.error or reason)
            case reason if self._refusal or reason.startswith("content_filter"):
                self.stop, self.detail = "refused", self._refusal or reason
            case reason:
                self.stop = "length" if reason in ("length", "model_length") else "done"

    def flush(self) -> Iterator[ReplyPart]:
        yield from self._end_reasoning()
        yield from super().flush()

    def finish(self) -> Finish:
        finish = super().finish()
        if self._billed_cost is None:
            return finish
        return msgspec.structs.replace(finish, cost=self._billed_cost)

    def _read_delta(self, delta: "_Delta") -> Iterator[ReplyPart]:
        if reasoning := delta.reasoning_content or delta.reasoning:
            self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
            yield from self.emit_text(Reasoning, reasoning)
        for detail in delta.reasoning_details or ():
            self._add_detail(detail)
        if isinstance(delta.content, list):
            yield from self._read_blocks(delta.content)
        text = delta.content if isinstance(delta.content, str) else ""
        match delta.extra_content:
            # Gemini puts its summaries among the content, between tags.
            case {"google": {"thought": True}}:
                summary = text.removeprefix("<thought>").removesuffix("</thought>")
                yield from self.emit_text(Reasoning, summary)
            case _ if text:
                if self.open_part is Reasoning:
                    text = text.removeprefix("</thought>")
                yield from self._end_reasoning()
                yield from self.emit_text(Text, text)
        self._refusal += delta.refusal or ""
        for piece in delta.tool_calls or ():
            self._add_to_call(piece)

    def _read_blocks(self, blocks: list["_Block"]) -> Iterator[ReplyPart]:
        """Read Mistral's content, a list of blocks in which reasoning is a nested list."""
        for block in blocks:
            if isinstance(block.thinking, list):
                reasoning = "".join(inner.text or "" for inner in block.thinking)
                yield from self.emit_text(Reasoning, reasoning)
            else:
                yield from self.emit_text(Reasoning, block.thinking)
            if block.text:
                yield from self._end_reasoning()
                yield from self.emit_text(Text, block.text)

    def _end_reasoning(self) -> Iterator[ReplyPart]:
        if self._details:
            self._join_detail()
            yield self.close_part(Reasoning, {"details": self._details})
            self._details = []
        elif self.open_part is Reasoning:
            field = self._reasoning_field
            yield self.close_part(Reasoning, {"field": field} if field else {})

    def _add_detail(self, detail: Json) -> None:
        """Add a piece of reasoning. A signature covers the whole text, so pieces are joined."""
        last = self._details[-1] if self._details else {}
        text_field = _STREAMED_DETAIL_FIELDS.get(str(detail.get("type")))
        is_same_detail = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if text_field and is_same_detail and not last.get("signature"):
            last |= {key: value for key, value in detail.items() if value}
        else:
            self._join_detail()
            self._details.append(detail)
        if text_field:
            self._detail_pieces.append(str(detail.get(text_field) or ""))

    def _join_detail(self) -> None:
        if text := "".join(self._detail_pieces):
            last = self._details[-1]
            last[_STREAMED_DETAIL_FIELDS[last["type"]]] = text
        self._detail_pieces = []

    def _add_to_call(self, piece: "_CallDelta") -> None:
        function = piece.function or _Function()
        arguments = function.arguments
        if isinstance(arguments, dict):
            arguments = dump_json(arguments).decode()
        call = self._call_for(piece)
        if call is None or _is_another_call(call, piece.id, function.name):
            self.partial_calls.append(call := PartialToolCall(piece.index))
        elif _starts_new_arguments(call, arguments):
            self.partial_calls.append(call := PartialToolCall(piece.index, call.id, call.name))
        call.id = call.id or piece.id or ""
        call.name = call.name or function.name or ""
        if arguments:
            call.pieces.append(arguments)
        if piece.extra_content:
            call.continuation = {"extra_content": piece.extra_content}

    def _call_for(self, piece: "_CallDelta") -> PartialToolCall | None:
        if piece.index is not None:
            return self.find_partial_call(piece.index)
        same_id = [call for call in self.partial_calls if piece.id and call.id == piece.id]
        return (same_id or self.partial_calls)[-1] if self.partial_calls else None

    def _read_usage(self, usage: "_Usage") -> None:
        prompt, inputs = usage.prompt_tokens or 0, usage.prompt_tokens_details or _InputDetails()
        read = inputs.cached_tokens or usage.prompt_cache_hit_tokens or usage.cached_tokens or 0
        written = inputs.cache_write_tokens or 0
        self.record_usage(
            fresh=prompt - read - written,
            read=read,
            written=written,
            long=None if self.model.caching else 0,
            # Gemini counts its reasoning only in the total.
            output=max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt),
        )
        if self.model.provider == "openrouter" and isinstance(usage.cost, int | float):
            # With the user's own upstream key, `cost` is only OpenRouter's fee.
            self._billed_cost = None if usage.is_byok else usage.cost


def _is_another_call(call: PartialToolCall, call_id: str | None, name: str | None) -> bool:
    """True if this piece starts a different call.

    Servers leave out ids and indexes, reuse them, and repeat the name with every piece.
    """
    if not (name and call.name):
        return False
    return name != call.name or bool(call_id and call.id and call_id != call.id)


def _starts_new_arguments(call: PartialToolCall, arguments: str | None) -> bool:
    """True if a second JSON object begins after a complete one."""
    if not (arguments and arguments.lstrip().startswith("{") and call.pieces):
        return False
    # Parsing takes time in proportion to all the pieces, so the cheap test comes first.
    may_be_complete = call.pieces[-1].rstrip().endswith("}")
    return may_be_complete and compact_json_object("".join(call.pieces)) is not None


class _InputDetails(Struct, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct, frozen=True):
    prompt_tokens: int | None = None
    """This includes the tokens that were read from or written to the cache."""
    prompt_tokens_details: _InputDetails | None = None
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cost: Any = None
    is_byok: bool | None = None


class _Function(Struct, frozen=True):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct, frozen=True):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None


class _Block(Struct, frozen=True):
    text: str | None = None
    thinking: "str | list[_Block] | None" = None


class _Delta(Struct, frozen=True):
    content: str | list[_Block] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    extra_content: dict[str, Any] | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct, frozen=True):
    delta: _Delta | None = None
    finish_reason: str | None = None
    usage: _Usage | None = None
    error: Any = None


class _Chunk(Struct, frozen=True):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
