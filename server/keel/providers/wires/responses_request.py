"""Requests in OpenAI's Responses format."""

from keel.conversation.model_request import (
    AssistantMessage,
    ModelRequest,
    ToolResultPart,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.providers.rejections import OptionalField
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
        items = [item for part in message.parts if (item := _own_item(part))]
        # Reasoning is refused without the item that it led to.
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return items or [_answer(empty_reply_placeholder())]

    def encode_system(self, text: str) -> Json:
        return _message("developer", [{"type": "input_text", "text": text}])

    def _reasoning(self, request: ModelRequest) -> Json:
        effort = self.effort(request)
        chosen = {"effort": effort} if effort else {}
        if self.family.name == "gpt" and self.family.efforts:
            return {
                "reasoning": {**chosen, "summary": "auto"},
                "include": ["reasoning.encrypted_content"],
            }
        return {"reasoning": chosen or None}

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


def _own_item(part: ReplyPart) -> Json | None:
    """Items go without their ids, which refer to storage that Keel has declined."""
    match part:
        case Text(text, {"phase": phase}) if text:
            return {**_answer(text), "phase": phase}
        case Text(text) if text:
            return _answer(text)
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


def _answer(text: str) -> Json:
    # llama.cpp does not take the short form, with a string for content.
    return _message("assistant", [{"type": "output_text", "text": text}])


def _message(role: str, content: list[Json]) -> Json:
    return {"type": "message", "role": role, "content": content}
