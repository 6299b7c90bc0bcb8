"""Requests in Anthropic's Messages format."""

from msgspec import Raw

from keel.conversation.model_request import (
    AssistantMessage,
    ModelRequest,
    ToolResultPart,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.providers.rejections import OptionalField
from keel.providers.wires.cache_marks import OPTIONAL_CACHE_FIELDS, mark_history, system_blocks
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
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_000, "xhigh": 24_000, "max": 48_000}
_SMALLEST_BUDGET = 1024
_EAGER = "eager_input_streaming"
_EAGER_BETA = "fine-grained-tool-streaming-2025-05-14"


class MessagesEncoder(Encoder):
    path = "/v1/messages"
    optional_fields = (
        OptionalField(_EAGER),
        OptionalField("anthropic_beta", "beta flag"),
        OptionalField("thinking.display", r"\bdisplay\b"),
        OptionalField("output_config", r"\beffort\b"),
        OptionalField("thinking", r"\badaptive\b"),
        *OPTIONAL_CACHE_FIELDS,
    )

    def request_fields(self, request: ModelRequest) -> Json:
        # Models on Bedrock that reject the field on a tool take the beta that came before it.
        needs_beta = self.model.provider == "bedrock" and not self.accepts(_EAGER)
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
        blocks = [block for part in message.parts if (block := _own_block(part))]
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
        budget = min(_BUDGETS[effort], self.max_output(request) * 3 // 4) if effort else 0
        if budget < _SMALLEST_BUDGET:
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def _tool(self, tool: ToolSpec) -> Json:
        spec: Json = {
            "name": tool.name,
            "description": tool.description,
            "input_schema": self.schema(tool),
        }
        is_claude = self.family.name == "claude" or self.model.provider == "anthropic"
        if is_claude and self.accepts(_EAGER):
            # Otherwise a long argument is held back until it is whole, which looks like a stall.
            spec[_EAGER] = True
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


def _own_block(part: ReplyPart) -> Json | None:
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
