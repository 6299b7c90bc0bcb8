"""The `keel` command, as a process of its own."""

import os
import signal
import subprocess
import sysconfig
from functools import partial
from pathlib import Path

# KEEL_TEST_BIN names the folder of another install's `keel`, to be tested in place of this one.
BIN = os.environ.get("KEEL_TEST_BIN") or sysconfig.get_path("scripts")
PROGRAM = Path(BIN, "keel")
KEEL = [str(PROGRAM)]


def keel(*arguments, cwd, stdin="", env=None):
    return subprocess.run(
        [*KEEL, *arguments], cwd=cwd, input=stdin, env=env, capture_output=True, text=True
    )


def start_keel(*arguments, cwd):
    quiet = subprocess.DEVNULL
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    hears_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    streams = {"stdin": quiet, "stdout": quiet, "stderr": quiet}
    return subprocess.Popen([*KEEL, *arguments], cwd=cwd, preexec_fn=hears_ctrl_c, **streams)
