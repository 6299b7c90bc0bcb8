"""The interface through which the rest of Keel calls a model."""

from collections.abc import AsyncGenerator
from typing import Protocol

from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import ReplyPart
from keel.conversation.usage import Finish
from keel.providers.model import Model


class Provider(Protocol):
    """One model behind one wire format."""

    model: Model

    def take_notices(self) -> list[str]:
        """Return and clear the notices for the user about options dropped from requests."""

    def body(self, request: ModelRequest) -> bytes:
        """Return the exact JSON that `stream` sends. This needs no key, SDK or network."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[ReplyPart | Finish, None]:
        """Make one attempt, yielding fragments (see `join_fragments`) and then a `Finish`.

        An optional field that the server rejects is dropped within that attempt. All text is well
        formed and every call has an id. Any failure is a `ProviderError`.
        """
