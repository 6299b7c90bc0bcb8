"""The `keel` command, as a process of its own."""

import signal
import subprocess
import sys
from functools import partial

KEEL = [sys.executable, "-m", "keel"]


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
