"""Lists the names that a permission rule may use, and checks that each rule can be enforced."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

PERMISSIONS = (
    "read", "edit", "bash", "glob", "grep", "ast_grep", "lookup", "skill", "webfetch", "task",
    "memory", "job", "question", "todowrite", "external_directory", "doom_loop",
)  # fmt: skip
ANY_MCP_TOOL = "mcp__*"
TOOL_ALIASES = {
    **dict.fromkeys(
        ("write", "patch", "multiedit", "apply_patch", "notebookedit", "remove"), "edit"
    ),
    **dict.fromkeys(("agent", "subagent"), "task"),
    **dict.fromkeys(("killshell", "killbash", "taskstop"), "job"),
    **dict.fromkeys(("mcp_call", "mcp_find", ANY_MCP_TOOL), ANY_MCP_TOOL),
    "notebookread": "read",
    "shell": "bash",
    "lsp": "lookup",
    "askuserquestion": "question",
}
# Keel cannot call these tools of other agents, so a rule against one already holds.
_UNSUPPORTED_TOOLS = (
    "websearch", "web_search", "codesearch", "list", "ls", "todoread", "batch", "plan_enter",
    "plan_exit", "enterplanmode", "exitplanmode", "enterworktree", "exitworktree", "bashoutput",
    "powershell", "slashcommand", "toolsearch", "monitor", "cd", "taskcreate", "taskget",
    "tasklist", "taskoutput", "taskupdate", "repl",
)  # fmt: skip
_WITHOUT_SUBJECT = ("question", "todowrite", ANY_MCP_TOOL)
_NAME = re.compile(r"[\w*?][\w*?.:/@-]*")


@dataclass(frozen=True, slots=True)
class RuleProblem:
    keys: tuple[str, ...]
    """The rule's place inside `permission`."""
    message: str
    """The rest of a sentence that starts with the rule's name."""
    blocks: bool
    """True for a deny or ask rule that cannot be enforced."""


@cache
def permission_for_tool(tool: str) -> str:
    """Return Keel's permission for a tool as Keel, OpenCode or Claude Code names it."""
    if (lower := tool.lower()) in TOOL_ALIASES or lower in PERMISSIONS:
        return TOOL_ALIASES.get(lower, lower)
    if tool.startswith("mcp__"):
        server, _, name = tool.removeprefix("mcp__").partition("__")
        tool = f"{server}_{name or '*'}"
    return re.sub(r"[^A-Za-z0-9_*?-]", "_", tool)


def is_unknown_tool(tool: str) -> bool:
    """True if a name is neither a known tool's nor in the form of an MCP tool's."""
    name = permission_for_tool(tool)
    return (
        name not in PERMISSIONS
        and name.lower() not in _UNSUPPORTED_TOOLS
        and not re.search("[_*?]", name)
    )


def suggest_tool_name(tool: str) -> str | None:
    """Return the name of the tool that was probably meant, if this is no tool's name."""
    known, lower = (*PERMISSIONS, *TOOL_ALIASES, *_UNSUPPORTED_TOOLS), tool.lower()
    if lower in known or "*" in tool or tool.startswith("mcp__"):
        return None
    # An MCP tool's name has an underscore, and may well resemble a built-in one.
    cutoff = 0.88 if "_" in tool else 0.75
    closest = next(iter(difflib.get_close_matches(lower, known, n=1, cutoff=cutoff)), None)
    return None if closest in _UNSUPPORTED_TOOLS else closest


def find_rule_problems(permission: Any, is_foreign: bool) -> Iterator[RuleProblem]:
    """Check a `permission` value. Another agent's file may name tools that only that agent has."""
    if not isinstance(permission, dict):
        return
    for name, value in permission.items():
        patterns = value if isinstance(value, dict) else {"*": value}
        restricted = [pattern for pattern, action in patterns.items() if action in ("ask", "deny")]
        if restricted:
            yield from _restriction_problems(name, restricted, is_foreign)
        elif (
            canonical := permission_for_tool(name)
        ) in PERMISSIONS and canonical not in permission:
            yield RuleProblem((name,), f"allows nothing: write `{canonical}` instead", blocks=False)


def _restriction_problems(
    name: str, patterns: list[str], is_foreign: bool
) -> Iterator[RuleProblem]:
    permission = permission_for_tool(name)
    if not _NAME.fullmatch(name):
        advice = 'write the tool and its pattern apart, as in "bash": {"rm *": "deny"}'
        yield RuleProblem((name,), f"cannot be enforced: {advice}", blocks=True)
    elif suggestion := suggest_tool_name(name):
        yield RuleProblem((name,), f"cannot be enforced: did you mean `{suggestion}`?", blocks=True)
    elif is_unknown_tool(name) and is_foreign:
        message = "names none of Keel's tools, so it holds only for an MCP server of that name"
        yield RuleProblem((name,), message, blocks=False)
    elif is_unknown_tool(name):
        advice = f"no tool has that name. For the tools of an MCP server, write `{name}_*`"
        yield RuleProblem((name,), f"cannot be enforced: {advice}", blocks=True)
    else:
        is_mcp = "_" in permission and permission not in (*PERMISSIONS, *_UNSUPPORTED_TOOLS)
        for pattern in patterns:
            if not pattern.strip():
                yield RuleProblem((name, pattern), "cannot be enforced: it is empty", blocks=True)
            elif re.search(r"\{(file:|env:(?!HOME\}))", pattern):
                message = "cannot be enforced: placeholders are not filled in inside a pattern"
                yield RuleProblem((name, pattern), message, blocks=True)
            elif pattern.strip("*") and (is_mcp or permission in _WITHOUT_SUBJECT):
                message = "cannot be enforced: a rule for this tool takes only the pattern `*`"
                yield RuleProblem((name, pattern), message, blocks=True)
