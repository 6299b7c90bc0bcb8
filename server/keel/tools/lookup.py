"""The `lookup` tool: gets definitions, references, types and symbols from the editor."""

import asyncio
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.paths import file_tool_path, not_found_error
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, argument, path_arguments
from keel.workspace.code_intelligence import CodeResult, LookupOperation, LookupRequest
from keel.workspace.diffs import split_keeping_ends
from keel.workspace.encoding import BOM

_prompt = PromptFile("tools/lookup")

_TIMEOUT_SECONDS = 10
_MAX_RESULTS = 100
_MAX_QUOTED_CHARS = 200


class Arguments(Struct, rename="camel"):
    operation: LookupOperation
    file_path: str
    symbol: str = ""
    line: Annotated[int, Meta(ge=0)] = 1


async def lookup(call: Arguments, context: ToolContext) -> Action:
    editor, path = context.files.editor, await file_tool_path(call.file_path, context)
    if not editor.has_code_intelligence:
        raise ToolError(_prompt("no-editor"))
    await context.guard.authorize_by_default("lookup", context.display_path(path))
    await context.guard.authorize_read(path)

    async def run() -> ToolOutcome:
        state = context.files.load(path)
        if state.text is None:
            raise await not_found_error(path, context)
        text = state.text.removeprefix(BOM)
        if call.operation == "symbols":
            request = LookupRequest("symbols", state.path, text, 0, call.symbol)
        else:
            request = LookupRequest(call.operation, state.path, text, _offset(text, call))
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                results = await editor.look_up(request)
        except TimeoutError:
            raise ToolError(_prompt("timed-out", seconds=_TIMEOUT_SECONDS)) from None
        is_hidden = context.guard.is_hidden
        visible = [item for item in results if item.path == state.path or not is_hidden(item.path)]
        rows = _rows(visible[:_MAX_RESULTS], context)
        if len(visible) > len(rows):
            rows.append(_prompt("more", count=len(visible) - len(rows)))
        return ToolOutcome("\n".join(rows) or _prompt("none"))

    return run


LOOKUP = Tool(
    "lookup",
    Arguments,
    lookup,
    kind="search",
    title=argument("filePath"),
    paths=path_arguments("filePath"),
    read_only=True,
)


def _offset(text: str, call: Arguments) -> int:
    """Find the symbol's offset. Models count columns badly, so they give its name instead."""
    start = sum(map(len, split_keeping_ends(text)[: max(call.line - 1, 0)]))
    match = re.compile(rf"(?<!\w){re.escape(call.symbol)}(?!\w)").search(text, start)
    if not (call.symbol and match):
        raise ToolError(_prompt("no-symbol", symbol=call.symbol, line=call.line))
    return match.end() - 1  # In `a.b`, it is `b` that is meant.


def _rows(results: list[CodeResult], context: ToolContext) -> list[str]:
    @cache
    def lines(path: Path) -> list[str]:
        """Return the file's lines, or none if reading it would need approval."""
        with suppress(ToolError, OSError, UnicodeError):
            if not context.guard.policy.check_read(path):
                return split_keeping_ends(context.files.load(path).text or "")
        return []

    def source_line(result: CodeResult) -> str:
        line = "".join(lines(result.path)[result.line : result.line + 1])
        return line.strip()[:_MAX_QUOTED_CHARS]

    rows = []
    for result in results:
        location = f"{context.display_path(result.path)}:{result.line + 1}"
        rows.append(f"{location}: {result.text or source_line(result)}".rstrip())
    return rows
