"""The git branch."""

from keel.context.source import Scope, Source


class Branch(Source[str]):
    key = "keel/branch"
    label = "Git branch"
    value_type = str

    def load(self, scope: Scope) -> str | None:
        return None

    def baseline(self, value: str) -> str:
        return value
