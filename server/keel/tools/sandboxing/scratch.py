"""Lets the file tools and commands share the sandbox's private /tmp."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from keel.execution.executor import Executor, ProcessResult, ProcessSpec
from keel.prompt_files import PromptFile
from keel.workspace.folders import is_within

_prompt = PromptFile("sandbox")

TMP = Path("/tmp")
_IN_TMP = re.compile(r"(?<![\w.-])/tmp/([\w.@+-][\w.@+/-]*)")
_TAIL_BYTES = 4096
_MAX_NAMED = 5


def in_scratch(path: Path, scratch: Path, shown: Sequence[Path]) -> Path:
    """Return the file that a sandboxed command means by `path`, unless only the host has it.

    For a new file, the nearest folder that exists decides. `shown` are the host's folders that
    the sandbox has in the same place. Links are left for the permission check to resolve.
    """
    if ".." in path.parts or not path.is_relative_to(TMP) or is_within(path, shown):
        return path
    for level in (path, *path.parents):
        private = scratch / level.relative_to(TMP)
        if level == TMP:
            break
        if os.path.lexists(level):
            leads_to_shown = any(folder.is_relative_to(level) for folder in shown)
            if leads_to_shown or not _has_content(private):
                return path
            break
        if os.path.lexists(private):
            break
    return scratch / path.relative_to(TMP)


def _has_content(path: Path) -> bool:
    """A mount leaves an empty file or folder behind, which must not stand in for the host's."""
    with suppress(OSError):
        return any(path.iterdir()) if path.is_dir() else path.stat().st_size > 0
    return False


class ScratchNotes:
    """An `Executor` that tells a command with full access where the sandbox's files are."""

    def __init__(self, executor: Executor, scratch: Path) -> None:
        self._executor, self._scratch = executor, scratch

    async def run(self, spec: ProcessSpec, on_output: Callable[[bytes], None]) -> ProcessResult:
        tail = b""

        def collect(data: bytes) -> None:
            nonlocal tail
            tail = (tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            on_output(data)

        result = await self._executor.run(spec, collect)
        for name in list(dict.fromkeys(_IN_TMP.findall(tail.decode(errors="replace"))))[
            :_MAX_NAMED
        ]:
            if os.path.lexists(real := self._scratch / name) and not os.path.lexists(TMP / name):
                on_output(f"\n{_prompt('in-scratch', path=TMP / name, real=real)}\n".encode())
        return result

    def close(self) -> None:
        self._executor.close()
