"""An editor that never reads the server's standard error."""

import os
import subprocess

from keel.lsp import stdio
from tests.lsp.test_protocol import Wire


def test_the_server_answers_and_exits_however_much_it_logs(project):
    with Wire(stderr=subprocess.PIPE) as wire:
        try:
            wire.initialize(project)
            for _ in range(100):
                wire.send(method="textDocument/didOpen", params={"textDocument": 3})
            wire.send(id=None, error={"code": 1, "message": "x" * 2**17})
            assert wire.ask("shutdown")["result"] is None
            wire.send(method="exit")
            assert wire.wait() == 0
            assert b"Unable to deserialize" in wire.stderr.read()
        finally:
            wire.kill()


def test_what_does_not_fit_is_dropped_and_counted():
    reading, writing = os.pipe()
    with os.fdopen(reading) as editor:
        stream = stdio.ErrorStream(writing)
        for _ in range(3000):
            stream.write("x" * 1000 + "\n")
        lines = [editor.readline() for _ in range(500)]
        stream.write("Later.\n")
        lines += iter(editor.readline, "Later.\n")
        dropped = [int(line.split()[2]) for line in lines if line.startswith("Keel dropped")]
        assert dropped and len(lines) - len(dropped) + sum(dropped) == 3000
        stream.finish()
    os.close(writing)
