"""What the model is given and why. The context document and `keel context` both show this."""

import msgspec
from msgspec import Struct

from keel.config.findings import Finding
from keel.context.source_status import SourceStatus
from keel.conversation.model_request import Role
from keel.history.ledger import LedgerRow


class ReportMessage(Struct, frozen=True):
    """One message of a request."""

    role: Role
    text: str
    tokens: int


class ContextReport(Struct, frozen=True):
    session: str | None
    folder: str
    model: str
    agent: str
    step: int
    """The step whose request this is, from 1."""
    sent: bool
    """False for the next request."""
    epoch: int
    """Counted from 1."""
    epoch_reason: str
    window: int
    usage: dict[str, int]
    """Estimated tokens of the request, by what they are spent on."""
    items: tuple[SourceStatus, ...]
    findings: tuple[Finding, ...]
    system: str
    tools: tuple[str, ...]
    messages: tuple[ReportMessage, ...]
    body: msgspec.Raw
    """The request as it goes on the wire."""
    ledger: tuple[LedgerRow, ...] = ()
    """Every request that the session has paid for."""
