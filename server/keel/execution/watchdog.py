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
_WATCH = """
read -r target || exit
read -r _
kill -s TERM -- "$target" || exit
sleep 1
kill -s KILL -- "$target"
"""
# A shell may drop or change other variables, and macOS keeps those of its loader from one.
_PASSES_A_SHELL = re.compile(r"(?!DYLD_|SHELLOPTS)[A-Za-z_]\w*", re.ASCII)


class Watchdog:
    """A shell that waits beside the child, which sees nothing of it. Leaving the block ends it.

    On Windows it is a job that holds the child, and leaving the block ends the child too.
    """

    def __enter__(self) -> "Watchdog":
        self.pipe: IO[str] | None = None
        """To the watcher. None on Windows, which has none."""
        if sys.platform == "win32":
            from keel.execution.win32 import JobObject

            self._job = JobObject()
        else:
            self._watcher = subprocess.Popen(
                ["/bin/sh", "-c", _WATCH, "keel-tether"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                encoding="ascii",
                start_new_session=True,  # Or a signal to Keel's whole group would take it along.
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
        """As for `kill`: the id of a process, or that of a group with a minus sign.

        Keel may die just before this, so a child that could run for ever uses
        `self_registering_command`.
        """
        if sys.platform == "win32":
            self._job.add(abs(target))
        elif self.pipe:
            with suppress(BrokenPipeError):  # Someone has ended the watcher; the child can go on.
                os.write(self.pipe.fileno(), b"%d\n" % target)

    def signal_group(self, group: int, name: Literal["SIGTERM", "SIGKILL"] | None) -> bool:
        """Returns whether the tied group had a process left. Without a name, it only looks.

        Windows cannot ask a process to end, so there each call ends them all.
        """
        if sys.platform == "win32":
            return self._job.end()
        try:
            os.killpg(group, signal.Signals[name] if name else 0)
        except (ProcessLookupError, PermissionError):  # The latter is macOS on a group of zombies.
            return False
        return True


def survives_shell(environment: Mapping[str, str]) -> bool:
    return all(map(_PASSES_A_SHELL.fullmatch, environment))


def self_registering_command(command: Sequence[str], stream: int, then: str) -> list[str]:
    """For the leader of a new group, started with a tether's pipe as its standard `stream`.

    It tells the watcher its id, opens the file `then` as that stream, and becomes `command`.
    Its environment has to be one that `survives_shell`.
    """
    script = f'echo -$$ >&{stream}; exec "$@" {stream}{">>" if stream else "<"}"$0"'
    return ["/bin/sh", "-c", script, then, *command]
