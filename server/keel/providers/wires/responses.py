"""Requests and replies in OpenAI's Responses format."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from keel.conversation.model_request import (
    AssistantMessage,
    ModelRequest,
    ToolResultPart,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.providers.failures import ServerFailure
from keel.providers.rejections import OptionalField
from keel.providers.wires.decoder import Decoder, PartialToolCall
from keel.providers.wires.encoder import (
    PDF,
    Encoder,
    data_url,
    empty_reply_placeholder,
    valid_arguments,
    valid_call_id,
)
from keel.providers.wires.json_values import Json

_CALL_ID = r"[\w-]{1,64}"


class ResponsesEncoder(Encoder):
    path = "/responses"
    history_field = b"input"
    optional_fields = (
        OptionalField("reasoning.summary", r"reasoning summar|(?<!\]\.)\bsummary\b"),
        OptionalField("reasoning.effort", r"(\b|_)effort\b"),
        OptionalField("include", "encrypted.content"),
        OptionalField("reasoning", "does not support thinking"),
        OptionalField("prompt_cache_key"),
        OptionalField("prompt_cache_retention"),
        OptionalField("prompt_cache_options"),
        OptionalField("store"),
        OptionalField("strict"),
        OptionalField("max_output_tokens"),
    )

    def request_fields(self, request: ModelRequest) -> Json:
        return {
            "store": False,
            "max_output_tokens": self.max_output(request),
            **self._reasoning(request),
            "prompt_cache_key": valid_call_id(request.cache_key, r".{1,64}"),
            **self._caching(request),
            "tools": [self._tool(tool) for tool in request.tools] or None,
            "instructions": request.system or None,
        }

    def encode_user(self, message: UserMessage) -> list[Json]:
        items = [self._result(result) for result in message.results]
        if message.parts:
            items.append(_message("user", [self._content(part) for part in message.parts]))
        return items

    def encode_assistant(self, message: AssistantMessage) -> list[Json]:
        items = [item for part in message.parts if (item := _assistant_item(part))]
        # The API rejects reasoning that is not followed by the item that it led to.
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return items or [_assistant_text(empty_reply_placeholder())]

    def encode_system(self, text: str) -> Json:
        return _message("developer", [{"type": "input_text", "text": text}])

    def _reasoning(self, request: ModelRequest) -> Json:
        effort = self.effort(request)
        reasoning = {"effort": effort} if effort else {}
        if self.family.name == "gpt" and self.family.efforts:
            return {
                "reasoning": {**reasoning, "summary": "auto"},
                "include": ["reasoning.encrypted_content"],
            }
        return {"reasoning": reasoning or None}

    def _caching(self, request: ModelRequest) -> Json:
        if not (self.model.caching and self.model.caching.long_seconds):
            return {}
        if self.family.version < (5, 6):
            return {"prompt_cache_retention": "24h" if request.cache == "long" else None}
        # In explicit mode, a request without marks writes nothing and pays for no write.
        options = {"none": {"mode": "explicit"}, "short": {"ttl": "30m"}, "long": {"ttl": "12h"}}
        return {"prompt_cache_options": options[request.cache]}

    def _tool(self, tool: ToolSpec) -> Json:
        return {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": self.schema(tool),
            # Strict mode, the default, makes every optional parameter required.
            **({"strict": False} if self.accepts("strict") else {}),
        }

    def _result(self, result: ToolResultPart) -> Json:
        content = [self._content(Text(result.text)), *map(self._content, result.media)]
        return {
            "type": "function_call_output",
            "call_id": valid_call_id(result.call_id, _CALL_ID),
            "output": content if result.media else result.text,
        }

    def _content(self, part: Text | Media) -> Json:
        part = self.supported_part(part)
        if isinstance(part, Text):
            return {"type": "input_text", "text": part.text}
        if part.mime == PDF:
            return {"type": "input_file", "filename": part.name, "file_data": data_url(part)}
        return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


def _assistant_item(part: ReplyPart) -> Json | None:
    """Encode a part without its item id, which refers to server storage that Keel turns off."""
    match part:
        case Text(text, {"phase": phase}) if text:
            return {**_assistant_text(text), "phase": phase}
        case Text(text) if text:
            return _assistant_text(text)
        case Reasoning(_, {"item": item}):
            return {"type": "reasoning", **item}
        case ToolCall():
            return {
                "type": "function_call",
                "call_id": valid_call_id(part.id, _CALL_ID),
                "name": part.name,
                "arguments": valid_arguments(part).decode(),
            }
    return None


def _assistant_text(text: str) -> Json:
    # llama.cpp does not take the short form, with a string for content.
    return _message("assistant", [{"type": "output_text", "text": text}])


def _message(role: str, content: list[Json]) -> Json:
    return {"type": "message", "role": role, "content": content}


class ResponsesDecoder(Decoder):
    _refusal = ""

    def feed(self, event: object) -> Iterator[ReplyPart]:
        parsed = msgspec.convert(event, _Event)
        match parsed.type.removeprefix("response."), parsed.delta:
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
                call = self.find_partial_call(parsed.item_id) or self.partial_calls[-1]
                call.pieces.append(text)
            case "output_item.added", _ if parsed.item.type == "function_call":
                item = parsed.item
                call = PartialToolCall(item.id, item.call_id or "", item.name or "")
                self.partial_calls.append(call)
            case "output_item.done", _:
                yield from self._end_item(parsed.item)
            case "completed" | "incomplete", _:
                self._end_response(parsed.response)
            case "failed", _:
                raise ServerFailure(parsed.response.error)
            case "error", _:
                raise ServerFailure(event)

    def _end_item(self, item: "_Item") -> Iterator[ReplyPart]:
        if item.type == "function_call":
            yield from self.emit_call(self._complete_call(item))
        elif item.type == "message" and self.open_part is Text:
            yield self.close_part(Text, {"phase": item.phase} if item.phase else {})
        elif item.type == "reasoning":
            # Open models return their reasoning as plain content, and want it back as that.
            fields = {"encrypted_content": item.encrypted_content, "content": item.content}
            if fields := {name: value for name, value in fields.items() if value}:
                summary = item.summary or []
                yield self.close_part(Reasoning, {"item": {"summary": summary, **fields}})
            elif self.open_part is Reasoning:
                yield self.close_part(Reasoning, {})

    def _complete_call(self, item: "_Item") -> PartialToolCall:
        call_id = item.call_id or ""
        same_id = [call for call in self.partial_calls if call.id == call_id]
        call = next(iter([call for call in same_id if call.key == item.id] or same_id), None)
        if call is None:
            self.partial_calls.append(call := PartialToolCall(item.id, call_id))
        call.name = item.name or call.name
        call.pieces = [item.arguments] if item.arguments else call.pieces
        return call

    def _end_response(self, response: "_Response") -> None:
        if usage := response.usage:
            inputs = usage.input_tokens_details or _InputDetails()
            read, written = inputs.cached_tokens or 0, inputs.cache_write_tokens or 0
            self.record_usage(
                fresh=usage.input_tokens - read - written,
                read=read,
                written=written,
                long=(inputs.cache_write_tokens_details or _CacheWrites()).ttl_12h_tokens,
                output=usage.output_tokens,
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


class _CacheWrites(Struct, frozen=True):
    ttl_12h_tokens: int | None = None


class _InputDetails(Struct, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_tokens_details: _CacheWrites | None = None


class _Usage(Struct, frozen=True):
    input_tokens: int = 0
    """This includes the tokens that were read from or written to the cache."""
    input_tokens_details: _InputDetails | None = None
    output_tokens: int = 0


class _Incomplete(Struct, frozen=True):
    reason: str | None = None


class _Response(Struct, frozen=True):
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None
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
