import json
import logging

from keel.conversation.entries import ToolResult
from keel.conversation.redaction import configure_redacted_logging, redact, register_secret
from keel.tools.terminal_output import TerminalOutputFilter
from tests.support.command import keel
from tests.support.harness import write_files
from tests.support.model import Call, Fail
from tests.support.stored import files_without_secrets

KEY, UNUSED_KEY = "sk-in-use-0123456789abcdefghij", "sk-not-in-use-0123456789abcdef"


def test_no_key_is_written_down(model, project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", UNUSED_KEY)
    text = f"a = '{KEY}'\nb = '{UNUSED_KEY}'\nc = 1\n"
    write_files(project, {"conf.py": text, "AGENTS.md": f"The key is {KEY}."})
    model.script(
        [
            Call("read", filePath="conf.py"),
            Call("edit", filePath="conf.py", oldString="c = 1", newString="c = 2"),
            Call("bash", command="cat conf.py; seq 5000; cat conf.py"),
            Call("bash", command="cat conf.py", background=True),
        ],
        Fail(401, f"The key {KEY} is not valid."),
    )
    ran = keel("run", "--yes", f"Try {KEY} now.", cwd=project)
    assert "is not valid" in ran.stderr
    [session] = json.loads(keel("sessions", "--json", cwd=project).stdout)
    export = keel("session", "export", "--json", session["id"], cwd=project).stdout
    assert f"Try {hidden_key(KEY)} now." in export
    files = files_without_secrets()
    assert sum("outputs" in path.parts for path in files) == 2
    written = {path.name: path.read_bytes().decode("latin-1") for path in files}
    written |= {"log": ran.stderr, "export": export, "results": str(model.requests[-1].results)}
    assert [name for name, text in written.items() if KEY in text or UNUSED_KEY in text] == []
    assert keel("undo", cwd=project).returncode == 0
    assert (project / "conf.py").read_text() == text


async def test_a_key_is_not_overwritten_by_its_mask_and_an_undo_brings_it_back(
    model, harness, project, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write_files(project, {"conf.py": f"a = '{KEY}'\n"})
    model.script(
        Call("read", filePath="conf.py"),
        Call("write", filePath="conf.py", content=f"a = '{hidden_key(KEY)}'\nb = 1\n"),
        Call("edit", filePath="conf.py", oldString=f"'{KEY}'", newString="None"),
        "Done.",
    )
    await harness.run_turn()
    assert [result.status for result in await harness.entries(ToolResult)] == [
        "done",
        "failed",
        "done",
    ]
    await harness.restart()
    await harness.session.undo()
    assert (project / "conf.py").read_text() == f"a = '{KEY}'\n"


def test_a_key_is_hidden_wherever_a_long_line_is_cut():
    register_secret(KEY)
    for cut in range(1, 300):
        terminal, line = TerminalOutputFilter(), ("x" * 70_000 + KEY + "y" * 300).encode()
        shown = terminal.feed(line[: 70_000 + cut]) + terminal.feed(line[70_000 + cut :])
        assert shown + terminal.finish() == redact(line.decode()) != line.decode()


def test_a_traceback_shows_no_key(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    register_secret(KEY)
    configure_redacted_logging("%(message)s")
    logging.getLogger("any").error("It failed", exc_info=ValueError(KEY))
    assert capsys.readouterr().err == f"It failed\nValueError: {hidden_key(KEY)}\n"


def hidden_key(key):
    return "[hidden key]".ljust(len(key), "*")
