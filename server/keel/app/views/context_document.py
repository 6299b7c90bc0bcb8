"""The context report as Markdown."""

from keel.app.views.ledger_table import render_ledger
from keel.app.views.report import ContextReport
from keel.conversation.markdown import code_block, code_span, escape_inline, format_table

_LEDGER_ROWS = 200


def render_context_report(report: ContextReport) -> str:
    used = sum(report.usage.values())
    facts = [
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
        "\n".join(facts),
        "## Sources",
        format_table(("Source", "State", "Tokens"), sources),
    ]
    if report.findings:
        blocks += [
            "## Notes",
            "\n".join(f"- {escape_inline(str(each))}" for each in report.findings),
        ]
    blocks += [
        "## Window",
        f"About {used:,} of {report.window:,} tokens ({used / report.window:.0%}).",
        format_table(("Part", "Tokens"), usage),
        "## Ledger",
        render_ledger(report.ledger, _LEDGER_ROWS),
        "## System prompt and baseline",
        code_block(report.system),
        "## Tools",
        code_block("\n".join(report.tools), "json"),
    ]
    for number, said in enumerate(report.messages, 1):
        blocks += [
            f"## Message {number}: {said.role}, {said.tokens:,} tokens",
            code_block(said.text),
        ]
    for item in report.items:
        if item.state == "dormant" and item.reach:
            blocks += [f"## Not yet sent: {escape_inline(item.label)}", code_block(item.text)]
    return "\n\n".join(blocks) + "\n"
