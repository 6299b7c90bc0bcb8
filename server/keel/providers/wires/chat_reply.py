"""Replies in the Chat Completions format, which each server writes a little differently."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from keel.conversation.model_request import AssistantMessage, ModelRequest
from keel.conversation.parts import Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.usage import Finish
from keel.providers.failures import ServerFailure
from keel.providers.model import Model
from keel.providers.wires.decoder import Decoder, PartialToolCall
from keel.providers.wires.json_values import Json, compact_json_object, dump_json

# The kinds of OpenRouter's `reasoning_details` that arrive in pieces, and the field that grows.
_GROWING = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatDecoder(Decoder):
    def __init__(self, model: Model, request: ModelRequest) -> None:
        super().__init__(model, request)
        # Some servers number their calls from zero in every reply.
        replies = (it for it in request.messages if isinstance(it, AssistantMessage))
        self.call_ids = {it.id for reply in replies for it in reply.parts if type(it) is ToolCall}
        self._field: str | None = None
        self._details: list[Json] = []
        self._detail_pieces: list[str] = []
        """The text of the last of those, while it grows."""
        self._refusal = ""
        self._billed: float | None = None

    def feed(self, event: object) -> Iterator[ReplyPart]:
        chunk = msgspec.convert(event, _Chunk)
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if choice.delta:
            yield from self._read(choice.delta)
        if counts := chunk.usage or choice.usage:
            self._count(counts)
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
        return (
            finish if self._billed is None else msgspec.structs.replace(finish, cost=self._billed)
        )

    def _read(self, delta: "_Delta") -> Iterator[ReplyPart]:
        if thought := delta.reasoning_content or delta.reasoning:
            self._field = "reasoning_content" if delta.reasoning_content else "reasoning"
            yield from self.emit_text(Reasoning, thought)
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
        """Mistral sends content as a list of blocks, in which reasoning is a list again."""
        for block in blocks:
            if isinstance(block.thinking, list):
                yield from self.emit_text(
                    Reasoning, "".join(it.text or "" for it in block.thinking)
                )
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
            yield self.close_part(Reasoning, {"field": self._field} if self._field else {})

    def _add_detail(self, detail: Json) -> None:
        """A signature covers the whole text, so the pieces must go back joined."""
        last = self._details[-1] if self._details else {}
        growing = _GROWING.get(str(detail.get("type")))
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if growing and same and not last.get("signature"):
            last |= {key: value for key, value in detail.items() if value}
        else:
            self._join_detail()
            self._details.append(detail)
        if growing:
            self._detail_pieces.append(str(detail.get(growing) or ""))

    def _join_detail(self) -> None:
        if text := "".join(self._detail_pieces):
            last = self._details[-1]
            last[_GROWING[last["type"]]] = text
        self._detail_pieces = []

    def _add_to_call(self, piece: "_CallPiece") -> None:
        function = piece.function or _Function()
        arguments = function.arguments
        if isinstance(arguments, dict):
            arguments = dump_json(arguments).decode()
        draft = self._draft_for(piece)
        if draft is None or _is_another_call(draft, piece.id, function.name):
            self.partial_calls.append(draft := PartialToolCall(piece.index))
        elif _starts_new_arguments(draft, arguments):
            self.partial_calls.append(draft := PartialToolCall(piece.index, draft.id, draft.name))
        draft.id = draft.id or piece.id or ""
        draft.name = draft.name or function.name or ""
        if arguments:
            draft.pieces.append(arguments)
        if piece.extra_content:
            draft.continuation = {"extra_content": piece.extra_content}

    def _draft_for(self, piece: "_CallPiece") -> PartialToolCall | None:
        if piece.index is not None:
            return self.find_partial_call(piece.index)
        named = [draft for draft in self.partial_calls if piece.id and draft.id == piece.id]
        return (named or self.partial_calls)[-1] if self.partial_calls else None

    def _count(self, counts: "_Counts") -> None:
        prompt, inputs = counts.prompt_tokens or 0, counts.prompt_tokens_details or _Inputs()
        read = inputs.cached_tokens or counts.prompt_cache_hit_tokens or counts.cached_tokens or 0
        written = inputs.cache_write_tokens or 0
        self.record_usage(
            fresh=prompt - read - written,
            read=read,
            written=written,
            long=None if self.model.caching else 0,
            # Gemini counts its reasoning only in the total.
            output=max(counts.completion_tokens or 0, (counts.total_tokens or 0) - prompt),
        )
        if self.model.provider == "openrouter" and isinstance(counts.cost, int | float):
            # With the user's own upstream key, `cost` is only OpenRouter's fee.
            self._billed = None if counts.is_byok else counts.cost


def _is_another_call(draft: PartialToolCall, call_id: str | None, name: str | None) -> bool:
    """Servers leave out ids and indexes, reuse them, and repeat the name with every piece."""
    if not (name and draft.name):
        return False
    return name != draft.name or bool(call_id and draft.id and call_id != draft.id)


def _starts_new_arguments(draft: PartialToolCall, arguments: str | None) -> bool:
    """Whether a second JSON object begins after a complete one."""
    if not (arguments and arguments.lstrip().startswith("{") and draft.pieces):
        return False
    # Parsing takes time in proportion to all the pieces, so the cheap test comes first.
    return (
        draft.pieces[-1].rstrip().endswith("}")
        and compact_json_object("".join(draft.pieces)) is not None
    )


class _Inputs(Struct, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Counts(Struct, frozen=True):
    prompt_tokens: int | None = None
    """Cached and written tokens included."""
    prompt_tokens_details: _Inputs | None = None
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cost: Any = None
    is_byok: bool | None = None


class _Function(Struct, frozen=True):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallPiece(Struct, frozen=True):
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
    tool_calls: list[_CallPiece] | None = None


class _Choice(Struct, frozen=True):
    delta: _Delta | None = None
    finish_reason: str | None = None
    usage: _Counts | None = None
    error: Any = None


class _Chunk(Struct, frozen=True):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
