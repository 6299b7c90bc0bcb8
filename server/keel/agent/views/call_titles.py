"""A tool call in one line, for the user."""

from keel.conversation.parts import ToolCall, parse_arguments
from keel.conversation.text import well_formed
from keel.tools.editing.patch_syntax import paths_in

_SUBJECTS = ("patchText", "command", "pattern", "filePath", "name", "path")
_LONGEST = 160


def call_title(call: ToolCall) -> str:
    try:
        arguments = parse_arguments(call.arguments)
        subject = next(str(arguments[key]) for key in _SUBJECTS if key in arguments)
        if "patchText" in arguments:
            subject = ", ".join(paths_in(subject))
        elif call.name == "remove" and arguments.get("moveTo"):
            subject += f" → {arguments['moveTo']}"
    except (ValueError, TypeError, AttributeError, StopIteration):
        subject = ""
    title = " ".join(f"{call.name} {subject[: 2 * _LONGEST]}".split())
    return well_formed(title if len(title) <= _LONGEST else f"{title[:_LONGEST]}…")
