"""A program that uses Keel as a library keeps control of its own process."""

import gc
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.model import Call


def process_state():
    root = logging.getLogger()
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return dict(os.environ), Path.cwd(), handlers, root.level, list(root.handlers)


async def test_a_turn_leaves_the_process_as_it_was(harness, model, monkeypatch):
    calls = []
    monkeypatch.setattr(gc, "disable", lambda: calls.append("disable"))
    monkeypatch.setattr(gc, "freeze", lambda: calls.append("freeze"))
    before = process_state()
    model.script(Call("bash", command="ls"), "Done.")
    await harness.run_turn()
    assert calls == []
    assert process_state() == before


def test_keels_own_program_still_freezes_what_it_imports():
    script = (
        "import atexit, gc; from keel.__main__ import main;"
        "before = gc.get_freeze_count();"
        "atexit.register(lambda: print(gc.get_freeze_count() > before)); main()"
    )
    run = subprocess.run([sys.executable, "-c", script, "lsp"], input=b"", capture_output=True)
    assert run.stdout.strip() == b"True"
