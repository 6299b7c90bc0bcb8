"""Requests in the Chat Completions format, which each server reads a little differently."""

from keel.conversation.model_request import AssistantMessage, ModelRequest, UserMessage
from keel.conversation.parts import Media, Reasoning, Text, ToolCall
from keel.conversation.text import dump_json
from keel.prompt_files import PromptFile
from keel.providers.rejections import OptionalField
from keel.providers.wires.cache_marks import OPTIONAL_CACHE_FIELDS, mark_history, system_blocks
from keel.providers.wires.encoder import (
    PDF,
    Encoder,
    data_url,
    empty_reply_placeholder,
    valid_arguments,
    valid_call_id,
)
from keel.providers.wires.json_values import Json

_prompt = PromptFile("providers")

# Google documents this placeholder for a call that Gemini did not sign.
_PLACEHOLDER_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatEncoder(Encoder):
    path = "/chat/completions"
    optional_fields = (
        OptionalField("stream_options", "include_usage"),
        OptionalField("prompt_cache_key"),
        OptionalField("store"),
        OptionalField("reasoning_effort", r"\beffort\b|reasoningeffort|support (think|reason)ing"),
        OptionalField("extra_body", r'thinking[_ ]?(config|level)|include_thoughts|"google"'),
        OptionalField("thinking"),
        OptionalField("messages.reasoning_content", "reasoning_content"),
        OptionalField("messages.reasoning_details", "reasoning_details"),
        OptionalField("messages.reasoning", r"(messages|assistant).*\breasoning\b"),
        OptionalField("messages.extra_content", "extra_content"),
        OptionalField("reasoning"),
        OptionalField("max_tokens"),
        OptionalField("max_completion_tokens"),
        *OPTIONAL_CACHE_FIELDS,
    )

    def request_fields(self, request: ModelRequest) -> Json:
        # Other servers refuse fields that they do not know.
        is_openai = self.model.provider == "openai"
        names = ["max_tokens", "max_completion_tokens"]
        if is_openai or self.family.name == "gpt":
            names.reverse()
        limit_field = next(filter(self.accepts, names), names[0])
        return {
            "stream_options": {"include_usage": True},
            "store": False if is_openai else None,
            "prompt_cache_key": valid_call_id(request.cache_key, r".{1,64}") if is_openai else None,
            limit_field: self.max_output(request),
            **self._reasoning_options(request),
            "tools": [self.function_tool(tool) for tool in request.tools] or None,
        }

    def encode_history(self, request: ModelRequest) -> list[bytes]:
        messages, system = super().encode_history(request), self.encode_system(request.system)
        if self._uses_cache_marks:
            messages = mark_history(messages, request, self.rejected)
            system["content"] = system_blocks(request, self.rejected)
        return [dump_json(system), *messages] if request.system else messages

    def encode_user(self, message: UserMessage) -> list[Json]:
        items: list[Json] = []
        # A tool's message holds only text, so its media follows in the user's.
        parts: list[Text | Media] = []
        for result in message.results:
            text = result.text
            for media in map(self.supported_part, result.media):
                if isinstance(media, Text):
                    text += f"\n{media.text}"
                else:
                    parts += [Text(_prompt("media-from-tool", name=media.name)), media]
            call_id, content = self._call_id(result.call_id), self._text_content(text)
            items.append({"role": "tool", "tool_call_id": call_id, "content": content})
        parts += message.parts
        if parts:
            if items and self.family.name == "mistral":
                # Mistral rejects a user message straight after a tool message.
                items.append({"role": "assistant", "content": empty_reply_placeholder()})
            items.append({"role": "user", "content": [self._content(part) for part in parts]})
        return items

    def encode_assistant(self, message: AssistantMessage) -> list[Json]:
        text = "".join(part.text for part in message.parts if isinstance(part, Text))
        calls = [self._call(part) for part in message.parts if isinstance(part, ToolCall)]
        item: Json = {"role": "assistant", "content": text}
        if not text.strip():
            item["content"] = None if calls else empty_reply_placeholder()
        reasoning = [part for part in message.parts if isinstance(part, Reasoning)]
        item |= self._encode_reasoning(reasoning)
        if calls:
            item["tool_calls"] = calls
            if self._requires_signatures and self.accepts("messages.extra_content"):
                calls[0].setdefault("extra_content", _PLACEHOLDER_SIGNATURE)
        return [item]

    def encode_system(self, text: str) -> Json:
        return {"role": "system", "content": self._text_content(text)}

    @property
    def _uses_cache_marks(self) -> bool:
        return self.family.name == "claude" and self.model.caching is not None

    @property
    def _requires_signatures(self) -> bool:
        # OpenRouter carries Gemini's signatures in its own `reasoning_details`.
        return self._is_family("gemini") and self.model.provider != "openrouter"

    def _is_family(self, *names: str) -> bool:
        """Match the family or the provider: a gateway hides one, and a new model id the other."""
        return self.family.name in names or self.model.provider in names

    def _reasoning_options(self, request: ModelRequest) -> Json:
        effort = self.effort(request)
        match self.model.provider:
            case "openrouter":
                return {"reasoning": {"effort": effort} if effort else None}
            case "gemini" if self.family.version >= (3, 0):
                # Only this spelling yields summaries, and it excludes `reasoning_effort`.
                config: Json = {"include_thoughts": True}
                if effort:
                    config["thinking_level"] = effort
                return {"extra_body": {"google": {"thinking_config": config}}}
            case _ if self._is_family("deepseek") and effort == "none":
                return {"thinking": {"type": "disabled"}}
        return {"reasoning_effort": effort}

    def _encode_reasoning(self, parts: list[Reasoning]) -> Json:
        """Return the reasoning in the same field that it arrived in."""
        fields: Json = {}
        details: list[Json] = []
        for part in parts:
            continuation = part.continuation or {}
            details += continuation.get("details", ())
            if name := continuation.get("field"):
                fields[name] = fields.get(name, "") + part.text
        if self._is_family("deepseek", "kimi"):
            # These models reject a reply without the field, even one that another model wrote.
            fields.setdefault("reasoning_content", " ")
        if details:
            fields = {"reasoning_details": details}
        return {name: value for name, value in fields.items() if self.accepts(f"messages.{name}")}

    def _call(self, call: ToolCall) -> Json:
        function = {"name": call.name, "arguments": valid_arguments(call).decode()}
        item = {"id": self._call_id(call.id), "type": "function", "function": function}
        extra = (call.continuation or {}).get("extra_content")
        if extra and self.accepts("messages.extra_content"):
            item["extra_content"] = extra
        return item

    def _call_id(self, call_id: str) -> str:
        match self.family.name:
            case "mistral":
                return valid_call_id(call_id, r"[A-Za-z0-9]{9}", length=9)
            case "kimi":
                # It reads its own ids, which look like `functions.read:0`.
                return valid_call_id(call_id, r"[\w.:-]+")
        return valid_call_id(call_id, r"[\w-]{1,40}")

    def _text_content(self, text: str) -> str | list[Json]:
        """Return a block if cache marks are in use, else a string, which every server accepts."""
        return [{"type": "text", "text": text}] if self._uses_cache_marks else text

    def _content(self, part: Text | Media) -> Json:
        part = self.supported_part(part)
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        if part.mime == PDF:
            return {"type": "file", "file": {"filename": part.name, "file_data": data_url(part)}}
        return {"type": "image_url", "image_url": {"url": data_url(part)}}
