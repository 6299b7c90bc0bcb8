"""What an agent's Markdown file says, less what waits for the user's trust."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from keel.agent.definitions.agent_rules import DISALLOWED_FIELDS, stated_rules, tool_limits
from keel.config.findings import Claim, Finding
from keel.config.frontmatter import FrontmatterError
from keel.config.settings import AgentSettings
from keel.config.unused_fields import unused_fields
from keel.context.markdown_files import Found
from keel.context.source import Scope
from keel.conversation.errors import KeelError
from keel.conversation.text import well_formed
from keel.permissions.rules import Rules
from keel.providers.keys import Keys
from keel.providers.providers import Providers
from keel.workspace.folders import shown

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
    def __init__(self, found: Found, scope: Scope, keys: Keys) -> None:
        """Raises `FrontmatterError`."""
        self.path, self.findings, self._keys = found.path, list[Finding](), keys
        self._found, self._scope, self._document = found, scope, found.document
        self.name = self._document.text("name") or found.name
        if not _NAME.fullmatch(self.name):
            message = "a name has at most 128 letters, digits, spaces, `.`, `/`, `_` and `-`"
            raise FrontmatterError(message, self._document.lines.get("name", 0))
        self.settings, self.rules = self._settings(), self._rules()
        self.read_only = self._document.fields.get("permissionMode") == "plan"
        used = _USED | {"permissionMode"} if self.read_only else _USED
        self.findings += unused_fields(self._document, well_formed(str(self.path)), used)

    def note(self, field: str, message: str, **more: Any) -> None:
        path, line = well_formed(str(self.path)), self._document.lines.get(field, 0)
        self.findings.append(Finding(path, well_formed(message), line, **more))

    def _settings(self) -> AgentSettings:
        document = self._document
        is_claudes = self.path.parents[self._found.name.count("/") + 1].name == ".claude"
        mode = document.text("mode") or ("subagent" if is_claudes else None)
        if mode not in (None, "primary", "subagent", "all"):
            message = "`mode` has to be primary, subagent or all"
            raise FrontmatterError(message, document.lines["mode"])
        fields = {
            "prompt": well_formed(document.body.strip()) or None,
            "description": document.text("description"),
            "mode": mode,
            "model": self._model(),
            "steps": self._steps(),
            "disable": document.flag("disable") or document.flag("disabled"),
        }
        return msgspec.convert(fields, AgentSettings)

    def _steps(self) -> int | None:
        for field in ("steps", "maxSteps", "maxTurns"):
            if written := self._document.text(field):
                if not re.fullmatch(r"[1-9]\d{0,8}", written):
                    message = f"`{field}` has to be a whole number above 0"
                    raise FrontmatterError(message, self._document.lines[field])
                return int(written)
        return None

    def _model(self) -> str | None:
        if (model := self._document.text("model")) in ("", "inherit"):
            return None
        if "/" not in model:  # Claude Code's way, which must not send code to a new provider.
            if not (self._uses_anthropic() and (model in _ALIASES or model.startswith("claude-"))):
                message = f"`model` is not used: write {model!r} as `provider/id`."
                self.note("model", message, level="info")
                return None
            model = _ALIASES.get(model, f"anthropic/{model}")
        return model if self._is_trusted("model", model) else None

    def _uses_anthropic(self) -> bool:
        with suppress(KeelError):
            return Providers(self._scope.settings, self._keys).choose(None).startswith("anthropic/")
        return False

    def _rules(self) -> Rules:
        stated = stated_rules(self._document, self.path)
        limits = tool_limits(self._document, self.path, self._scope.home)
        field = next(
            (f for f in ("permission", "permissions") if f in self._document.fields), "tools"
        )
        written = [f"{rule.action} {rule.permission} {rule.pattern}" for rule in stated]
        loosens = any(rule.action == "allow" for rule in stated)
        if self._found.is_own or (loosens and self._is_trusted(field, written)):
            return Rules(stated, limits)
        return Rules((), (*stated, *limits))

    def _is_trusted(self, field: str, value: object) -> bool:
        what = f"sets `{field}` of the agent {self.name} to {json.dumps(value)}"
        claim = Claim(well_formed(shown(self.path, self._scope.home)), what)
        if self._found.is_own or self._scope.trust.allows(claim):
            return True
        self.note(field, f"This waits for your trust: it {what}.", claim=claim)
        return False
