"""Reads the deny and ask rules of Claude Code's settings files."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any

from keel.config.findings import Finding
from keel.config.jsonc import KeyPath
from keel.config.layer import SettingsLayer, child_items, contains_restriction, format_key_path
from keel.config.rule_names import PERMISSIONS, TOOL_ALIASES, permission_for_tool, suggest_tool_name
from keel.config.ruleset import Ruleset
from keel.config.settings import Action

_ENTRY = re.compile(r"([\w*][\w*.:-]*)\s*(?:\((.*)\))?", re.DOTALL)
# People divide long lists with entries such as "// Secrets".
_COMMENT = re.compile(r"//\s|#|--|==|_|\Z")
_MAIN_PARAMETER = re.compile(
    r"(?:command|file_path|notebook_path|path|url|subagent_type|skill)\s*:\s*(?!\*\Z)"
)
_SEARCH_TOOLS = ("glob", "grep", "ls")
# This maps each list of restrictions to its action, and to a template that makes an item a rule.
_LISTS: dict[KeyPath, tuple[Action, str]] = {
    ("permissions", "ask"): ("ask", "{}"),
    ("permissions", "deny"): ("deny", "{}"),
    ("disallowedTools",): ("deny", "{}"),
    ("ignorePatterns",): ("deny", "Read({})"),
    ("disabledMcpjsonServers",): ("deny", "mcp__{}"),
}
_FILESYSTEM = ("sandbox", "filesystem")
_SANDBOX_LISTS: dict[str, tuple[str, Action]] = {
    "denyRead": ("read", "deny"),
    "allowRead": ("read", "allow"),
    "denyWrite": ("edit", "deny"),
}


class UnenforceableRuleError(ValueError):
    """The message says why Keel cannot enforce a rule."""


def read_claude_settings(
    path: Path, anchors: Sequence[Path], base: Path | None = None
) -> tuple[list[Ruleset], list[Finding]]:
    """Return one ruleset per rule, so that a deny wins in any order, as it does in Claude Code.

    A pattern with one leading slash starts at each of `anchors`, and a relative one at `base`.
    """
    layer = SettingsLayer(path, path.parent, only_rules=True)
    layer.read()
    # These come first, so that `allowRead` makes no exception to the other rules.
    rulesets = [
        Ruleset({name: {pattern: action}}, str(path), base=base)
        for name, pattern, action in _sandbox_rules(layer, anchors)
    ]
    for keys, (action, template) in _LISTS.items():
        for index, entry in enumerate(_list_at(layer, keys)):
            try:
                if not isinstance(entry, str):
                    raise UnenforceableRuleError('write it as text, like "Bash(rm *)"')
                if _COMMENT.match(entry):
                    continue
                rules = translate_claude_rule(template.format(entry), anchors)
            except UnenforceableRuleError as error:
                message = f"The {action} rule {entry!r} cannot be enforced: {error}"
                ending = "" if message.endswith("?") else "."
                layer.report_blocking((*keys, index), message + ending)
            else:
                rulesets += [
                    Ruleset({name: {pattern: action}}, str(path), base=base)
                    for name, pattern in rules
                ]
    _report_unused(layer)
    return rulesets, layer.findings


def translate_claude_rule(entry: str, anchors: Sequence[PurePath]) -> list[tuple[str, str]]:
    """Translate `Tool(specifier)` into (permission, pattern) pairs, or raise if impossible."""
    if not (match := _ENTRY.fullmatch(entry.strip())):
        raise UnenforceableRuleError('write it like "Bash(rm *)" or "Read(.env)"')
    tool, specifier = match[1], (match[2] or "*").strip()
    if suggestion := suggest_tool_name(tool):
        raise UnenforceableRuleError(f"did you mean `{suggestion}`?")
    if parameter := _MAIN_PARAMETER.match(specifier):
        specifier = specifier[parameter.end() :]
    names = [permission_for_tool(tool)]
    if "*" in tool and not tool.startswith("mcp__") and tool != "*":
        known = (name for name in (*PERMISSIONS, *TOOL_ALIASES) if "_" not in name)
        names += [permission_for_tool(name) for name in known if fnmatchcase(name, tool.lower())]
    if not specifier.strip("*"):
        return [(name, "*") for name in names]
    if tool.lower() in _SEARCH_TOOLS:  # These take a path, and only `read` rules match paths.
        names = ["read"]
    return [
        (name, pattern)
        for name in names
        for pattern in _translate_specifier(name, specifier, anchors)
    ]


def _sandbox_rules(layer: SettingsLayer, anchors: Sequence[Path]) -> list[tuple[str, str, Action]]:
    """Translate the sandbox's path lists, in an order that lets the deeper path decide."""
    rules: list[tuple[str, str, Action]] = []
    for key, (permission, action) in _SANDBOX_LISTS.items():
        for index, entry in enumerate(_list_at(layer, (*_FILESYSTEM, key))):
            if not (isinstance(entry, str) and entry.strip()):
                message = f"`{key}` cannot be enforced: write each path as text."
                layer.report_blocking((*_FILESYSTEM, key, index), message)
                continue
            written = os.path.expanduser(re.sub(r"^//", "/", entry))  # noqa: PTH111 - never raises
            for anchor in anchors:
                pattern = Path(os.path.normpath(anchor / written)).as_posix()
                rules.append((permission, pattern, action))
                if action == "allow":  # Only in a deny does a folder stand for its contents.
                    rules.append((permission, f"{pattern.rstrip('/')}/*", action))
    return sorted(
        dict.fromkeys(rules),
        key=lambda rule: (rule[1].removesuffix("/*").rstrip("/").count("/"), rule[2] == "deny"),
    )


def _list_at(layer: SettingsLayer, keys: KeyPath) -> list[Any]:
    value: Any = layer.data
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if value and not isinstance(value, list):
        message = f"{format_key_path(keys)} cannot be enforced: it must be a list."
        layer.report_blocking(keys, message)
    return value if isinstance(value, list) else []


def _report_unused(layer: SettingsLayer) -> None:
    settings: dict[KeyPath, Any] = {(key,): value for key, value in layer.data.items()}
    if isinstance(permissions := layer.data.get("permissions"), dict):
        del settings["permissions",]
        settings |= {("permissions", key): value for key, value in child_items(permissions)}
    if isinstance(sandbox := layer.data.get("sandbox"), dict):
        del settings["sandbox",]
        settings |= {("sandbox", key): value for key, value in child_items(sandbox)}
        if isinstance(filesystem := sandbox.get("filesystem"), dict):
            del settings[_FILESYSTEM]
            others = filesystem.keys() - _SANDBOX_LISTS.keys()
            settings |= {(*_FILESYSTEM, key): filesystem[key] for key in sorted(others)}
    unused = []
    for keys, value in settings.items():
        if keys in _LISTS or keys == ("$schema",) or value in ([], {}, None):
            continue
        if keys == ("hooks",):
            layer.report(keys, "`hooks` is not used: Keel does not run Claude Code's hooks.")
        elif keys == ("permissions", "allow"):
            message = "`permissions.allow` is not used: allow things in Keel's own `permission`."
            layer.report(keys, message, "info")
        elif keys[0] not in ("env", "sandbox", "autoMode") and contains_restriction(keys, value):
            advice = "list its rules in `permissions.deny` or `permissions.ask`"
            layer.report_blocking(keys, f"{format_key_path(keys)} cannot be enforced: {advice}.")
        else:
            unused.append(keys)
    if unused:
        names = ", ".join(map(format_key_path, unused))
        layer.report(unused[0], f"Keel does not use {names}.", "info")


def _translate_specifier(permission: str, written: str, anchors: Sequence[PurePath]) -> list[str]:
    if permission in ("read", "edit"):
        return list(_translate_path(written, anchors))
    if permission == "bash":
        if re.match(r"run_in_background\s*:", written):
            raise UnenforceableRuleError("Keel matches a command's text, and not its options")
        return [re.sub(r"\\([()])", r"\1", written)]
    if permission == "skill":
        return [written, re.sub(r":\*$", " *", written)]
    if permission == "task":  # Claude Code's built-in agents are Explore and general-purpose.
        return [written, written.lower().removesuffix("-purpose")]
    if permission == "webfetch":
        return [written]
    return ["*"]


def _translate_path(written: str, anchors: Sequence[PurePath]) -> Iterator[str]:
    """Translate a gitignore pattern to wildcards. Where they differ, match more, never less."""
    path = re.sub(r"\\([][*?!# ()])", r"\1", written).replace("\\", "/")
    path = path.removeprefix("./").rstrip("/") or "*"
    if path.startswith("//"):
        yield path[1:]
    elif path.startswith("/"):
        yield from (f"{anchor.as_posix().rstrip('/')}{path}" for anchor in anchors)
    elif "/" in path.removesuffix("/**") or re.match(r"(~|\$\{?HOME\}?|\.\.|\w:)(/|\Z)", path):
        yield path
    else:
        yield f"**/{path}"
