"""The two kinds of expected failure, told apart by who reads the message."""


class KeelError(Exception):
    """For the user: the message names the cause and the next step."""


class ToolError(Exception):
    """For the model: the message, from prompts/, becomes the result of its call."""


class RefusedError(ToolError):
    """A rule or the user did not allow the call."""
