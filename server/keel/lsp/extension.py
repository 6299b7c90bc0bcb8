"""What Keel's own plugins add to the protocol. docs/protocol.md describes it."""

from typing import Any

import attrs
from lsprotocol import types

SAVE_REQUEST = "keel/save"
ERRORS_REQUEST, LOOKUP_REQUEST = "keel/errors", "keel/lookup"
CHAT_NOTIFICATION, STATUS_NOTIFICATION, CHANGES_NOTIFICATION = (
    "keel/chat",
    "keel/status",
    "keel/changes",
)
DRAFTS_NOTIFICATION = "keel/drafts"
INPUT_COMMAND = "keel.input"
"""Runs in the client: it asks the user for words, and passes them on to `keel.action`."""


@attrs.define(kw_only=True)
class EditGuard:
    before: str | None
    """The digest of the text that the edits are for; None for a file to create."""
    after: str
    save: bool


# The inherited fields name their types in quotes. From Python 3.14 on, cattrs fails on those.
@attrs.resolve_types
@attrs.define(kw_only=True)
class GuardedEditParams(types.ApplyWorkspaceEditParams):
    keel: EditGuard | None = None


@attrs.define(kw_only=True)
class QuestionOption:
    id: str
    label: str
    kind: str


@attrs.define(kw_only=True)
class QuestionDetails:
    id: str
    """That of the request, by which `$/cancelRequest` withdraws it."""
    kind: str
    title: str
    detail: str
    options: list[QuestionOption]
    session: str | None = None
    session_title: str | None = None
    """Set only if the request is not the current session's."""
    call_id: str | None = None
    uri: str | None = None
    """The file of which `detail` is a diff."""


@attrs.resolve_types
@attrs.define(kw_only=True)
class QuestionParams(types.ShowMessageRequestParams):
    keel: QuestionDetails | None = None


@attrs.define(kw_only=True)
class QuestionAnswer:
    title: str
    note: str = ""
    """A word from the user to the model."""


@attrs.define(kw_only=True)
class QuestionResponse:
    id: int | str
    result: QuestionAnswer | None = None
    jsonrpc: str = "2.0"


@attrs.define(kw_only=True)
class ErrorsParams:
    uri: str
    wait: int
    """In milliseconds."""


@attrs.define(kw_only=True)
class LookupParams:
    operation: str
    uri: str
    position: types.Position
    query: str


@attrs.define(kw_only=True)
class CodeLocation:
    uri: str
    line: int
    text: str = ""


@attrs.define(kw_only=True)
class LocationsResponse:
    id: int | str
    result: list[CodeLocation] | None = None
    jsonrpc: str = "2.0"


def announced(capabilities: types.ClientCapabilities, feature: str) -> bool:
    return announcement(capabilities, feature) is True


def announcement(capabilities: types.ClientCapabilities, feature: str) -> object:
    """What the client has set `experimental.keel.FEATURE` to."""
    found: Any = capabilities.experimental
    for key in ("keel", feature):
        found = found.get(key) if isinstance(found, dict) else None
    return found
