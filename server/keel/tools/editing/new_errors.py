"""Errors that a change has brought about, from the user's own language servers."""

import asyncio
from collections import Counter
from contextlib import suppress
from pathlib import Path

from keel.tools.lines import on_one_line
from keel.tools.tool import ToolContext
from keel.wording import Wording
from keel.workspace.code import Remark

_say = Wording("tools/lookup")

SETTLE_SECONDS = 1.5
_ANSWER_SECONDS = 0.5
_MOST_ERRORS, _LONGEST = 10, 300

Errors = dict[Path, list[Remark]]


async def errors_in(context: ToolContext, paths: list[Path], wait: float = 0) -> Errors:
    """A file for which the editor has no answer in time is left out. Errors can quote secrets."""
    editor, found = context.files.editor, Errors()

    async def ask(path: Path) -> None:
        with suppress(OSError):  # A timeout is one too.
            async with asyncio.timeout(wait + _ANSWER_SECONDS):
                found[path] = await editor.errors(path, wait)

    if editor.knows_code:
        await asyncio.gather(*(ask(path) for path in paths if not context.guard.hides(path)))
    return found


async def new_errors(context: ToolContext, before: Errors) -> list[str]:
    """An error that has only moved to another line is not new."""
    after, rows = await errors_in(context, list(before), SETTLE_SECONDS), []
    for path in sorted(after):
        old = Counter(error.text for error in before[path])
        for error in after[path]:
            old[error.text] -= 1
            if old[error.text] < 0:
                text = on_one_line(error.text[:_LONGEST])
                rows.append(f"{context.shown(path)}:{error.line + 1}: {text}")
    return [_say("new-errors", count=len(rows)), *rows[:_MOST_ERRORS]] if rows else []
