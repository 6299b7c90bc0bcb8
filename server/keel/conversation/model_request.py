"""What a model is sent, in no provider's format."""

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from keel.conversation.parts import Media, ReplyPart, Text

Effort = Literal["none", "low", "medium", "high", "xhigh", "max"]
Role = Literal["user", "assistant", "system"]
CacheLifetime = Literal["none", "short", "long"]


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


@dataclass(frozen=True, slots=True)
class ToolResultPart:
    call_id: str
    text: str
    is_error: bool = False
    media: tuple[Media, ...] = ()


@dataclass(eq=False, slots=True)
class _Encodable:
    """A message never changes and lasts from step to step, so it is encoded once."""

    encoder: object = field(default=None, init=False, repr=False)
    encoded: bytes = field(default=b"", init=False, repr=False)


@dataclass(eq=False, slots=True)
class UserMessage(_Encodable):
    """All that lies between two replies: results of the calls first, then the user's words."""

    results: tuple[ToolResultPart, ...] = ()
    parts: tuple[Text | Media, ...] = ()


@dataclass(eq=False, slots=True)
class AssistantMessage(_Encodable):
    """Parts carry a continuation only where the model that is addressed wrote them."""

    parts: tuple[ReplyPart, ...]


@dataclass(eq=False, slots=True)
class SystemMessage(_Encodable):
    """Follows a user message, and is last or comes before an assistant message."""

    text: str


Message = UserMessage | AssistantMessage | SystemMessage


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """A legal conversation: nothing is empty, each call has one result, the text is Unicode."""

    system: str
    tools: tuple[ToolSpec, ...]
    messages: list[Message]
    cache_key: str
    """The same for all of a session's requests."""
    cache: CacheLifetime = "short"
    """How long to have the provider keep this prompt."""
    effort: Effort | None = None
    """None leaves it to the model."""
    max_output: int | None = None
    """None stands for the model's usual limit."""
