"""Defines a request to a model, independent of any provider's format."""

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
    """Caches a message's encoding. Messages never change, and are reused from step to step."""

    encoder: object = field(default=None, init=False, repr=False)
    encoded: bytes = field(default=b"", init=False, repr=False)


@dataclass(eq=False, slots=True)
class UserMessage(_Encodable):
    """Holds everything between two replies: the tool results first, then the user's text."""

    results: tuple[ToolResultPart, ...] = ()
    parts: tuple[Text | Media, ...] = ()


@dataclass(eq=False, slots=True)
class AssistantMessage(_Encodable):
    """A reply. Its parts keep their continuation only if the same model wrote them."""

    parts: tuple[ReplyPart, ...]


@dataclass(eq=False, slots=True)
class SystemMessage(_Encodable):
    """A system message follows a user message, and is last or precedes an assistant message."""

    text: str


Message = UserMessage | AssistantMessage | SystemMessage


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """A valid conversation: nothing is empty, each call has one result, the text is Unicode."""

    system: str
    tools: tuple[ToolSpec, ...]
    messages: list[Message]
    cache_key: str
    """This is the same for all of a session's requests."""
    cache: CacheLifetime = "short"
    """How long the provider should cache this prompt."""
    effort: Effort | None = None
    """None uses the model's default."""
    max_output: int | None = None
    """None uses the model's default limit."""
