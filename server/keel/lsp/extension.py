"""What Keel's own plugins add to the protocol. docs/protocol.md describes it."""

from typing import Any

import attrs
from lsprotocol import types

SAVE_REQUEST = "keel/save"
ERRORS_REQUEST, LOOKUP_REQUEST = "keel/errors", "keel/lookup"
CHAT_NOTICE, STATUS_NOTICE, CHANGES_NOTICE = "keel/chat", "keel/status", "keel/changes"
INPUT_COMMAND = "keel.input"
"""Runs in the client: it asks the user for words, and passes them on to `keel.action`."""


@attrs.define(kw_only=True)
class Guarded:
    before: str | None
    """The digest of the text that the edits are for; None for a file to create."""
    after: str
    save: bool


# The inherited fields name their types in quotes. From Python 3.14 on, cattrs fails on those.
@attrs.resolve_types
@attrs.define(kw_only=True)
class GuardedEditParams(types.ApplyWorkspaceEditParams):
    keel: Guarded | None = None


@attrs.define(kw_only=True)
class Asked:
    id: str
    """That of the request, by which `$/cancelRequest` withdraws it."""
    kind: str
    title: str
    detail: str
    session: str | None = None
    uri: str | None = None
    """The file of which `detail` is a diff."""


@attrs.resolve_types
@attrs.define(kw_only=True)
class QuestionParams(types.ShowMessageRequestParams):
    keel: Asked | None = None


@attrs.define(kw_only=True)
class Chosen:
    title: str
    note: str = ""
    """A word from the user to the model."""


@attrs.define(kw_only=True)
class QuestionResponse:
    id: int | str
    result: Chosen | None = None
    jsonrpc: str = "2.0"


@attrs.define(kw_only=True)
class Found:
    uri: str
    line: int
    text: str = ""


@attrs.define(kw_only=True)
class FoundResponse:
    id: int | str
    result: list[Found] | None = None
    jsonrpc: str = "2.0"


def announced(capabilities: types.ClientCapabilities, feature: str) -> bool:
    return announcement(capabilities, feature) is True


def announcement(capabilities: types.ClientCapabilities, feature: str) -> object:
    """What the client has set `experimental.keel.FEATURE` to."""
    found: Any = capabilities.experimental
    for key in ("keel", feature):
        found = found.get(key) if isinstance(found, dict) else None
    return found
