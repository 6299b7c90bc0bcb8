"""The context report and the ledger of requests, and their rendering as Markdown."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from keel.config.findings import Finding
from keel.context.source_status import SourceStatus
from keel.conversation.markdown import code_block, code_span, escape_inline, format_table
from keel.conversation.model_request import Role
from keel.conversation.usage import UsageTotal
from keel.history.ledger import LedgerRow

_MAX_LEDGER_ROWS = 200
_LEDGER_COLUMNS = ("#", "Kind", "Model", "Cache miss", "Fresh", "Read", "Written", "Output", "Cost")


class ReportMessage(Struct, frozen=True):
    """One message of a request."""

    role: Role
    text: str
    tokens: int


class ContextReport(Struct, frozen=True):
    """One model request and its sources, as the context page and `keel context` show it."""

    session: str | None
    folder: str
    model: str
    agent: str
    step: int
    """The step that the request belongs to. Steps and epochs are counted from 1."""
    sent: bool
    """False for the next request."""
    epoch: int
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


def render_context_report(report: ContextReport) -> str:
    used = sum(report.usage.values())
    overview = [
        f"- Request: step {report.step}, {'as it was sent' if report.sent else 'the next one'}",
        f"- Folder: {code_span(report.folder)}",
        f"- Model: {code_span(report.model)}",
        f"- Agent: {escape_inline(report.agent)}",
        f"- Session: {report.session or 'none yet'}",
        f"- Epoch: {report.epoch} ({report.epoch_reason})",
    ]
    sources = [(item.label, item.status, f"{item.tokens:,}") for item in report.items]
    usage = [(name, f"{tokens:,}") for name, tokens in report.usage.items() if tokens]
    blocks = [
        "# Context",
        "\n".join(overview),
        "## Sources",
        format_table(("Source", "State", "Tokens"), sources),
    ]
    if report.findings:
        notes = (f"- {escape_inline(str(finding))}" for finding in report.findings)
        blocks += ["## Notes", "\n".join(notes)]
    blocks += [
        "## Window",
        f"About {used:,} of {report.window:,} tokens ({used / report.window:.0%}).",
        format_table(("Part", "Tokens"), usage),
        "## Ledger",
        render_ledger(report.ledger, _MAX_LEDGER_ROWS),
        "## System prompt and baseline",
        code_block(report.system),
        "## Tools",
        code_block("\n".join(report.tools), "json"),
    ]
    for number, message in enumerate(report.messages, 1):
        blocks.append(f"## Message {number}: {message.role}, {message.tokens:,} tokens")
        blocks.append(code_block(message.text))
    for item in report.items:
        if item.state == "dormant" and item.reach:
            blocks += [f"## Not yet sent: {escape_inline(item.label)}", code_block(item.text)]
    return "\n\n".join(blocks) + "\n"


def render_ledger(ledger: Sequence[LedgerRow], max_rows: int | None = None) -> str:
    """Return a table of the last `max_rows` requests, and the total of all requests."""
    if not ledger:
        return "No request has been made yet."
    spent = UsageTotal()
    for row in ledger:
        spent.add(row.usage, row.cost)
    hidden = max(len(ledger) - max_rows, 0) if max_rows else 0
    cells = [_ledger_cells(number, row) for number, row in enumerate(ledger[hidden:], hidden + 1)]
    blocks = [format_table(_LEDGER_COLUMNS, cells, words=4), f"Total: {spent}."]
    if hidden:
        note = f"These are the last {len(cells):,} of {len(ledger):,} requests."
        blocks.insert(0, f"{note} The total counts them all, and `keel sessions ID` lists them.")
    return "\n\n".join(blocks)


def _ledger_cells(number: int, row: LedgerRow) -> tuple[str, ...]:
    usage = row.usage
    kind = f"{row.kind} (estimated)" if usage.estimated else row.kind
    written = usage.cache_write + usage.cache_write_long
    counts = (f"{count:,}" for count in (usage.fresh, usage.cache_read, written, usage.output))
    cost = "unknown" if row.cost is None else f"${row.cost:.4f}"
    return (str(number), kind, row.model, row.miss or "", *counts, cost)
