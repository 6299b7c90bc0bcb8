"""What the three request formats share."""

import base64
import hashlib
import re
from abc import ABC, abstractmethod
from typing import ClassVar

from keel.conversation.parts import Media, Text, ToolCall
from keel.conversation.request import (
    AssistantMessage,
    Message,
    Request,
    SystemMessage,
    UserMessage,
)
from keel.providers.families import Family
from keel.providers.model import Model
from keel.providers.wires.values import Json, as_object, dump
from keel.wording import Wording

_say = Wording("providers")

PDF = "application/pdf"
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Encoder(ABC):
    """Encodes each message once. The history comes last, so a body extends the one before."""

    path: ClassVar[str]
    history_field: ClassVar[bytes] = b"messages"

    def __init__(self, model: Model, family: Family, options: Json) -> None:
        self.model = model
        self.family = family
        self._options = options

    def body(self, request: Request) -> bytes:
        fields = {"model": self.model.id, "stream": True, **self.fields(request), **self._options}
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

    def max_output(self, request: Request) -> int:
        return request.max_output or self.model.max_output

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
