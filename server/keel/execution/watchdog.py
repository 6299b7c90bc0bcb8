"""Ends a child process if Keel is killed, and so gets no chance to do that itself."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Literal

# The second `read` returns when the system closes Keel's end of the pipe.
_WATCHDOG_SCRIPT = """
read -r target || exit
read -r _
kill -s TERM -- "$target" || exit
sleep 1
kill -s KILL -- "$target"
"""
# A shell may drop or change other variables, and macOS strips DYLD_* when it starts one.
_SHELL_SAFE_VARIABLE = re.compile(r"(?!DYLD_|SHELLOPTS)[A-Za-z_]\w*", re.ASCII)


class Watchdog:
    """A separate shell that ends the watched child if Keel dies. Leaving the block ends the shell.

    On Windows it is a job object instead, and leaving the block ends the child too.
    """

    def __enter__(self) -> "Watchdog":
        self.pipe: IO[str] | None = None
        """The pipe to the watching shell, or None on Windows."""
        if sys.platform == "win32":
            from keel.execution.win32 import JobObject

            self._job = JobObject()
        else:
            self._watcher = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG_SCRIPT, "keel-tether"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                encoding="ascii",
                start_new_session=True,  # Otherwise a signal to Keel's group would kill it.
            )
            self.pipe = self._watcher.stdin
        return self

    def __exit__(self, *_: object) -> None:
        if sys.platform == "win32":
            self._job.close()
        else:
            with self._watcher:
                self._watcher.kill()

    def watch(self, target: int) -> None:
        """Watch a process id or, as with `kill`, a negated process group id.

        Keel may die just before this call, so start a child that could run forever with
        `self_registering_command` instead.
        """
        if sys.platform == "win32":
            self._job.add(abs(target))
        elif self.pipe:
            with suppress(BrokenPipeError):  # Someone has ended the watcher; the child can go on.
                os.write(self.pipe.fileno(), b"%d\n" % target)

    def signal_group(self, group: int, name: Literal["SIGTERM", "SIGKILL"] | None) -> bool:
        """Signal the group, and return True if it had any process. With no name, only check.

        Windows cannot ask a process to exit, so there every call kills them all.
        """
        if sys.platform == "win32":
            return self._job.end()
        try:
            os.killpg(group, signal.Signals[name] if name else 0)
        except (ProcessLookupError, PermissionError):  # The latter is macOS on a group of zombies.
            return False
        return True


def survives_shell(environment: Mapping[str, str]) -> bool:
    return all(map(_SHELL_SAFE_VARIABLE.fullmatch, environment))


def self_registering_command(command: Sequence[str], stream: int, redirect_path: str) -> list[str]:
    """Wrap `command` so that it registers its own process group with a watchdog.

    Start it as a group leader, with the watchdog's pipe as descriptor `stream` and an environment
    that `survives_shell`. It writes its id there, then redirects `stream` to `redirect_path`.
    """
    script = f'echo -$$ >&{stream}; exec "$@" {stream}{">>" if stream else "<"}"$0"'
    return ["/bin/sh", "-c", script, redirect_path, *command]
