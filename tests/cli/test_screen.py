"""`keel run` on a pseudo-terminal."""

import os
import pty
import random
import signal
import sys

import click
import pytest

from keel.cli.wrapping import Wrapper
from tests.support.command import KEEL
from tests.support.harness import write_files
from tests.support.model import Call, Hang, Think
from tests.support.processes import FreshProcess, Process


class OnTerminal:
    def __init__(self, start, command, cwd):
        self.keyboard, terminal = pty.openpty()
        self.process = start(
            command,
            cwd=cwd,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": ""},
            **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        )
        os.close(terminal)
        self.written = b""

    def until(self, text):
        while text.encode() not in self.written:
            assert self._read(), self.written

    def end(self):
        """Returns the exit code, and the lines that stay on the screen."""
        while self._read():
            pass
        rows = self.written.decode().split("\r\n")
        return self.process.wait(), [click.unstyle(row.rpartition("\r\x1b[K")[2]) for row in rows]

    def _read(self):
        try:
            data = os.read(self.keyboard, 4096)
        except OSError:  # This is how Linux reports that the other side is closed.
            data = b""
        self.written += data
        return data


@pytest.fixture
def on_terminal(project):
    started = []

    def start(*command, process=Process):
        started.append(OnTerminal(process, command, project))
        return started[-1]

    yield start
    for run in started:
        run.process.kill()
        run.process.wait()
        os.close(run.keyboard)


def test_a_turn_shows_progress_todos_a_coloured_diff_and_output(
    model, project, configure, on_terminal
):
    configure(permission={"edit": "ask"})
    write_files(project, {"a.py": "x = 1\n"})
    todos = [{"content": "Edit", "status": "in_progress"}]
    thinking = Hang([Think("Hm.")])
    thinking.blocks.append(Call("todowrite", todos=todos))
    edit = Call("edit", filePath="a.py", oldString="1", newString="2")
    model.script(thinking, edit, Call("bash", command="cat a.py"), "It is two.")
    run = on_terminal(*KEEL, "run", "--effort", "high", "Go.")
    run.until("Thinking (")
    thinking.release()
    run.until("Type a number")
    assert b"\x1b[32m  +x = 2" in run.written
    os.write(run.keyboard, b"9\ny\n")
    code, lines = run.end()
    assert (code, model.requests[0].body["output_config"]["effort"]) == (0, "high")
    assert {"  [>] Edit", "> bash cat a.py", "  x = 2", "It is two."} <= set(lines)
    assert lines.count("  +x = 2") == 1
    assert not any("Ctrl-C stops" in line for line in lines)


def test_ctrl_c_at_a_question_stops_the_turn(model, project, on_terminal):
    model.script(Call("bash", command="touch marker"))
    run = on_terminal(*KEEL, "run", "Go.")
    run.until("Type a number")
    run.process.send_signal(signal.SIGINT)
    code, lines = run.end()
    assert (code, list(project.iterdir())) == (130, [])
    assert "keel: Stopped." in lines and b"Traceback" not in run.written


@pytest.mark.parametrize("module", ["click", "keel.agent.runtime"])
def test_ctrl_c_in_the_middle_of_an_import_is_quiet(module, on_terminal):
    interrupted = f"""
import signal, sys
def interrupt(event, about):
    if event == "import" and about[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
from keel.__main__ import main
main()
"""
    run = on_terminal(sys.executable, "-c", interrupted, "run", "Go.", process=FreshProcess)
    assert run.end() == (130, [""])


def test_prose_is_broken_between_words_however_it_arrives_and_code_is_not():
    code = "```\nx = a_long_name + another_long_name\n```\n"
    text, chance = (
        f"one two three four five six seven\n{code}eight nine ten eleven\n",
        random.Random(1),
    )
    for _ in range(50):
        wrapper, printed, rest = Wrapper(), "", text
        while rest:
            size = chance.randint(1, 12)
            printed, rest = printed + wrapper.feed(rest[:size], 14), rest[size:]
        assert printed == f"one two three\nfour five six\nseven\n{code}eight nine ten\neleven\n"
