"""Requests in the Chat Completions format, which each server reads a little differently."""

from keel.conversation.parts import Media, Reasoning, Text, ToolCall
from keel.conversation.request import AssistantMessage, Request, ToolSpec, UserMessage
from keel.providers.wires.cache_marks import mark_history, system_blocks
from keel.providers.wires.encoder import (
    PDF,
    Encoder,
    data_url,
    legal_arguments,
    legal_id,
    no_answer,
)
from keel.providers.wires.values import Json, dump
from keel.wording import Wording

_say = Wording("providers")

# Google's documented stand-in, for a call that Gemini did not sign.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatEncoder(Encoder):
    path = "/chat/completions"

    def fields(self, request: Request) -> Json:
        # Other servers refuse fields that they do not know.
        openai = self.model.provider == "openai"
        limit = "max_completion_tokens" if openai or self.family.name == "gpt" else "max_tokens"
        return {
            "stream_options": {"include_usage": True},
            "store": False if openai else None,
            "prompt_cache_key": legal_id(request.cache_key, r".{1,64}") if openai else None,
            limit: self.max_output(request),
            **self._reasoning(request),
            "tools": [_tool(tool) for tool in request.tools] or None,
        }

    def history(self, request: Request) -> list[bytes]:
        messages, system = super().history(request), self.system(request.system)
        if self._takes_marks:
            messages, system["content"] = mark_history(messages, request), system_blocks(request)
        return [dump(system), *messages] if request.system else messages

    def user(self, message: UserMessage) -> list[Json]:
        items: list[Json] = []
        # A tool's message holds only text, so its media follows in the user's.
        parts: list[Text | Media] = []
        for result in message.results:
            text = result.text
            for media in map(self.sendable, result.media):
                if isinstance(media, Text):
                    text += f"\n{media.text}"
                else:
                    parts += [Text(_say("media-from-tool", name=media.name)), media]
            call_id = self._call_id(result.call_id)
            items.append({"role": "tool", "tool_call_id": call_id, "content": self._plain(text)})
        parts += message.parts
        if parts:
            if items and self.family.name == "mistral":
                # It refuses a user message straight after a tool's.
                items.append({"role": "assistant", "content": no_answer()})
            items.append({"role": "user", "content": [self._content(part) for part in parts]})
        return items

    def assistant(self, message: AssistantMessage) -> list[Json]:
        text = "".join(part.text for part in message.parts if isinstance(part, Text))
        calls = [self._call(part) for part in message.parts if isinstance(part, ToolCall)]
        item: Json = {"role": "assistant", "content": text}
        if not text.strip():
            item["content"] = None if calls else no_answer()
        item |= self._own_reasoning([part for part in message.parts if isinstance(part, Reasoning)])
        if calls:
            item["tool_calls"] = calls
            if self.model.provider == "gemini":
                calls[0].setdefault("extra_content", _UNSIGNED)
        return [item]

    def system(self, text: str) -> Json:
        return {"role": "system", "content": self._plain(text)}

    @property
    def _takes_marks(self) -> bool:
        return self.family.name == "claude" and self.model.caching is not None

    def _reasoning(self, request: Request) -> Json:
        effort = self.family.effort(request.effort)
        match self.model.provider:
            case "openrouter":
                return {"reasoning": {"effort": effort} if effort else None}
            case "gemini" if self.family.version >= (3, 0):
                # Only this spelling yields summaries, and it excludes `reasoning_effort`.
                config = {
                    "include_thoughts": True,
                    **({"thinking_level": effort} if effort else {}),
                }
                return {"extra_body": {"google": {"thinking_config": config}}}
            case "deepseek" if effort == "none":
                return {"thinking": {"type": "disabled"}}
        return {"reasoning_effort": effort}

    def _own_reasoning(self, parts: list[Reasoning]) -> Json:
        """Reasoning goes back in the field that it came in."""
        fields: Json = {}
        details: list[Json] = []
        for part in parts:
            continuation = part.continuation or {}
            details += continuation.get("details", ())
            if name := continuation.get("field"):
                fields[name] = fields.get(name, "") + part.text
        if self.model.provider in ("deepseek", "kimi"):
            # They refuse a reply without it, even one that another model wrote.
            fields.setdefault("reasoning_content", " ")
        return {"reasoning_details": details} if details else fields

    def _call(self, call: ToolCall) -> Json:
        function = {"name": call.name, "arguments": legal_arguments(call).decode()}
        item = {"id": self._call_id(call.id), "type": "function", "function": function}
        if extra := (call.continuation or {}).get("extra_content"):
            item["extra_content"] = extra
        return item

    def _call_id(self, call_id: str) -> str:
        match self.family.name:
            case "mistral":
                return legal_id(call_id, r"[A-Za-z0-9]{9}", length=9)
            case "kimi":
                # It reads its own ids, which look like `functions.read:0`.
                return legal_id(call_id, r"[\w.:-]+")
        return legal_id(call_id, r"[\w-]{1,40}")

    def _plain(self, text: str) -> str | list[Json]:
        """Every server takes a string, but only a block can carry a cache mark."""
        return [{"type": "text", "text": text}] if self._takes_marks else text

    def _content(self, part: Text | Media) -> Json:
        part = self.sendable(part)
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        if part.mime == PDF:
            return {"type": "file", "file": {"filename": part.name, "file_data": data_url(part)}}
        return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
