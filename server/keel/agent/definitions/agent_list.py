"""The Context Source that tells the model which sub-agents take tasks."""

from keel.context.source import Scope, Source
from keel.permissions.rules import PermissionRules
from keel.prompt_files import PromptFile

_prompt = PromptFile("agents")

MAX_DESCRIPTION_CHARS = 1024


class AgentList(Source[dict[str, str]]):
    key = "keel/agents"
    label = "Sub-agents"
    value_type = dict[str, str]
    authority = True

    def __init__(self, descriptions: dict[str, str]) -> None:
        self._descriptions = {
            name: " ".join(text.split())[:MAX_DESCRIPTION_CHARS]
            for name, text in sorted(descriptions.items())
        }
        self._permissions: PermissionRules | None = None
        self._allowed: dict[str, str] = {}

    def load(self, scope: Scope) -> dict[str, str] | None:
        if scope.permissions is not self._permissions:
            self._permissions = scope.permissions
            self._allowed = {
                name: text
                for name, text in self._descriptions.items()
                if scope.permissions.decide("task", name, "allow") != "deny"
            }
        return self._allowed or None

    def baseline(self, value: dict[str, str]) -> str:
        return _prompt(
            "list", agents="\n".join(f"- {name}: {text}" for name, text in value.items())
        )
