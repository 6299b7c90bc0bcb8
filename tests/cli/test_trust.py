import json

from tests.support.command import keel_in_process as keel
from tests.support.harness import write_files


def test_only_trust_grants_trust_and_it_lasts(model, project, monkeypatch):
    monkeypatch.setenv("TONE", "Be dry.")
    write_files(project, {"keel.json": '{"system": "{env:TONE}"}'})
    model.script("One.", "Two.", "Three.")
    refused = keel("run", "--yes", "Hi.", cwd=project)
    assert "add --trust" in refused.stderr and 'reads the variable "TONE"' in refused.stderr
    assert "Trusted:\nkeel.json sets `system`" in keel("run", "--trust", "Hi.", cwd=project).stderr
    assert "trust" not in keel("run", "Hi.", cwd=project).stderr
    assert ["Be dry." in request.system for request in model.requests] == [False, True, True]


def test_context_prints_an_earlier_request_as_it_was_sent(model, project):
    model.script("One.", "Two.")
    keel("run", "First.", cwd=project)
    keel("run", "--continue", "Second.", cwd=project)
    shown = keel("context", "--continue", "--step", "1", "--request", cwd=project)
    assert json.loads(shown.stdout) == model.requests[0].body
    assert "needs --continue" in keel("context", "--step", "1", cwd=project).stderr
