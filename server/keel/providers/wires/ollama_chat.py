"""Ollama's own chat format, the only one in which a request can set the model's window."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from keel.conversation.model_request import AssistantMessage, ModelRequest, UserMessage
from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.text import dump_json
from keel.providers.failures import ServerFailure
from keel.providers.rejections import OptionalField
from keel.providers.wires.decoder import Decoder, PartialToolCall
from keel.providers.wires.encoder import (
    Encoder,
    empty_reply_placeholder,
    to_base64,
    tool_calls_in,
    valid_arguments,
)
from keel.providers.wires.json_values import Json

_TOP_LEVEL_FIELDS = ("think", "keep_alive", "format")


class OllamaEncoder(Encoder):
    path = "/api/chat"
    optional_fields = (OptionalField("think", "does not support thinking"),)
    _tool_names: dict[str, str]

    def request_fields(self, request: ModelRequest) -> Json:
        effort = self.effort(request)
        return {
            # Otherwise Ollama silently drops the oldest messages when the window is full.
            "truncate": False,
            "think": False if effort == "none" else effort,
            "options": {"num_predict": self.max_output(request), "num_ctx": self.model.window},
            "tools": [self.function_tool(tool) for tool in request.tools] or None,
        }

    def with_user_options(self, fields: Json) -> Json:
        """Apply options written for Chat Completions, moving sampling options into `options`."""
        for name, value in self.user_options.items():
            if name in _TOP_LEVEL_FIELDS:
                fields[name] = value
            elif name == "reasoning_effort":
                fields["think"] = False if value == "none" else value
            else:
                fields["options"]["num_predict" if name == "max_tokens" else name] = value
        fields["options"] = {
            key: value for key, value in fields["options"].items() if value is not None
        }
        return fields

    def encode_history(self, request: ModelRequest) -> list[bytes]:
        self._tool_names = {call.id: call.name for call in tool_calls_in(request)}
        messages = super().encode_history(request)
        if request.system:
            return [dump_json(self.encode_system(request.system)), *messages]
        return messages

    def encode_user(self, message: UserMessage) -> list[Json]:
        items = [
            self._message("tool", Text(result.text), *result.media)
            | {"tool_call_id": result.call_id, "tool_name": self._tool_names.get(result.call_id)}
            for result in message.results
        ]
        return [*items, self._message("user", *message.parts)] if message.parts else items

    def encode_assistant(self, message: AssistantMessage) -> list[Json]:
        text = "".join(part.text for part in message.parts if isinstance(part, Text))
        thinking = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
        calls = [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": Raw(valid_arguments(call))},
            }
            for call in message.parts
            if isinstance(call, ToolCall)
        ]
        content = text if calls or text.strip() else empty_reply_placeholder()
        return [
            {"role": "assistant", "content": content, "thinking": thinking, "tool_calls": calls}
        ]

    def encode_system(self, text: str) -> Json:
        return {"role": "system", "content": text}

    def _message(self, role: str, *parts: Text | Media) -> Json:
        supported = [self.supported_part(part) for part in parts]
        return {
            "role": role,
            "content": "\n\n".join(part.text for part in supported if isinstance(part, Text)),
            "images": [to_base64(part) for part in supported if isinstance(part, Media)],
        }


class OllamaDecoder(Decoder):
    def feed(self, event: object) -> Iterator[ReplyPart]:
        line = msgspec.convert(event, _Line)
        if line.error:
            raise ServerFailure(line.error)
        yield from self.emit_text(Reasoning, line.message.thinking)
        if self.open_part is Reasoning and (
            line.message.content or line.message.tool_calls or line.done
        ):
            # Chat Completions expects it in this field, in case the session continues in that
            # format.
            yield self.close_part(Reasoning, {"field": "reasoning"})
        yield from self.emit_text(Text, line.message.content)
        for call in line.message.tool_calls or ():
            arguments = dump_json(call.function.arguments or {}).decode()
            partial = PartialToolCall(None, call.id, call.function.name, [arguments])
            self.partial_calls.append(partial)
            yield from self.emit_call(partial)
        if line.done:
            self.record_usage(
                fresh=line.prompt_eval_count, read=0, written=0, long=0, output=line.eval_count
            )
            self.stop = "length" if line.done_reason == "length" else "done"


class _Function(Struct, frozen=True):
    name: str = ""
    arguments: dict[str, Any] | None = None


class _Call(Struct, frozen=True):
    id: str = ""
    function: _Function = _Function()


class _Message(Struct, frozen=True):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Struct, frozen=True):
    message: _Message = _Message()
    done: bool = False
    done_reason: str = ""
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Any = None
