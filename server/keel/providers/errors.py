"""Provider failures, sorted by what can be done about them."""

from keel.conversation.errors import KeelError


class ProviderError(KeelError):
    """Trying again would not help."""


class NotConnectedError(ProviderError):
    """No model is set, and there is no key from which to choose one."""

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
    """The request is larger than the model takes."""

    def __init__(self, message: str, limit: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit
        """The window in tokens, where the provider named it."""


class BadRequestError(ProviderError):
    """Any other 400. Near the end of the window, it may be an overflow in unknown words."""

    def __init__(self, message: str, complaint: str = "") -> None:
        super().__init__(message)
        self.server_message = complaint
        """The server's own words, and the field that it blames. Keys are not hidden in this."""


class StaleReasoningError(ProviderError):
    """Signed reasoning in the request no longer fits it."""


class SystemRoleError(ProviderError):
    """The server takes no system message in the middle of a conversation."""
