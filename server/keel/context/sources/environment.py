"""The context source for the model's name, the working folder and the platform."""

import platform

from msgspec import Struct

from keel.context.source import Scope, Source
from keel.prompt_files import PromptFile
from keel.workspace.folders import repository_root

_prompt = PromptFile("sources/environment")


class EnvironmentInfo(Struct, frozen=True):
    model: str
    folder: str
    repository: str | None
    platform: str


class EnvironmentSource(Source[EnvironmentInfo]):
    key = "keel/environment"
    label = "Environment"
    value_type = EnvironmentInfo
    authority = True

    def load(self, scope: Scope) -> EnvironmentInfo:
        root = repository_root(scope.home, scope.files.stamps.get)
        repository = str(root) if root else None
        return EnvironmentInfo(scope.model, str(scope.home), repository, platform.system())

    def baseline(self, value: EnvironmentInfo) -> str:
        return "\n".join(_lines(value))

    def update(self, old: EnvironmentInfo, new: EnvironmentInfo) -> str:
        changed = [line for line in _lines(new) if line not in _lines(old)]
        return _prompt("changed", lines="\n".join(changed))


def _lines(info: EnvironmentInfo) -> list[str]:
    return [
        _prompt("model", model=info.model),
        _prompt("folder", folder=info.folder),
        _prompt("repository", root=info.repository)
        if info.repository
        else _prompt("no-repository"),
        _prompt("platform", platform=info.platform),
    ]
