"""Requests and replies in Anthropic's Messages format."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from keel.conversation.model_request import (
    AssistantMessage,
    ModelRequest,
    ToolResultPart,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.text import dump_json
from keel.conversation.usage import StopReason
from keel.providers.model import Model
from keel.providers.rejections import OptionalField
from keel.providers.wires.cache_marks import OPTIONAL_CACHE_FIELDS, mark_history, system_blocks
from keel.providers.wires.decoder import Decoder, PartialToolCall
from keel.providers.wires.encoder import (
    PDF,
    Encoder,
    empty_reply_placeholder,
    to_base64,
    valid_arguments,
    valid_call_id,
)
from keel.providers.wires.json_values import Json

_CALL_ID = r"[\w-]{1,64}"
_THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_000, "xhigh": 24_000, "max": 48_000}
_MIN_THINKING_BUDGET = 1024
_EAGER_STREAMING = "eager_input_streaming"
_EAGER_BETA = "fine-grained-tool-streaming-2025-05-14"
_STOP_REASONS: dict[str | None, StopReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
    "schema_enforcement_failed": "refused",
}


class MessagesEncoder(Encoder):
    path = "/v1/messages"
    optional_fields = (
        OptionalField(_EAGER_STREAMING),
        OptionalField("anthropic_beta", "beta flag"),
        OptionalField("thinking.display", r"\bdisplay\b"),
        OptionalField("output_config", r"\beffort\b"),
        OptionalField("thinking", r"\badaptive\b"),
        *OPTIONAL_CACHE_FIELDS,
    )

    def request_fields(self, request: ModelRequest) -> Json:
        # Bedrock models that reject this field on a tool accept the older beta flag instead.
        needs_beta = self.model.provider == "bedrock" and not self.accepts(_EAGER_STREAMING)
        return {
            "anthropic_beta": [_EAGER_BETA] if needs_beta else None,
            "max_tokens": self.max_output(request),
            **self._thinking(request),
            "tools": [self._tool(tool) for tool in request.tools] or None,
            "system": system_blocks(request, self.rejected) if request.system else None,
        }

    def encode_history(self, request: ModelRequest) -> list[bytes]:
        return mark_history(super().encode_history(request), request, self.rejected)

    def encode_user(self, message: UserMessage) -> list[Json]:
        blocks = [*map(self._result, message.results), *map(self._block, message.parts)]
        return [{"role": "user", "content": blocks}]

    def encode_assistant(self, message: AssistantMessage) -> list[Json]:
        blocks = [block for part in message.parts if (block := _assistant_block(part))]
        # A message may not end in thinking, and signed thinking may not be left out.
        if not blocks or blocks[-1]["type"] not in ("text", "tool_use"):
            blocks.append(_text(empty_reply_placeholder()))
        return [{"role": "assistant", "content": blocks}]

    def encode_system(self, text: str) -> Json:
        return {"role": "system", "content": [_text(text)]}

    def _thinking(self, request: ModelRequest) -> Json:
        effort = self.effort(request)
        if effort == "none":
            return {"thinking": {"type": "disabled"}}
        if self.family.name == "claude" and self.family.version >= (4, 6):
            return {
                "thinking": {"type": "adaptive", "display": "summarized"},
                "output_config": {"effort": effort} if effort else None,
            }
        # Thinking counts against the output limit, so a quarter of that is kept for the answer.
        budget = min(_THINKING_BUDGETS[effort], self.max_output(request) * 3 // 4) if effort else 0
        if budget < _MIN_THINKING_BUDGET:
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def _tool(self, tool: ToolSpec) -> Json:
        spec: Json = {
            "name": tool.name,
            "description": tool.description,
            "input_schema": self.schema(tool),
        }
        is_claude = self.family.name == "claude" or self.model.provider == "anthropic"
        if is_claude and self.accepts(_EAGER_STREAMING):
            # Otherwise a long argument is held back until it is whole, which looks like a stall.
            spec[_EAGER_STREAMING] = True
        return spec

    def _result(self, result: ToolResultPart) -> Json:
        blocks = [_text(result.text), *map(self._block, result.media)]
        return {
            "type": "tool_result",
            "tool_use_id": valid_call_id(result.call_id, _CALL_ID),
            "content": blocks if result.media else result.text,
            **({"is_error": True} if result.is_error else {}),
        }

    def _block(self, part: Text | Media) -> Json:
        part = self.supported_part(part)
        if isinstance(part, Text):
            return _text(part.text)
        source = {"type": "base64", "media_type": part.mime, "data": to_base64(part)}
        return {"type": "document" if part.mime == PDF else "image", "source": source}


def _assistant_block(part: ReplyPart) -> Json | None:
    match part:
        case Text(text) if text.strip():
            return _text(text)
        case Reasoning(text, {"signature": signature}):
            return {"type": "thinking", "thinking": text, "signature": signature}
        case Reasoning(_, {"redacted": data}):
            return {"type": "redacted_thinking", "data": data}
        case ToolCall():
            return {
                "type": "tool_use",
                "id": valid_call_id(part.id, _CALL_ID),
                "name": part.name,
                "input": Raw(valid_arguments(part)),
            }
    return None


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


class MessagesDecoder(Decoder):
    def __init__(self, model: Model, request: ModelRequest) -> None:
        super().__init__(model, request)
        self._raw_usage: Json = {}
        self._stop_reason: str | None = None
        self._signatures: dict[int, str] = {}
        """The signature of each open thinking block, by index."""
        self._inputs: dict[int, Json] = {}
        """The arguments that arrived complete with the start of a call, by index."""

    def feed(self, event: object) -> Iterator[ReplyPart]:
        parsed = msgspec.convert(event, _Event)
        match parsed.type:
            case "content_block_delta":
                yield from self._extend_block(parsed.index, parsed.delta)
            case "content_block_start":
                yield from self._start_block(parsed.index, parsed.content_block)
            case "content_block_stop":
                yield from self._end_block(parsed.index)
            case "message_start":
                self._read_usage(parsed.message.usage)
            case "message_delta":
                self._read_usage(parsed.usage)
                self._stop_reason = parsed.delta.stop_reason or self._stop_reason
                if parsed.delta.stop_details:
                    self.detail = parsed.delta.stop_details.explanation or ""
            case "message_stop":
                self.stop = _STOP_REASONS.get(self._stop_reason, "done")
                if self.stop == "refused" and not self.detail:
                    self.detail = self._stop_reason or ""

    def _start_block(self, index: int, block: "_Block") -> Iterator[ReplyPart]:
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

    def _extend_block(self, index: int, delta: "_Delta") -> Iterator[ReplyPart]:
        yield from self.emit_text(Text, delta.text)
        yield from self.emit_text(Reasoning, delta.thinking)
        if delta.signature:
            self._signatures[index] = delta.signature
        if delta.partial_json and (call := self.find_partial_call(index)):
            call.pieces.append(delta.partial_json)

    def _end_block(self, index: int) -> Iterator[ReplyPart]:
        signature = self._signatures.pop(index, None)
        if signature:
            yield self.close_part(Reasoning, {"signature": signature})
        elif signature is not None and self.open_part is Reasoning:
            yield self.close_part(Reasoning, {})
        elif call := self.find_partial_call(index):
            call.pieces = call.pieces or [dump_json(self._inputs[index]).decode()]
            yield from self.emit_call(call)

    def _read_usage(self, usage: Json | None) -> None:
        # Counts are cumulative, and a later event gives only some of them.
        self._raw_usage |= {name: value for name, value in (usage or {}).items() if value}
        counts = msgspec.convert(self._raw_usage, _Usage)
        self.record_usage(
            fresh=counts.input_tokens,
            read=counts.cache_read_input_tokens,
            written=counts.cache_creation_input_tokens,
            long=counts.cache_creation.ephemeral_1h_input_tokens,
            output=counts.output_tokens,
        )


class _CacheWrites(Struct, frozen=True):
    ephemeral_1h_input_tokens: int | None = None


class _Usage(Struct, frozen=True):
    input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_creation: _CacheWrites = _CacheWrites()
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
