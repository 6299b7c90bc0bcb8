"""What an agent's Markdown file says, less what waits for the user's trust."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from keel.agent.definitions.agent_rules import (
    DISALLOWED_FIELDS,
    parse_claude_tool_lists,
    parse_opencode_rules,
)
from keel.config.findings import Finding, TrustItem
from keel.config.frontmatter import FrontmatterError
from keel.config.settings import AgentSettings
from keel.config.unsupported_fields import find_unsupported_fields
from keel.context.markdown_files import DefinitionFile
from keel.context.source import Scope
from keel.conversation.errors import KeelError
from keel.conversation.text import sanitize_unicode
from keel.permissions.rules import PermissionRules
from keel.providers.keys import KeyStore
from keel.providers.registry import ProviderRegistry
from keel.workspace.folders import display_path

_USED = frozenset(
    {"name", "description", "mode", "model", "steps", "maxSteps", "maxTurns", "disable"}
    | {"permission", "permissions", "tools", "disabled", *DISALLOWED_FIELDS}
)
_NAME = re.compile(r"\w[\w ./-]{0,127}")
_ALIASES = {
    "opus": "anthropic/claude-opus-5-5",
    "sonnet": "anthropic/claude-sonnet-5-5",
    "haiku": "anthropic/claude-haiku-5-5",
}


class AgentFile:
    def __init__(self, found: DefinitionFile, scope: Scope, keys: KeyStore) -> None:
        """Raises `FrontmatterError`."""
        self.path, self.findings, self._keys = found.path, list[Finding](), keys
        self._found, self._scope, self._document = found, scope, found.document
        self.name = self._document.get_text("name") or found.name
        if not _NAME.fullmatch(self.name):
            message = "a name has at most 128 letters, digits, spaces, `.`, `/`, `_` and `-`"
            raise FrontmatterError(message, self._document.lines.get("name", 0))
        self.settings, self.rules = self._settings(), self._rules()
        self.read_only = self._document.fields.get("permissionMode") == "plan"
        used = _USED | {"permissionMode"} if self.read_only else _USED
        self.findings += find_unsupported_fields(
            self._document, sanitize_unicode(str(self.path)), used
        )

    def add_finding(self, field: str, message: str, **more: Any) -> None:
        path, line = sanitize_unicode(str(self.path)), self._document.lines.get(field, 0)
        self.findings.append(Finding(path, sanitize_unicode(message), line, **more))

    def _settings(self) -> AgentSettings:
        document = self._document
        is_claudes = self.path.parents[self._found.name.count("/") + 1].name == ".claude"
        mode = document.get_text("mode") or ("subagent" if is_claudes else None)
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
            if written := self._document.get_text(field):
                if not re.fullmatch(r"[1-9]\d{0,8}", written):
                    message = f"`{field}` has to be a whole number above 0"
                    raise FrontmatterError(message, self._document.lines[field])
                return int(written)
        return None

    def _model(self) -> str | None:
        if (model := self._document.get_text("model")) in ("", "inherit"):
            return None
        if "/" not in model:  # Claude Code's way, which must not send code to a new provider.
            if not (self._uses_anthropic() and (model in _ALIASES or model.startswith("claude-"))):
                message = f"`model` is not used: write {model!r} as `provider/id`."
                self.add_finding("model", message, level="info")
                return None
            model = _ALIASES.get(model, f"anthropic/{model}")
        return model if self._is_trusted("model", model) else None

    def _uses_anthropic(self) -> bool:
        with suppress(KeelError):
            return (
                ProviderRegistry(self._scope.settings, self._keys)
                .resolve_model_name(None)
                .startswith("anthropic/")
            )
        return False

    def _rules(self) -> PermissionRules:
        stated = parse_opencode_rules(self._document, self.path)
        limits = parse_claude_tool_lists(self._document, self.path, self._scope.home)
        field = next(
            (f for f in ("permission", "permissions") if f in self._document.fields), "tools"
        )
        written = [f"{rule.action} {rule.permission} {rule.pattern}" for rule in stated]
        loosens = any(rule.action == "allow" for rule in stated)
        if self._found.is_user_level or (loosens and self._is_trusted(field, written)):
            return PermissionRules(stated, limits)
        return PermissionRules((), (*stated, *limits))

    def _is_trusted(self, field: str, value: object) -> bool:
        what = f"sets `{field}` of the agent {self.name} to {json.dumps(value)}"
        claim = TrustItem(sanitize_unicode(display_path(self.path, self._scope.home)), what)
        if self._found.is_user_level or self._scope.trust.is_trusted(claim):
            return True
        self.add_finding(field, f"This waits for your trust: it {what}.", claim=claim)
        return False
