"""The two kinds of expected failure, told apart by who reads the message."""


class KeelError(Exception):
    """An error for the user, whose message names the cause and the next step."""


class ToolError(Exception):
    """An error for the model, whose message comes from prompts/ and becomes the call's result."""


class RefusedError(ToolError):
    """A rule or the user did not allow the call."""
