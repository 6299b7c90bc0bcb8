"""The context report as Markdown."""

from keel.agent.views.ledger_table import ledger_table
from keel.agent.views.report import Report
from keel.conversation.markdown import code_block, code_span, plain, table

_LEDGER_ROWS = 200


def context_document(report: Report) -> str:
    used = sum(report.usage.values())
    facts = [
        f"- Request: step {report.step}, {'as it was sent' if report.sent else 'the next one'}",
        f"- Folder: {code_span(report.folder)}",
        f"- Model: {code_span(report.model)}",
        f"- Agent: {plain(report.agent)}",
        f"- Session: {report.session or 'none yet'}",
        f"- Epoch: {report.epoch} ({report.epoch_reason})",
    ]
    sources = [(item.label, item.status, f"{item.tokens:,}") for item in report.items]
    usage = [(name, f"{tokens:,}") for name, tokens in report.usage.items() if tokens]
    blocks = [
        "# Context",
        "\n".join(facts),
        "## Sources",
        table(("Source", "State", "Tokens"), sources),
    ]
    if report.findings:
        blocks += ["## Notes", "\n".join(f"- {plain(str(each))}" for each in report.findings)]
    blocks += [
        "## Window",
        f"About {used:,} of {report.window:,} tokens ({used / report.window:.0%}).",
        table(("Part", "Tokens"), usage),
        "## Ledger",
        ledger_table(report.ledger, _LEDGER_ROWS),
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
            blocks += [f"## Not yet sent: {plain(item.label)}", code_block(item.text)]
    return "\n\n".join(blocks) + "\n"
