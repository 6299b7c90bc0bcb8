"""Ollama's own chat format, the only one in which a request can set the model's window."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.request import AssistantMessage, Request, UserMessage
from keel.providers.faults import ServerFault
from keel.providers.rejections import OptionalField
from keel.providers.wires.decoder import Decoder, Draft
from keel.providers.wires.encoder import Encoder, base64_of, legal_arguments, no_answer
from keel.providers.wires.values import Json, dump

_TOP_LEVEL_FIELDS = ("think", "keep_alive", "format")


class OllamaEncoder(Encoder):
    path = "/api/chat"
    optional = (OptionalField("think", "does not support thinking"),)
    _tool_names: dict[str, str]

    def fields(self, request: Request) -> Json:
        effort = self.effort(request)
        return {
            # Otherwise it drops the oldest messages, without a word, when the window is full.
            "truncate": False,
            "think": False if effort == "none" else effort,
            "options": {"num_predict": self.max_output(request), "num_ctx": self.model.window},
            "tools": [self.function_tool(tool) for tool in request.tools] or None,
        }

    def with_user_options(self, fields: Json) -> Json:
        """The settings are written for Chat Completions, where sampling is at the top level."""
        for name, value in self.user_options.items():
            if name in _TOP_LEVEL_FIELDS:
                fields[name] = value
            elif name == "reasoning_effort":
                fields["think"] = False if value == "none" else value
            else:
                fields["options"]["num_predict" if name == "max_tokens" else name] = value
        fields["options"] = {k: v for k, v in fields["options"].items() if v is not None}
        return fields

    def history(self, request: Request) -> list[bytes]:
        replies = (it for it in request.messages if isinstance(it, AssistantMessage))
        calls = (part for reply in replies for part in reply.parts if isinstance(part, ToolCall))
        self._tool_names = {call.id: call.name for call in calls}
        messages = super().history(request)
        return [dump(self.system(request.system)), *messages] if request.system else messages

    def user(self, message: UserMessage) -> list[Json]:
        items = [
            self._message("tool", Text(result.text), *result.media)
            | {"tool_call_id": result.call_id, "tool_name": self._tool_names.get(result.call_id)}
            for result in message.results
        ]
        return [*items, self._message("user", *message.parts)] if message.parts else items

    def assistant(self, message: AssistantMessage) -> list[Json]:
        text = "".join(part.text for part in message.parts if isinstance(part, Text))
        thinking = "".join(part.text for part in message.parts if isinstance(part, Reasoning))
        calls = [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": Raw(legal_arguments(call))},
            }
            for call in message.parts
            if isinstance(call, ToolCall)
        ]
        content = text if calls or text.strip() else no_answer()
        return [
            {"role": "assistant", "content": content, "thinking": thinking, "tool_calls": calls}
        ]

    def system(self, text: str) -> Json:
        return {"role": "system", "content": text}

    def _message(self, role: str, *parts: Text | Media) -> Json:
        sendable = [self.sendable(part) for part in parts]
        return {
            "role": role,
            "content": "\n\n".join(part.text for part in sendable if isinstance(part, Text)),
            "images": [base64_of(part) for part in sendable if isinstance(part, Media)],
        }


class OllamaDecoder(Decoder):
    def feed(self, event: object) -> Iterator[ReplyPart]:
        line = msgspec.convert(event, _Line)
        if line.error:
            raise ServerFault(line.error)
        yield from self.write(Reasoning, line.message.thinking)
        if self.open is Reasoning and (
            line.message.content or line.message.tool_calls or line.done
        ):
            # This is where Chat Completions wants it back, should the session go on in that format.
            yield self.close(Reasoning, {"field": "reasoning"})
        yield from self.write(Text, line.message.content)
        for call in line.message.tool_calls or ():
            arguments = dump(call.function.arguments or {}).decode()
            self.drafts.append(draft := Draft(None, call.id, call.function.name, [arguments]))
            yield from self.call(draft)
        if line.done:
            self.tally(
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
