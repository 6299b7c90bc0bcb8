"""Errors that a change has brought about, from the user's own language servers."""

import asyncio
from collections import Counter
from contextlib import suppress
from pathlib import Path

from keel.prompt_files import PromptFile
from keel.tools.lines import quote_if_multiline
from keel.tools.tool import ToolContext
from keel.workspace.code_intelligence import CodeResult

_prompt = PromptFile("tools/lookup")

SETTLE_SECONDS = 1.5
_ANSWER_SECONDS = 0.5
_MOST_ERRORS, _LONGEST = 10, 300

Errors = dict[Path, list[CodeResult]]


async def collect_errors(context: ToolContext, paths: list[Path], wait: float = 0) -> Errors:
    """A file for which the editor has no answer in time is left out. Errors can quote secrets."""
    editor, found = context.files.editor, Errors()

    async def ask(path: Path) -> None:
        with suppress(OSError):  # A timeout is one too.
            async with asyncio.timeout(wait + _ANSWER_SECONDS):
                found[path] = await editor.errors(path, wait)

    if editor.has_code_intelligence:
        await asyncio.gather(*(ask(path) for path in paths if not context.guard.is_hidden(path)))
    return found


async def find_new_errors(context: ToolContext, before: Errors) -> list[str]:
    """An error that has only moved to another line is not new."""
    after, rows = await collect_errors(context, list(before), SETTLE_SECONDS), []
    for path in sorted(after):
        old = Counter(error.text for error in before[path])
        for error in after[path]:
            old[error.text] -= 1
            if old[error.text] < 0:
                text = quote_if_multiline(error.text[:_LONGEST])
                rows.append(f"{context.display_path(path)}:{error.line + 1}: {text}")
    return [_prompt("new-errors", count=len(rows)), *rows[:_MOST_ERRORS]] if rows else []
