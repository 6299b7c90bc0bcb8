import json
import os
import signal
import subprocess

from keel.api import escape_for_terminal
from tests.cli.test_screen import on_terminal
from tests.support.command import KEEL, keel, keel_in_process, start_keel
from tests.support.harness import write_files
from tests.support.model import Call, Fail, Hang

__all__ = ["on_terminal"]


def test_run_edits_a_file_and_continue_goes_on_with_the_session(model, project):
    write_files(project, {"a.py": "x = 1\n"})
    edit = Call("edit", filePath="a.py", oldString="1", newString="2")
    model.script([edit, Call("bash", command="touch marker")], "It is two.", "Still two.")
    first = keel("run", "Make it two.", cwd=project)
    assert (first.returncode, first.stdout) == (0, "It is two.\n")
    assert "> edit a.py" in first.stderr and "+x = 2" in first.stderr
    assert "Sandbox: off" in first.stderr
    assert [path.read_text() for path in project.iterdir()] == ["x = 2\n"]
    assert "none was given" in model.requests[1].results[1]

    second = keel("run", "--continue", "--json", cwd=project, stdin="And now?")
    events = [json.loads(line) for line in second.stdout.splitlines()]
    assert (events[0]["event"], events[-1]["outcome"]) == ("TurnStarted", "done")
    assert (len(model.requests[2].turns), model.requests[2].latest) == (2, "And now?")
    assert "Make it two." in keel_in_process("sessions", cwd=project).stdout


def test_on_a_terminal_the_user_is_asked_and_can_answer_in_words(model, project, on_terminal):
    model.script([Call("bash", command="touch yes"), Call("bash", command="touch no")], "Ok.")
    run = on_terminal(*KEEL, "run", "Go.")
    for command, typed in (("touch yes", b"y\n"), ("touch no", b"use make\n")):
        run.until("Type a number")
        assert command.encode() in run.written
        run.written = b""
        os.write(run.keyboard, typed)
    assert run.end()[0] == 0
    assert [path.name for path in project.iterdir()] == ["yes"]
    assert "said: use make" in model.requests[1].results[1]


def test_a_failed_turn_says_why_and_exits_with_1(model, project):
    model.script(Fail(401, "invalid key"))
    done = keel("run", "Go.", cwd=project)
    assert done.returncode == 1
    assert "ANTHROPIC_API_KEY" in done.stderr


def test_ctrl_c_stops_the_turn(model, project):
    hang = Hang(["Wait"])
    model.script(hang)
    process = start_keel("run", "Go.", cwd=project)
    assert hang.reached.wait(60)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_with_no_key_run_says_how_to_connect_and_context_still_works(project):
    write_files(project, {"AGENTS.md": "Root rule.", "pkg/AGENTS.md": "Nested rule."})
    run = keel("run", "Go.", cwd=project)
    assert run.returncode == 1
    assert "ANTHROPIC_API_KEY" in run.stderr and "Traceback" not in run.stderr
    shown = keel_in_process("context", "pkg/a.py", cwd=project).stdout
    assert "Root rule." in shown and "Nested rule." in shown and "will load" in shown


def test_a_misspelt_provider_is_not_hidden_by_context(project, monkeypatch):
    monkeypatch.setenv("KEEL_MODEL", "olama/x")
    assert "no provider 'olama'" in keel_in_process("context", cwd=project).stderr


def test_a_closed_pipe_ends_the_run_quietly(model, project):
    model.default_reply = "Hello."
    reader, writer = os.pipe()
    os.close(reader)
    command = [*KEEL, "run", "--json", "Go."]
    assert subprocess.run(command, cwd=project, stdout=writer, stderr=subprocess.PIPE).stderr == b""


def test_text_cannot_drive_the_terminal():
    assert escape_for_terminal("a\x1b[2Kb\rc\u202e\td\r\n") == "a\\x1b[2Kb\\rc\\u202e\td\n"


def test_yes_approves_no_command_that_reaches_denied_files(model, project, configure):
    configure(permission={"read": {"private/*": "deny"}, "edit": {"locked/*": "deny"}})
    write_files(project, {"private/a": "hunter2", "locked/a": "", "open/a": ""})
    commands = ["rm -r private", "rm -r locked", "rm -r .", "cp -r private pub; cat pub/a"]
    commands += ["tar --exclude=b -cf - private", "find locked -delete", "rm -r open"]
    model.script([Call("bash", command=command) for command in commands], "Done.")
    ended = keel("run", "--yes", "--json", "Tidy up.", cwd=project)
    entries = [json.loads(line).get("entry", {}) for line in ended.stdout.splitlines()]
    statuses = [entry["status"] for entry in entries if entry.get("type") == "tool-result"]
    assert statuses == ["refused"] * 6 + ["done"]
    assert sorted(path.name for path in project.iterdir()) == ["locked", "private"]
