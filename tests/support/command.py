"""The `keel` command, as a process of its own."""

import subprocess
import sys

KEEL = [sys.executable, "-m", "keel"]


def keel(*arguments, cwd, stdin="", env=None):
    return subprocess.run(
        [*KEEL, *arguments], cwd=cwd, input=stdin, env=env, capture_output=True, text=True
    )


def start_keel(*arguments, cwd):
    quiet = subprocess.DEVNULL
    return subprocess.Popen([*KEEL, *arguments], cwd=cwd, stdin=quiet, stdout=quiet, stderr=quiet)
