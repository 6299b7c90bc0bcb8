from keel.app.views.context_report import render_ledger
from keel.conversation.usage import Usage
from keel.history.ledger import LedgerRow


def test_the_last_rows_are_shown_and_all_are_counted():
    step = LedgerRow("step", "a/m", Usage(1, 2, 3, 4, 5), 0.5, "expired")
    guess = LedgerRow("summary", "a/m", Usage(fresh=10, estimated=True), None)
    note, table, total = render_ledger([step, step, guess], max_rows=2).split("\n\n")
    rows = [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.split("\n")[2:]]
    assert "the last 2 of 3 requests" in note
    assert rows == [
        ["2", "step", "a/m", "expired", "1", "2", "7", "5", "$0.5000"],
        ["3", "summary (estimated)", "a/m", "", "10", "0", "0", "0", "unknown"],
    ]
    assert "Estimated: 30 tokens in (13% cached), 10 out, at least $1.0000" in total
