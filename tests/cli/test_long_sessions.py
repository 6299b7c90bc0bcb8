import json

from tests.support.command import keel_in_process as keel
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.summaries import SUMMARY, script_with_summaries, summaries


def test_pin_compact_and_sessions_act_on_the_last_session(model, project):
    model.default_reply = script_with_summaries()
    keel("run", "Use port 8123.", cwd=project)
    assert keel("pin", cwd=project).stderr == "Pinned the last prompt.\n"
    done = keel("compact", "the", "ports", cwd=project)
    assert (done.returncode, done.stdout) == (0, SUMMARY)
    assert "~ Compacted, since you asked" in done.stderr and "tokens in" in done.stderr
    assert "the ports" in summaries(model)[0].latest
    assert "Use port 8123." in keel("context", "--continue", "--request", cwd=project).stdout
    again = keel("compact", cwd=project)
    assert (again.returncode, again.stdout) == (1, "")

    (listed,) = json.loads(keel("sessions", "--json", cwd=project).stdout)
    ledger = keel("sessions", listed["id"], cwd=project).stdout
    assert listed["requests"] == 2
    assert "| summary" in ledger and f"Total: {listed['spent']['input']:,} tokens in" in ledger


def test_yes_does_not_lift_the_spending_cap(model, project):
    write_files(project, {"keel.json": '{"spending_cap": 0.000001}'})
    model.script(Call("glob", pattern="*"))
    done = keel("run", "--yes", "--trust", "Go.", cwd=project)
    assert (done.returncode, len(model.requests)) == (1, 1)
    assert "reaches its spending cap" in done.stderr
