"""The permission rules in an agent's frontmatter, in OpenCode's form or Claude Code's."""

import re
from collections.abc import Iterator

import msgspec

from keel.config.claude import permission_of
from keel.config.frontmatter import Document, FrontmatterError
from keel.config.ruleset import Ruleset
from keel.config.settings import Action, Permission
from keel.permissions.rules import Rule, rules_in

_ENTRY = re.compile(r"([\w*-]+)(?:\(([^)]*)\))?")
_NEEDS_READ = frozenset({"grep", "glob", "bash", "edit"})
_NOT_TOOLS = ("external_directory", "doom_loop")


def stated_rules(document: Document, origin: str) -> tuple[Rule, ...]:
    """OpenCode's `tools` map, with `permission` on top. Raises `FrontmatterError`."""
    rules: list[Rule] = []
    if isinstance(tools := document.fields.get("tools"), dict):
        switches = Document(tools, dict.fromkeys(tools, document.lines["tools"]), "", 0)
        for tool in tools:
            action: Action = "allow" if switches.flag(tool) else "deny"
            rules.append(
                Rule(permission_of(tool) if tool.islower() else tool, "*", action, (origin, None))
            )
    try:
        permission = msgspec.convert(document.fields.get("permission") or {}, Permission)
    except msgspec.ValidationError:
        message = "each action in `permission` has to be allow, ask or deny"
        raise FrontmatterError(message, document.lines["permission"]) from None
    return (*rules, *rules_in(Ruleset(permission, origin)))


def tool_limits(document: Document, origin: str) -> tuple[Rule, ...]:
    """Claude Code's lists, as rules that only tighten: a listed tool is spared, not granted."""
    rules: list[tuple[str, str, Action]] = []
    tools = document.fields.get("tools", "")
    if tools != "" and not isinstance(tools, dict):
        listed = list(_entries(document, "tools"))
        if any(name in _NEEDS_READ for name, _ in listed):
            listed.append(("read", "*"))
        listed += [("ast_grep", "*")] * (("grep", "*") in listed)
        rules += [("*", "*", "deny"), *((name, "*", "allow") for name in _NOT_TOOLS)]
        rules += [(name, pattern, "allow") for name, pattern in listed]
    for name, pattern in _entries(document, "disallowedTools"):
        # Paths are written in another syntax there, so the whole tool is denied.
        rules.append((name, "*" if name in ("read", "edit") else pattern, "deny"))
    return tuple(Rule(*rule, origin=(origin, "tools")) for rule in rules)


def _entries(document: Document, field: str) -> Iterator[tuple[str, str]]:
    value = document.fields.get(field, "")
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise FrontmatterError(f"`{field}` has to be a list of tools", document.lines[field])
    for tool, pattern in _ENTRY.findall(",".join(items)):
        yield permission_of(tool), re.sub(r":\*$", " *", pattern) or "*"
