"""The permission rules in an agent's frontmatter, in OpenCode's form or Claude Code's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from keel.config.claude import UnenforceableError, rules_of
from keel.config.frontmatter import Document, FrontmatterError
from keel.config.opencode import switched_permission
from keel.config.rule_names import permission_of, rule_problems
from keel.config.ruleset import Ruleset
from keel.config.settings import Permission
from keel.permissions.rules import Rule, rules_in

DISALLOWED_FIELDS = ("disallowedTools", "disallowed-tools", "disallowed_tools")
# Commas and spaces separate the entries, except inside parentheses.
_ENTRY = re.compile(r"[^\s,(]+(?: ?\(.*?\)(?=\s*(?:,|\Z)|\s+[A-Z]|\s+mcp__))?|\(", re.DOTALL)
_NEEDS_READ = frozenset({"grep", "glob", "bash", "edit", "lookup"})
_NOT_TOOLS = ("external_directory", "doom_loop")


def stated_rules(document: Document, path: Path) -> tuple[Rule, ...]:
    """OpenCode's `tools` map, with `permission` on top. Raises `FrontmatterError`."""
    stated: list[tuple[str, Any]] = []
    if isinstance(tools := document.fields.get("tools"), dict):
        switches = Document(tools, dict.fromkeys(tools, document.lines["tools"]), "", 0)
        for tool in tools:
            is_on = switches.flag(tool)
            name = switched_permission(tool, is_on, tools)
            stated.append(("tools", {name: "allow" if is_on else "deny"}))
    for field in ("permission", "permissions"):
        value = document.fields.get(field) or {}
        stated += [(field, rules) for rules in _as_permissions(value)]
    return tuple(
        rule
        for field, value in stated
        for rule in rules_in(Ruleset(_checked(value, field, document, path), str(path)))
    )


def tool_limits(document: Document, path: Path, project: Path) -> tuple[Rule, ...]:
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
                    {name: {pattern: "deny"}} for name, pattern in rules_of(entry, [project])
                ]
            except UnenforceableError as error:
                message = f"{entry!r} in `{field}` cannot be enforced: {error}"
                raise FrontmatterError(message.rstrip("?"), document.lines[field]) from None
    return tuple(rule for limit in limits for rule in rules_in(Ruleset(limit, f"{path} (tools)")))


def _as_permissions(value: Any) -> Iterator[Any]:
    """OpenCode 2 has a list of rules where OpenCode 1 has a map."""
    for item in value if isinstance(value, list) else [value]:
        match item:
            case {"action": str(action), "resource": str(resource), "effect": effect}:
                yield {permission_of(action): {resource: effect}}
            case _:
                yield item


def _checked(value: Any, field: str, document: Document, path: Path) -> Permission:
    try:
        permission: Permission = msgspec.convert(value, Permission)
    except msgspec.ValidationError:
        message = f"each action in `{field}` has to be allow, ask or deny"
        raise FrontmatterError(message, document.lines[field]) from None
    is_foreign = not {".keel", "keel"} & set(path.parts[-4:-2])
    for problem in rule_problems(permission, is_foreign):
        if problem.blocks:
            message = f"`{'.'.join((field, *problem.keys))}` {problem.message.rstrip('?')}"
            raise FrontmatterError(message, document.lines[field])
    return permission


def _spared(entry: str) -> tuple[str, str]:
    tool, _, pattern = entry.removesuffix(")").partition("(")
    return permission_of(tool.strip()), re.sub(r":\*$", " *", pattern) or "*"


def _entries(document: Document, field: str) -> list[str]:
    value = document.fields.get(field, "")
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise FrontmatterError(f"`{field}` has to be a list of tools", document.lines[field])
    return [entry.strip("\"'[]") for entry in _ENTRY.findall(",".join(items))]
