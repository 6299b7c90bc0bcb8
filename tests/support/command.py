"""Runs the `keel` command."""

import os
import signal
import subprocess
import sysconfig
from contextlib import chdir
from functools import partial
from pathlib import Path

from click.testing import CliRunner

from keel.api import KeelError
from keel.cli import commands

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


def keel_in_process(*arguments, cwd, stdin=""):
    """Like `keel`, but far cheaper. Use it unless the test is about the process itself."""
    with chdir(cwd):
        result = CliRunner().invoke(commands.keel, arguments, input=stdin)
    stderr = result.stderr
    if isinstance(result.exception, KeelError):
        stderr += f"keel: {result.exception}\n"
    elif result.exception and not isinstance(result.exception, SystemExit):
        raise result.exception
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, stderr)
