"""The model, the working folder and the machine."""

import platform

from msgspec import Struct

from keel.context.source import Scope, Source
from keel.conversation.text import well_formed
from keel.wording import Wording
from keel.workspace.folders import repository_root

_say = Wording("sources/environment")


class Facts(Struct, frozen=True):
    model: str
    folder: str
    repository: str | None
    platform: str


class Environment(Source[Facts]):
    key = "keel/environment"
    label = "Environment"
    value_type = Facts
    authority = True

    def load(self, scope: Scope) -> Facts:
        root = repository_root(scope.home)
        repository = well_formed(str(root)) if root else None
        return Facts(scope.model, well_formed(str(scope.home)), repository, platform.system())

    def baseline(self, value: Facts) -> str:
        return "\n".join(_lines(value))

    def update(self, old: Facts, new: Facts) -> str:
        changed = [line for line in _lines(new) if line not in _lines(old)]
        return _say("changed", lines="\n".join(changed))


def _lines(facts: Facts) -> list[str]:
    return [
        _say("model", model=facts.model),
        _say("folder", folder=facts.folder),
        _say("repository", root=facts.repository) if facts.repository else _say("no-repository"),
        _say("platform", platform=facts.platform),
    ]
