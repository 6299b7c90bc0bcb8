"""What the three request formats share."""

import base64
import hashlib
import re
from abc import ABC, abstractmethod
from typing import ClassVar, Self

from keel.conversation.parts import Media, Text, ToolCall
from keel.conversation.request import (
    AssistantMessage,
    Effort,
    Message,
    Request,
    SystemMessage,
    ToolSpec,
    UserMessage,
)
from keel.providers.families import Family
from keel.providers.model import Model
from keel.providers.rejections import OptionalField, Rejections, readings
from keel.providers.wires.values import Json, as_object, dump
from keel.wording import Wording

_say = Wording("providers")

PDF = "application/pdf"
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Encoder(ABC):
    """Encodes each message once. The history comes last, so a body extends the one before."""

    path: ClassVar[str]
    history_field: ClassVar[bytes] = b"messages"
    optional: ClassVar[tuple[OptionalField, ...]]
    """What may be dropped if a server rejects it. A field comes before the one that holds it."""

    def __init__(self, model: Model, family: Family, options: Json, rejected: Rejections) -> None:
        self.model = model
        self.family = family
        self.user_options = options
        self.rejected = rejected

    def corrected(self, request: Request, complaint: str) -> Self | None:
        """Return an encoder that leaves out what the server complains of, if that is optional."""
        sent = self.body(request)
        asked = self.effort(request), self.max_output(request)
        for rejected in readings(complaint, self.rejected, self.optional, *asked):
            encoder = type(self)(self.model, self.family, self.user_options, rejected)
            # The body stays the same if the field was not in it, or if the user set it.
            if encoder.body(request) != sent:
                return encoder
        return None

    def accepts(self, field: str) -> bool:
        return field not in self.rejected.fields

    def body(self, request: Request) -> bytes:
        fields = {"model": self.model.id, "stream": True, **self.fields(request)}
        for path in self.rejected.fields:
            _remove(fields, path)
        fields = self.with_user_options(fields)
        head = dump({name: value for name, value in fields.items() if value is not None})
        pieces = self.history(request) or [b""]
        # Put at the ends, so that a long history is copied only once.
        pieces[0] = b'%s,"%s":[%s' % (head[:-1], self.history_field, pieces[0])
        pieces[-1] += b"]}"
        return b",".join(pieces)

    def history(self, request: Request) -> list[bytes]:
        return [m.encoded if m.encoder is self else self._encode(m) for m in request.messages]

    @abstractmethod
    def fields(self, request: Request) -> Json:
        """All but the history. A field that is None is left out."""

    @abstractmethod
    def user(self, message: UserMessage) -> list[Json]: ...

    @abstractmethod
    def assistant(self, message: AssistantMessage) -> list[Json]: ...

    @abstractmethod
    def system(self, text: str) -> Json: ...

    def with_user_options(self, fields: Json) -> Json:
        return fields | self.user_options

    def max_output(self, request: Request) -> int:
        wanted = request.max_output or self.model.max_output
        return min(wanted, self.rejected.max_output or wanted)

    def effort(self, request: Request) -> Effort | None:
        return self.family.effort(request.effort, self.rejected.efforts)

    def schema(self, tool: ToolSpec) -> Json:
        is_gemini = self.family.name == "gemini" or self.model.provider == "gemini"
        return _without_bare_objects(tool.parameters) if is_gemini else tool.parameters

    def function_tool(self, tool: ToolSpec) -> Json:
        """Describe a tool as Chat Completions and Ollama do."""
        function = {"name": tool.name, "description": tool.description}
        return {"type": "function", "function": {**function, "parameters": self.schema(tool)}}

    def sendable(self, part: Text | Media) -> Text | Media:
        """A note stands in for media that would have this request, and every later one, refused."""
        if isinstance(part, Text):
            return part
        readable = (
            self.model.pdfs if part.mime == PDF else self.model.images and part.mime in _IMAGES
        )
        return part if readable else Text(_say("unreadable-media", name=part.name, mime=part.mime))

    def _encode(self, message: Message) -> bytes:
        match message:
            case UserMessage():
                items = self.user(message)
            case AssistantMessage():
                items = self.assistant(message)
            case SystemMessage():
                items = [self.system(message.text)]
        message.encoder, message.encoded = self, b",".join(map(dump, items))
        return message.encoded


def _remove(fields: Json, path: str) -> None:
    """Remove the field at a dotted path, and any object that is left empty."""
    name, _, inner_name = path.partition(".")
    if (value := fields.get(name)) is None:
        return
    rest = {key: item for key, item in value.items() if key != inner_name} if inner_name else {}
    # None is not sent, but keeps the field's place in case the user's options set it again.
    fields[name] = rest or None


def _without_bare_objects(schema: Json) -> Json:
    """Gemini leaves an object without declared properties empty, so it is asked for as text."""
    if schema.get("type") == "object" and "properties" not in schema:
        description = f"{schema.get('description', '')} {_say('object-as-text')}".strip()
        return {"type": "string", "description": description}
    changed = dict(schema)
    if "items" in schema:
        changed["items"] = _without_bare_objects(schema["items"])
    if properties := schema.get("properties"):
        changed["properties"] = {name: _without_bare_objects(it) for name, it in properties.items()}
    return changed


def no_answer() -> str:
    """For a reply that holds nothing a server takes. Leaving it out would put roles out of turn."""
    return _say("no-answer")


def legal_id(call_id: str, pattern: str, length: int = 24) -> str:
    """The id itself if it fits `pattern`; else a digest, so that two ids never become one."""
    if re.fullmatch(pattern, call_id, re.ASCII):
        return call_id
    return hashlib.sha256(call_id.encode(errors="surrogatepass")).hexdigest()[:length]


def legal_arguments(call: ToolCall) -> bytes:
    """Servers parse the calls in a history. A broken one's result already says what was wrong."""
    return as_object(call.arguments) or b"{}"


def base64_of(media: Media) -> str:
    return base64.b64encode(media.data).decode()


def data_url(media: Media) -> str:
    return f"data:{media.mime};base64,{base64_of(media)}"
