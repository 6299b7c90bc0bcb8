"""Parses an agent's Markdown file, leaving out the fields that the user has not yet trusted."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from keel.config.claude import UnenforceableRuleError, translate_claude_rule
from keel.config.findings import Finding, TrustItem
from keel.config.frontmatter import FrontmatterError, MarkdownDocument
from keel.config.opencode import permission_for_tool_switch
from keel.config.rule_names import find_rule_problems, permission_for_tool
from keel.config.ruleset import Ruleset
from keel.config.settings import AgentSettings, Permission
from keel.config.unsupported_fields import find_unsupported_fields
from keel.context.markdown_files import DefinitionFile
from keel.context.source import Scope
from keel.conversation.errors import KeelError
from keel.conversation.text import sanitize_unicode
from keel.permissions.rules import PermissionRule, PermissionRules, parse_ruleset
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from keel.workspace.folders import display_path

_DISALLOWED_FIELDS = ("disallowedTools", "disallowed-tools", "disallowed_tools")
_SUPPORTED_FIELDS = frozenset(
    {"name", "description", "mode", "model", "steps", "maxSteps", "maxTurns", "disable"}
    | {"permission", "permissions", "tools", "disabled", *_DISALLOWED_FIELDS}
)
_NAME = re.compile(r"\w[\w ./-]{0,127}")
_MODEL_ALIASES = {
    "opus": "anthropic/claude-opus-5-5",
    "sonnet": "anthropic/claude-sonnet-5-5",
    "haiku": "anthropic/claude-haiku-5-5",
}
# Commas and spaces separate the entries, except inside parentheses.
_ENTRY = re.compile(r"[^\s,(]+(?: ?\(.*?\)(?=\s*(?:,|\Z)|\s+[A-Z]|\s+mcp__))?|\(", re.DOTALL)
_NEEDS_READ = frozenset({"grep", "glob", "bash", "edit", "lookup"})
_NOT_TOOLS = ("external_directory", "doom_loop")


class AgentFile:
    def __init__(self, file: DefinitionFile, scope: Scope, keys: KeyStore) -> None:
        """Raise `FrontmatterError` if the file is invalid."""
        self.path, self.findings, self._keys = file.path, list[Finding](), keys
        self._file, self._scope, self._document = file, scope, file.document
        self.name = self._document.get_text("name") or file.name
        if not _NAME.fullmatch(self.name):
            message = "a name has at most 128 letters, digits, spaces, `.`, `/`, `_` and `-`"
            raise FrontmatterError(message, self._document.lines.get("name", 0))
        self.settings, self.rules = self._settings(), self._rules()
        self.read_only = self._document.fields.get("permissionMode") == "plan"
        supported = _SUPPORTED_FIELDS | {"permissionMode"} if self.read_only else _SUPPORTED_FIELDS
        self.findings += find_unsupported_fields(self._document, str(self.path), supported)

    def add_finding(self, field: str, message: str, **details: Any) -> None:
        path, line = str(self.path), self._document.lines.get(field, 0)
        self.findings.append(Finding(path, message, line, **details))

    def _settings(self) -> AgentSettings:
        document = self._document
        is_claude_file = self.path.parents[self._file.name.count("/") + 1].name == ".claude"
        mode = document.get_text("mode") or ("subagent" if is_claude_file else None)
        if mode not in (None, "primary", "subagent", "all"):
            message = "`mode` has to be primary, subagent or all"
            raise FrontmatterError(message, document.lines["mode"])
        fields = {
            "prompt": sanitize_unicode(document.body.strip()) or None,
            "description": document.get_text("description"),
            "mode": mode,
            "model": self._model(),
            "steps": self._steps(),
            "disable": document.get_flag("disable") or document.get_flag("disabled"),
        }
        return msgspec.convert(fields, AgentSettings)

    def _steps(self) -> int | None:
        for field in ("steps", "maxSteps", "maxTurns"):
            if value := self._document.get_text(field):
                if not re.fullmatch(r"[1-9]\d{0,8}", value):
                    message = f"`{field}` has to be a whole number above 0"
                    raise FrontmatterError(message, self._document.lines[field])
                return int(value)
        return None

    def _model(self) -> str | None:
        if (model := self._document.get_text("model")) in ("", "inherit"):
            return None
        if "/" not in model:  # Claude Code's short names must not send code to a new provider.
            is_claude_model = model in _MODEL_ALIASES or model.startswith("claude-")
            if not (is_claude_model and self._uses_anthropic()):
                message = f"`model` is not used: write {model!r} as `provider/id`."
                self.add_finding("model", message, level="info")
                return None
            model = _MODEL_ALIASES.get(model, f"anthropic/{model}")
        return model if self._is_trusted("model", model) else None

    def _uses_anthropic(self) -> bool:
        with suppress(KeelError):
            providers = ProviderRegistry(self._scope.settings, self._keys)
            return providers.resolve_model_name(None).startswith("anthropic/")
        return False

    def _rules(self) -> PermissionRules:
        rules = _parse_opencode_rules(self._document, self.path)
        limits = _parse_claude_tool_lists(self._document, self.path, self._scope.home)
        field = next(
            (f for f in ("permission", "permissions") if f in self._document.fields), "tools"
        )
        descriptions = [f"{rule.action} {rule.permission} {rule.pattern}" for rule in rules]
        loosens = any(rule.action == "allow" for rule in rules)
        if self._file.is_user_level or (loosens and self._is_trusted(field, descriptions)):
            return PermissionRules(rules, limits)
        return PermissionRules((), (*rules, *limits))

    def _is_trusted(self, field: str, value: object) -> bool:
        what = f"sets `{field}` of the agent {self.name} to {json.dumps(value)}"
        trust_item = TrustItem(display_path(self.path, self._scope.home), what)
        if self._file.is_user_level or self._scope.trust.is_trusted(trust_item):
            return True
        self.add_finding(field, f"This waits for your trust: it {what}.", claim=trust_item)
        return False


def _parse_opencode_rules(document: MarkdownDocument, path: Path) -> tuple[PermissionRule, ...]:
    """Return the rules of the `tools` map, then of `permission`, or raise `FrontmatterError`."""
    declared: list[tuple[str, Any]] = []
    if isinstance(tools := document.fields.get("tools"), dict):
        switches = MarkdownDocument(tools, dict.fromkeys(tools, document.lines["tools"]), "", 0)
        for tool in tools:
            is_on = switches.get_flag(tool)
            name = permission_for_tool_switch(tool, is_on, tools)
            declared.append(("tools", {name: "allow" if is_on else "deny"}))
    for field in ("permission", "permissions"):
        value = document.fields.get(field) or {}
        declared += [(field, rules) for rules in _as_permissions(value)]
    return tuple(
        rule
        for field, value in declared
        for rule in parse_ruleset(Ruleset(_validate(value, field, document, path), str(path)))
    )


def _parse_claude_tool_lists(
    document: MarkdownDocument, path: Path, project: Path
) -> tuple[PermissionRule, ...]:
    """Return rules that only restrict: a listed tool is not denied, but is not granted either."""
    limits: list[Permission] = []
    tools = document.fields.get("tools", "")
    if tools != "" and not isinstance(tools, dict):
        listed = [_parse_tool_entry(entry) for entry in _tool_entries(document, "tools")]
        if any(name in _NEEDS_READ for name, _ in listed):
            listed.append(("read", "*"))
        if ("grep", "*") in listed:
            listed.append(("ast_grep", "*"))
        if ("read", "*") in listed:
            listed.append(("lookup", "*"))
        listed += [(name, "*") for name in _NOT_TOOLS]
        limits.append("deny")
        limits += [{name: {pattern: "allow"}} for name, pattern in listed]
    for field in _DISALLOWED_FIELDS:
        for entry in _tool_entries(document, field):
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


def _validate(value: Any, field: str, document: MarkdownDocument, path: Path) -> Permission:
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


def _parse_tool_entry(entry: str) -> tuple[str, str]:
    tool, _, pattern = entry.removesuffix(")").partition("(")
    return permission_for_tool(tool.strip()), re.sub(r":\*$", " *", pattern) or "*"


def _tool_entries(document: MarkdownDocument, field: str) -> list[str]:
    value = document.fields.get(field, "")
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise FrontmatterError(f"`{field}` has to be a list of tools", document.lines[field])
    return [entry.strip("\"'[]") for entry in _ENTRY.findall(",".join(items))]
