"""The context report as Markdown."""

from collections.abc import Sequence

from keel.context.report import Report
from keel.conversation.markdown import code_block, plain


def context_document(report: Report) -> str:
    epoch = f"{report.epoch} ({report.epoch_reason})" if report.epoch else "not begun"
    used = sum(report.usage.values())
    facts = [
        f"- Folder: {plain(report.folder)}",
        f"- Model: {plain(report.model)}",
        f"- Agent: {plain(report.agent)}",
        f"- Session: {report.session or 'none yet'}",
        f"- Epoch: {epoch}",
    ]
    sources = [(item.label, item.status, f"{item.tokens:,}") for item in report.items]
    usage = [(name, f"{tokens:,}") for name, tokens in report.usage.items()]
    blocks = [
        "# Context",
        "\n".join(facts),
        *(f"> {plain(note)}" for note in report.notes),
        "## Sources",
        _table(("Source", "State", "Tokens"), sources),
        "## Window",
        f"About {used:,} of {report.window:,} tokens ({used / report.window:.0%}).",
        _table(("Part", "Tokens"), usage),
        "## System prompt and baseline",
        code_block(report.system),
    ]
    for item in report.items:
        if item.text and item.text not in report.system:
            blocks += [f"## {plain(item.label)}", plain(item.status), code_block(item.text)]
    return "\n\n".join(blocks) + "\n"


def _table(head: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    """Padded, because many editors and all terminals show the source. Numbers come last."""
    cells = [head, *(tuple(map(plain, row)) for row in rows)]
    *widths, last = (max(map(len, column)) for column in zip(*cells, strict=True))
    cells.insert(1, (*("-" * width for width in widths), "-" * (last - 1) + ":"))
    padded = ([*map(str.ljust, row, widths), row[-1].rjust(last)] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
