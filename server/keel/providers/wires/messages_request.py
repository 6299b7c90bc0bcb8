"""Requests in Anthropic's Messages format."""

from msgspec import Raw

from keel.conversation.parts import Media, Reasoning, ReplyPart, Text, ToolCall
from keel.conversation.request import AssistantMessage, Request, Result, ToolSpec, UserMessage
from keel.providers.rejections import OptionalField
from keel.providers.wires.cache_marks import OPTIONAL_CACHE_FIELDS, mark_history, system_blocks
from keel.providers.wires.encoder import (
    PDF,
    Encoder,
    base64_of,
    legal_arguments,
    legal_id,
    no_answer,
)
from keel.providers.wires.values import Json

_CALL_ID = r"[\w-]{1,64}"
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_000, "xhigh": 24_000, "max": 48_000}
_SMALLEST_BUDGET = 1024
_EAGER = "eager_input_streaming"
_EAGER_BETA = "fine-grained-tool-streaming-2025-05-14"


class MessagesEncoder(Encoder):
    path = "/v1/messages"
    optional = (
        OptionalField(_EAGER),
        OptionalField("anthropic_beta", "beta flag"),
        OptionalField("thinking.display", r"\bdisplay\b"),
        OptionalField("output_config", r"\beffort\b"),
        OptionalField("thinking", r"\badaptive\b"),
        *OPTIONAL_CACHE_FIELDS,
    )

    def fields(self, request: Request) -> Json:
        # Models on Bedrock that reject the field on a tool take the beta that came before it.
        needs_beta = self.model.provider == "bedrock" and not self.accepts(_EAGER)
        return {
            "anthropic_beta": [_EAGER_BETA] if needs_beta else None,
            "max_tokens": self.max_output(request),
            **self._thinking(request),
            "tools": [self._tool(tool) for tool in request.tools] or None,
            "system": system_blocks(request, self.rejected) if request.system else None,
        }

    def history(self, request: Request) -> list[bytes]:
        return mark_history(super().history(request), request, self.rejected)

    def user(self, message: UserMessage) -> list[Json]:
        blocks = [*map(self._result, message.results), *map(self._block, message.parts)]
        return [{"role": "user", "content": blocks}]

    def assistant(self, message: AssistantMessage) -> list[Json]:
        blocks = [block for part in message.parts if (block := _own_block(part))]
        # A message may not end in thinking, and signed thinking may not be left out.
        if not blocks or blocks[-1]["type"] not in ("text", "tool_use"):
            blocks.append(_text(no_answer()))
        return [{"role": "assistant", "content": blocks}]

    def system(self, text: str) -> Json:
        return {"role": "system", "content": [_text(text)]}

    def _thinking(self, request: Request) -> Json:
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

    def _result(self, result: Result) -> Json:
        blocks = [_text(result.text), *map(self._block, result.media)]
        return {
            "type": "tool_result",
            "tool_use_id": legal_id(result.call_id, _CALL_ID),
            "content": blocks if result.media else result.text,
            **({"is_error": True} if result.is_error else {}),
        }

    def _block(self, part: Text | Media) -> Json:
        part = self.sendable(part)
        if isinstance(part, Text):
            return _text(part.text)
        source = {"type": "base64", "media_type": part.mime, "data": base64_of(part)}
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
                "id": legal_id(part.id, _CALL_ID),
                "name": part.name,
                "input": Raw(legal_arguments(part)),
            }
    return None


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
