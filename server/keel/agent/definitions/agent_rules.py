"""The permission rules in an agent's frontmatter, in OpenCode's form or Claude Code's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from keel.config.claude import UnenforceableRuleError, translate_claude_rule
from keel.config.frontmatter import FrontmatterError, MarkdownDocument
from keel.config.opencode import permission_for_tool_switch
from keel.config.rule_names import find_rule_problems, permission_for_tool
from keel.config.ruleset import Ruleset
from keel.config.settings import Permission
from keel.permissions.rules import PermissionRule, parse_ruleset

DISALLOWED_FIELDS = ("disallowedTools", "disallowed-tools", "disallowed_tools")
# Commas and spaces separate the entries, except inside parentheses.
_ENTRY = re.compile(r"[^\s,(]+(?: ?\(.*?\)(?=\s*(?:,|\Z)|\s+[A-Z]|\s+mcp__))?|\(", re.DOTALL)
_NEEDS_READ = frozenset({"grep", "glob", "bash", "edit", "lookup"})
_NOT_TOOLS = ("external_directory", "doom_loop")


def parse_opencode_rules(document: MarkdownDocument, path: Path) -> tuple[PermissionRule, ...]:
    """OpenCode's `tools` map, with `permission` on top. Raises `FrontmatterError`."""
    stated: list[tuple[str, Any]] = []
    if isinstance(tools := document.fields.get("tools"), dict):
        switches = MarkdownDocument(tools, dict.fromkeys(tools, document.lines["tools"]), "", 0)
        for tool in tools:
            is_on = switches.get_flag(tool)
            name = permission_for_tool_switch(tool, is_on, tools)
            stated.append(("tools", {name: "allow" if is_on else "deny"}))
    for field in ("permission", "permissions"):
        value = document.fields.get(field) or {}
        stated += [(field, rules) for rules in _as_permissions(value)]
    return tuple(
        rule
        for field, value in stated
        for rule in parse_ruleset(Ruleset(_checked(value, field, document, path), str(path)))
    )


def parse_claude_tool_lists(
    document: MarkdownDocument, path: Path, project: Path
) -> tuple[PermissionRule, ...]:
    """Claude Code's lists, as rules that only tighten: a listed tool is spared, not granted."""
    limits: list[Permission] = []
    tools = document.fields.get("tools", "")
    if tools != "" and not isinstance(tools, dict):
        listed = [_spared(entry) for entry in _entries(document, "tools")]
        if any(name in _NEEDS_READ for name, _ in listed):
            listed.append(("read", "*"))
        if ("grep", "*") in listed:
            listed.append(("ast_grep", "*"))
        if ("read", "*") in listed:
            listed.append(("lookup", "*"))
        listed += [(name, "*") for name in _NOT_TOOLS]
        limits.append("deny")
        limits += [{name: {pattern: "allow"}} for name, pattern in listed]
    for field in DISALLOWED_FIELDS:
        for entry in _entries(document, field):
            try:
                limits += [
                    {name: {pattern: "deny"}}
                    for name, pattern in translate_claude_rule(entry, [project])
                ]
            except UnenforceableRuleError as error:
                message = f"{entry!r} in `{field}` cannot be enforced: {error}"
                raise FrontmatterError(message.rstrip("?"), document.lines[field]) from None
    return tuple(
        rule for limit in limits for rule in parse_ruleset(Ruleset(limit, f"{path} (tools)"))
    )


def _as_permissions(value: Any) -> Iterator[Any]:
    """OpenCode 2 has a list of rules where OpenCode 1 has a map."""
    for item in value if isinstance(value, list) else [value]:
        match item:
            case {"action": str(action), "resource": str(resource), "effect": effect}:
                yield {permission_for_tool(action): {resource: effect}}
            case _:
                yield item


def _checked(value: Any, field: str, document: MarkdownDocument, path: Path) -> Permission:
    try:
        permission: Permission = msgspec.convert(value, Permission)
    except msgspec.ValidationError:
        message = f"each action in `{field}` has to be allow, ask or deny"
        raise FrontmatterError(message, document.lines[field]) from None
    is_foreign = not {".keel", "keel"} & set(path.parts[-4:-2])
    for problem in find_rule_problems(permission, is_foreign):
        if problem.blocks:
            message = f"`{'.'.join((field, *problem.keys))}` {problem.message.rstrip('?')}"
            raise FrontmatterError(message, document.lines[field])
    return permission


def _spared(entry: str) -> tuple[str, str]:
    tool, _, pattern = entry.removesuffix(")").partition("(")
    return permission_for_tool(tool.strip()), re.sub(r":\*$", " *", pattern) or "*"


def _entries(document: MarkdownDocument, field: str) -> list[str]:
    value = document.fields.get(field, "")
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise FrontmatterError(f"`{field}` has to be a list of tools", document.lines[field])
    return [entry.strip("\"'[]") for entry in _ENTRY.findall(",".join(items))]
