"""A session's ledger as Markdown."""

from collections.abc import Sequence

from keel.conversation.markdown import format_table
from keel.conversation.usage import UsageTotal
from keel.history.ledger import LedgerRow

_HEAD = ("#", "Kind", "Model", "Cache miss", "Fresh", "Read", "Written", "Output", "Cost")


def render_ledger(lines: Sequence[LedgerRow], most: int | None = None) -> str:
    """With a row for each of the last `most` requests, and the total of them all."""
    if not lines:
        return "No request has been made yet."
    spent = UsageTotal()
    for line in lines:
        spent.add(line.usage, line.cost)
    hidden = max(len(lines) - most, 0) if most else 0
    rows = [_row(number, line) for number, line in enumerate(lines[hidden:], hidden + 1)]
    blocks = [format_table(_HEAD, rows, words=4), f"Total: {spent}."]
    if hidden:
        shown = f"These are the last {len(rows):,} of {len(lines):,} requests."
        blocks.insert(0, f"{shown} The total counts them all, and `keel sessions ID` lists them.")
    return "\n\n".join(blocks)


def _row(number: int, line: LedgerRow) -> tuple[str, ...]:
    usage = line.usage
    kind = f"{line.kind} (estimated)" if usage.estimated else line.kind
    written = usage.cache_write + usage.cache_write_long
    counts = (f"{count:,}" for count in (usage.fresh, usage.cache_read, written, usage.output))
    cost = "unknown" if line.cost is None else f"${line.cost:.4f}"
    return (str(number), kind, line.model, line.miss or "", *counts, cost)
