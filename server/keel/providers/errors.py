"""Provider errors, classified by how the caller can recover from them."""

from keel.conversation.errors import KeelError


class ProviderError(KeelError):
    """A provider failed. Unless a subclass says otherwise, retrying will not help."""


class NotConnectedError(ProviderError):
    """No model is configured, or the provider has no key."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause} {advice}")
        self.cause = cause


class AuthenticationError(ProviderError):
    pass


class TransientError(ProviderError):
    """A rate limit, an overload, a dropped connection, a stall or a stream that was cut off."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ContextOverflowError(ProviderError):
    """The request is larger than the model accepts."""

    def __init__(self, message: str, limit: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit
        """The context window in tokens, if the provider's error states it."""


class BadRequestError(ProviderError):
    """Any other HTTP 400 or 422. With a nearly full window, it may be an unrecognised overflow."""

    def __init__(self, message: str, server_message: str = "") -> None:
        super().__init__(message)
        self.server_message = server_message
        """The server's message and the field that it blames. Keys in it are not redacted."""


class StaleReasoningError(ProviderError):
    """The signed reasoning in the request is no longer valid for this conversation."""


class SystemRoleError(ProviderError):
    """The server rejects a system message in the middle of a conversation."""
