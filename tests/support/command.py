"""Runs the `keel` command."""

import os
import subprocess
import sysconfig
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

from keel.api import KeelError
from keel.cli import commands
from tests.support.processes import FreshProcess, Process

# KEEL_TEST_BIN names the folder of another install's `keel`, to be tested in place of this one.
BIN = os.environ.get("KEEL_TEST_BIN") or sysconfig.get_path("scripts")
PROGRAM = Path(BIN, "keel")
KEEL = [str(PROGRAM)]


def keel(*arguments, cwd, stdin="", env=None):
    """Runs `keel` to its end. With `env` it gets a new interpreter, which may read that too."""
    start = FreshProcess if env else Process
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start([*KEEL, *arguments], cwd=cwd, env=env, text=True, **pipes) as process:
        try:
            stdout, stderr = process.communicate(stdin)
        finally:
            process.kill()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def start_keel(*arguments, cwd, process=FreshProcess):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return process([*KEEL, *arguments], cwd=cwd, **quiet)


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
