"""What the rest of Keel needs from a provider."""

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
        """Return, once, what the user should be told about changes to the requests."""

    def body(self, request: ModelRequest) -> bytes:
        """The exact JSON that `stream` sends. It needs no key, SDK or network."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[ReplyPart | Finish, None]:
        """Makes one attempt. Yields fragments (see `parts.joined`), and last a `Finish`.

        An optional field that the server rejects is dropped within that attempt.
        All text is well formed and every call has an id. Any failure is a `ProviderError`.
        """
