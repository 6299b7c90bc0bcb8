"""Finds the errors that a change introduced, using the editor's language servers."""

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
_RESPONSE_SECONDS = 0.5
_MAX_ERRORS = 10
_MAX_ERROR_CHARS = 300

Errors = dict[Path, list[CodeResult]]


async def collect_errors(context: ToolContext, paths: list[Path], wait: float = 0) -> Errors:
    """Return errors by file. Skip slow files, and hidden ones, whose errors can quote secrets."""
    editor, errors = context.files.editor, Errors()

    async def collect(path: Path) -> None:
        with suppress(OSError):  # This includes `TimeoutError`.
            async with asyncio.timeout(wait + _RESPONSE_SECONDS):
                errors[path] = await editor.errors(path, wait)

    if editor.has_code_intelligence:
        visible = [path for path in paths if not context.guard.is_hidden(path)]
        await asyncio.gather(*map(collect, visible))
    return errors


async def find_new_errors(context: ToolContext, before: Errors) -> list[str]:
    """Describe the errors that are not in `before`. One that has only moved is not new."""
    after, rows = await collect_errors(context, list(before), SETTLE_SECONDS), []
    for path in sorted(after):
        old = Counter(error.text for error in before[path])
        for error in after[path]:
            old[error.text] -= 1
            if old[error.text] < 0:
                text = quote_if_multiline(error.text[:_MAX_ERROR_CHARS])
                rows.append(f"{context.display_path(path)}:{error.line + 1}: {text}")
    return [_prompt("new-errors", count=len(rows)), *rows[:_MAX_ERRORS]] if rows else []
