"""What Keel's own plugins add to the protocol. docs/protocol.md describes it.

These are attrs classes because they travel inside lsprotocol's messages, whose converter writes
names in camel case and leaves out defaults.
"""

from typing import Literal

import attrs
from lsprotocol import types

from keel.api import Option, RequestKind

SAVE_REQUEST = "keel/save"
ERRORS_REQUEST = "keel/errors"
LOOKUP_REQUEST = "keel/lookup"
CHAT_NOTIFICATION = "keel/chat"
STATUS_NOTIFICATION = "keel/status"
CHANGES_NOTIFICATION = "keel/changes"
DRAFTS_NOTIFICATION = "keel/drafts"
RESTORED_NOTIFICATION = "keel/restored"
DID_WRITE_NOTIFICATION = "keel/didWrite"
INPUT_COMMAND = "keel.input"
"""The client runs this command itself. It asks the user for text, and calls `keel.action`."""


@attrs.define(kw_only=True)
class EditGuard:
    """The `keel` member of `workspace/applyEdit`."""

    before: str | None = None
    """The digest of the text that the edits apply to. It is absent if they create the file."""
    after: str
    save: bool


# The inherited fields name their types in quotes. From Python 3.14 on, cattrs fails on those.
@attrs.resolve_types
@attrs.define(kw_only=True)
class GuardedEditParams(types.ApplyWorkspaceEditParams):
    keel: EditGuard | None = None


@attrs.define(kw_only=True)
class QuestionDetails:
    """The `keel` member of `window/showMessageRequest`."""

    id: str
    """The id of the request, which `$/cancelRequest` names to withdraw it."""
    kind: RequestKind
    title: str
    detail: str
    options: list[Option]
    """These are in the same order as the request's actions."""
    session: str | None = None
    session_title: str | None = None
    """This is set only if the request comes from a session other than the current one."""
    call_id: str | None = None
    uri: str | None = None
    """If this is set, `detail` is a diff of that file."""


@attrs.resolve_types
@attrs.define(kw_only=True)
class QuestionParams(types.ShowMessageRequestParams):
    keel: QuestionDetails | None = None


@attrs.define(kw_only=True)
class QuestionAnswer:
    title: str
    note: str = ""
    """A message from the user to the model."""


@attrs.define(kw_only=True)
class QuestionResponse:
    id: int | str
    result: QuestionAnswer | None = None
    jsonrpc: str = "2.0"


@attrs.define(kw_only=True)
class ErrorsParams:
    uri: str
    wait: int
    """How long to wait for diagnostics, in milliseconds."""


@attrs.define(kw_only=True)
class LookupParams:
    operation: Literal["definition", "references", "hover", "symbols"]
    uri: str
    position: types.Position
    query: str


@attrs.define(kw_only=True)
class CodeLocation:
    """An element of the reply to `keel/errors` or `keel/lookup`."""

    uri: str
    line: int
    """Lines are counted from 0."""
    text: str = ""


@attrs.define(kw_only=True)
class LocationsResponse:
    id: int | str
    result: list[CodeLocation] | None = None
    jsonrpc: str = "2.0"


RESPONSE_TYPES: dict[str, type] = {
    ERRORS_REQUEST: LocationsResponse,
    LOOKUP_REQUEST: LocationsResponse,
    types.WINDOW_SHOW_MESSAGE_REQUEST: QuestionResponse,
}
