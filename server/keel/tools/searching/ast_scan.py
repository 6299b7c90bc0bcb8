"""Runs ast-grep on a list of files, and keeps the first matches."""

import asyncio
import os
import tempfile
from bisect import insort
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from keel.conversation.errors import ToolError
from keel.execution.watchdog import Watchdog
from keel.prompt_files import PromptFile
from keel.tools.lines import truncate_line
from keel.tools.searching.search import MAX_RESULTS

_prompt = PromptFile("tools/ast_grep")
_grep_prompt = PromptFile("tools/grep")

# A project's sgconfig.yml can name native libraries to load, so an empty one takes its place.
_BASE_OPTIONS = ("run", f"--config={os.devnull}", "--json=stream", "--color=never")
_FILES_PER_RUN = 100 if os.name == "nt" else 500
"""The length of a command line is limited."""
_MAX_RECORD_BYTES = 2**24


class AstMatch(NamedTuple):
    """Matches sort in the order in which they are shown."""

    source: int
    """The file's index in the list that was scanned."""
    line: int
    column: int
    text: str


@dataclass
class AstScan:
    pattern: str
    language: str
    matches: list[AstMatch] = field(default_factory=list)
    """This holds up to one more match than can be shown, even if the run is cancelled."""
    notes: list[str] = field(default_factory=list)

    async def run(self, files: list[Path]) -> None:
        warned = False
        for start in range(0, len(files), _FILES_PER_RUN):
            batch = {str(file): n for n, file in enumerate(files[start:][:_FILES_PER_RUN], start)}
            with tempfile.TemporaryFile() as errors:
                failed = await self._search(batch, errors)
                errors.seek(0)
                stderr = errors.read(2**14).decode(errors="replace")
            if failed:
                raise ToolError(_prompt("failed", reason=_without_advice(stderr)))
            if "ERROR: " in stderr:
                self.notes.append(_grep_prompt("unreadable"))
            warned |= "Pattern contains an ERROR node" in stderr
            if len(self.matches) > MAX_RESULTS:
                break
        if warned and not self.matches:
            self.notes.append(_prompt("unparsed"))

    async def _search(self, batch: dict[str, int], errors: IO[bytes]) -> bool:
        """Scan one batch of files, and return True if ast-grep failed."""
        try:
            process = await asyncio.create_subprocess_exec(
                await asyncio.to_thread(_ast_grep_path),
                *_BASE_OPTIONS,
                *(f"--pattern={self.pattern}", f"--lang={self.language}", "--", *batch),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                limit=_MAX_RECORD_BYTES,
            )
        except ValueError:
            raise ToolError(_grep_prompt("bad-character")) from None
        assert process.stdout
        try:
            with Watchdog() as watchdog:
                watchdog.watch(process.pid)
                async for line in process.stdout:
                    self._add(msgspec.json.decode(line, type=_Record), batch)
                return await process.wait() not in (0, 1)
        except ValueError:
            raise ToolError(_prompt("too-large")) from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.communicate()

    def _add(self, record: "_Record", batch: dict[str, int]) -> None:
        if record.file not in batch:  # Its name is not UTF-8, and has come back changed.
            self.notes.append(_grep_prompt("unreadable"))
            return
        start, text = record.range.start, truncate_line(record.lines.partition("\n")[0])
        insort(self.matches, AstMatch(batch[record.file], start.line + 1, start.column, text))
        del self.matches[MAX_RESULTS + 1 :]


class _Position(msgspec.Struct):
    line: int
    column: int


class _Range(msgspec.Struct):
    start: _Position


class _Record(msgspec.Struct):
    file: str
    lines: str
    range: _Range


def _without_advice(stderr: str) -> str:
    """Return ast-grep's error without its links and flags, which the model cannot use."""
    advice = ("Help:", "See also:", "For more information", "✖")
    lines = [line.lstrip("╰▻ ") for line in stderr.splitlines() if not line.startswith(advice)]
    return truncate_line(" ".join(filter(None, lines)))


@cache
def _ast_grep_path() -> str:
    from importlib.metadata import files

    return next(str(f.locate()) for f in files("ast-grep-cli") or () if f.stem == "ast-grep")
