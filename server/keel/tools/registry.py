"""The one list of built-in tools, and how their calls are described to the user."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keel.conversation.events import ToolKind
from keel.conversation.parts import ToolCall, parse_arguments
from keel.tools.apply_patch import APPLY_PATCH
from keel.tools.ast_grep import AST_GREP
from keel.tools.bash import BASH
from keel.tools.edit import EDIT
from keel.tools.glob import GLOB
from keel.tools.grep import GREP
from keel.tools.job import JOB
from keel.tools.lookup import LOOKUP
from keel.tools.mcp.tools import MCP_CALL, MCP_FIND
from keel.tools.memory import MEMORY
from keel.tools.question import QUESTION
from keel.tools.read import READ
from keel.tools.remove import REMOVE
from keel.tools.skill import SKILL
from keel.tools.task import TASK
from keel.tools.todowrite import TODOWRITE
from keel.tools.tool import Tool
from keel.tools.webfetch import WEBFETCH
from keel.tools.write import WRITE
from keel.workspace.folders import absolute_path

_ESSENTIAL: tuple[Tool[Any], ...] = (READ, GREP, EDIT, WRITE, APPLY_PATCH, BASH)
_OPTIONAL: tuple[Tool[Any], ...] = (
    GLOB, AST_GREP, LOOKUP, REMOVE, JOB, WEBFETCH, SKILL, TASK, TODOWRITE, QUESTION, MEMORY,
)  # fmt: skip

TOOLS: dict[str, Tool[Any]] = {
    tool.name: tool for tool in (*_ESSENTIAL, *_OPTIONAL, MCP_FIND, MCP_CALL)
}
"""Tools are offered in this order, so changing it invalidates cached prompts."""
OPTIONAL_TOOLS = frozenset(tool.name for tool in _OPTIONAL)
"""These are not offered to a model with a small context window."""

_MAX_TITLE_LENGTH = 160


@dataclass(frozen=True, slots=True)
class CallInfo:
    kind: ToolKind
    title: str
    subject: str
    """The whole of what the title abbreviates, such as a command."""
    paths: tuple[Path, ...]


def describe_call(call: ToolCall, folder: Path | None = None) -> CallInfo:
    """Describe any call, even one with an unknown tool or invalid arguments.

    Relative paths are joined to `folder` if it is given.
    """
    tool, subject = TOOLS.get(call.name.lower()), ""
    paths: tuple[Path, ...] = ()
    with suppress(ValueError, RuntimeError):
        if tool and isinstance(arguments := parse_arguments(call.arguments), dict):
            subject = tool.title(arguments)
            names = tool.paths(arguments)
            paths = tuple(absolute_path(name, folder) if folder else Path(name) for name in names)
    title = " ".join(f"{call.name} {subject[: 2 * _MAX_TITLE_LENGTH]}".split())
    if len(title) > _MAX_TITLE_LENGTH:
        title = f"{title[:_MAX_TITLE_LENGTH]}…"
    kind = tool.kind if tool else "other"
    if kind == "delete" and len(paths) > 1:
        kind = "move"  # The `remove` tool moves a file when it is given a destination.
    return CallInfo(kind, title, subject, paths)
