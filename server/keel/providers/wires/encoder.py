"""The base class for encoding a request in any wire format."""

import base64
import hashlib
import re
from abc import ABC, abstractmethod
from typing import ClassVar, Self

from keel.conversation.model_request import (
    AssistantMessage,
    Effort,
    Message,
    ModelRequest,
    SystemMessage,
    ToolSpec,
    UserMessage,
)
from keel.conversation.parts import Media, Text, ToolCall
from keel.conversation.text import dump_json
from keel.prompt_files import PromptFile
from keel.providers.families import ModelFamily
from keel.providers.model import Model
from keel.providers.rejections import OptionalField, RejectedOptions, candidate_rejections
from keel.providers.wires.json_values import Json, compact_json_object

_prompt = PromptFile("providers")

PDF = "application/pdf"
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Encoder(ABC):
    """Encodes each message once. The history comes last, so a body extends the previous one."""

    path: ClassVar[str]
    history_field: ClassVar[bytes] = b"messages"
    optional_fields: ClassVar[tuple[OptionalField, ...]]
    """The fields that may be dropped if a server rejects them, each listed before its parent."""

    def __init__(
        self, model: Model, family: ModelFamily, options: Json, rejected: RejectedOptions
    ) -> None:
        self.model = model
        self.family = family
        self.user_options = options
        self.rejected = rejected

    def without_rejected_option(self, request: ModelRequest, server_message: str) -> Self | None:
        """Return an encoder that leaves out what the server rejected, if that is optional."""
        sent = self.body(request)
        effort, max_output = self.effort(request), self.max_output(request)
        for rejected in candidate_rejections(
            server_message, self.rejected, self.optional_fields, effort, max_output
        ):
            encoder = type(self)(self.model, self.family, self.user_options, rejected)
            # The body stays the same if the field was not in it, or if the user set it.
            if encoder.body(request) != sent:
                return encoder
        return None

    def accepts(self, field: str) -> bool:
        return field not in self.rejected.fields

    def body(self, request: ModelRequest) -> bytes:
        fields = {"model": self.model.id, "stream": True, **self.request_fields(request)}
        for path in self.rejected.fields:
            _remove_field(fields, path)
        fields = self.with_user_options(fields)
        head = dump_json({name: value for name, value in fields.items() if value is not None})
        pieces = self.encode_history(request) or [b""]
        # The other fields are added to the first and last piece, so the history is copied once.
        pieces[0] = b'%s,"%s":[%s' % (head[:-1], self.history_field, pieces[0])
        pieces[-1] += b"]}"
        return b",".join(pieces)

    def encode_history(self, request: ModelRequest) -> list[bytes]:
        return [
            message.encoded if message.encoder is self else self._encode(message)
            for message in request.messages
        ]

    @abstractmethod
    def request_fields(self, request: ModelRequest) -> Json:
        """Return every field except the history. A field that is None is left out."""

    @abstractmethod
    def encode_user(self, message: UserMessage) -> list[Json]: ...

    @abstractmethod
    def encode_assistant(self, message: AssistantMessage) -> list[Json]: ...

    @abstractmethod
    def encode_system(self, text: str) -> Json: ...

    def with_user_options(self, fields: Json) -> Json:
        return fields | self.user_options

    def max_output(self, request: ModelRequest) -> int:
        wanted = request.max_output or self.model.max_output
        return min(wanted, self.rejected.max_output or wanted)

    def effort(self, request: ModelRequest) -> Effort | None:
        return self.family.nearest_effort(request.effort, self.rejected.efforts)

    def schema(self, tool: ToolSpec) -> Json:
        is_gemini = self.family.name == "gemini" or self.model.provider == "gemini"
        return _without_bare_objects(tool.parameters) if is_gemini else tool.parameters

    def function_tool(self, tool: ToolSpec) -> Json:
        """Describe a tool as Chat Completions and Ollama do."""
        function = {"name": tool.name, "description": tool.description}
        return {"type": "function", "function": {**function, "parameters": self.schema(tool)}}

    def supported_part(self, part: Text | Media) -> Text | Media:
        """Replace unsupported media with a note, or this and every later request would fail."""
        if isinstance(part, Text):
            return part
        is_image = part.mime in _IMAGE_TYPES
        if (part.mime == PDF and self.model.pdfs) or (is_image and self.model.images):
            return part
        return Text(_prompt("unreadable-media", name=part.name, mime=part.mime))

    def _encode(self, message: Message) -> bytes:
        match message:
            case UserMessage():
                items = self.encode_user(message)
            case AssistantMessage():
                items = self.encode_assistant(message)
            case SystemMessage():
                items = [self.encode_system(message.text)]
        message.encoder, message.encoded = self, b",".join(map(dump_json, items))
        return message.encoded


def _remove_field(fields: Json, path: str) -> None:
    """Remove the field at a dotted path, and any object that is left empty."""
    name, _, inner_name = path.partition(".")
    if (value := fields.get(name)) is None:
        return
    rest = {key: item for key, item in value.items() if key != inner_name} if inner_name else {}
    # None is not sent, but keeps the field's place in case the user's options set it again.
    fields[name] = rest or None


def _without_bare_objects(schema: Json) -> Json:
    """Turn objects without declared properties into strings, since Gemini leaves them empty."""
    if schema.get("type") == "object" and "properties" not in schema:
        description = f"{schema.get('description', '')} {_prompt('object-as-text')}".strip()
        return {"type": "string", "description": description}
    changed = dict(schema)
    if "items" in schema:
        changed["items"] = _without_bare_objects(schema["items"])
    if properties := schema.get("properties"):
        changed["properties"] = {
            name: _without_bare_objects(value) for name, value in properties.items()
        }
    return changed


def tool_calls_in(request: ModelRequest) -> list[ToolCall]:
    replies = (message for message in request.messages if isinstance(message, AssistantMessage))
    return [part for reply in replies for part in reply.parts if isinstance(part, ToolCall)]


def empty_reply_placeholder() -> str:
    """Return text for an empty reply, which cannot be omitted because roles must alternate."""
    return _prompt("no-answer")


def valid_call_id(call_id: str, pattern: str, length: int = 24) -> str:
    """Return the id if it matches `pattern`, else a digest, so that distinct ids stay distinct."""
    if re.fullmatch(pattern, call_id, re.ASCII):
        return call_id
    return hashlib.sha256(call_id.encode(errors="surrogatepass")).hexdigest()[:length]


def valid_arguments(call: ToolCall) -> bytes:
    """Return the arguments, or `{}` if they are malformed, since servers parse earlier calls."""
    return compact_json_object(call.arguments) or b"{}"


def to_base64(media: Media) -> str:
    return base64.b64encode(media.data).decode()


def data_url(media: Media) -> str:
    return f"data:{media.mime};base64,{to_base64(media)}"
