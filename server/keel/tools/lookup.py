"""`lookup`: definitions, references, types and symbols, from the editor's language servers."""

import asyncio
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.paths import checked_path, not_found_error
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, argument, path_arguments
from keel.workspace.code_intelligence import CodeResult, LookupOperation, LookupRequest
from keel.workspace.diffs import split_keeping_ends
from keel.workspace.encoding import BOM

_prompt = PromptFile("tools/lookup")

_SECONDS = 10
_MOST_RESULTS, _LONGEST_LINE = 100, 200


class Arguments(Struct, rename="camel"):
    operation: LookupOperation
    file_path: str
    symbol: str = ""
    line: Annotated[int, Meta(ge=0)] = 1


async def lookup(call: Arguments, context: ToolContext) -> Action:
    editor, path = context.files.editor, checked_path(call.file_path, context)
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
            asked = LookupRequest("symbols", state.path, text, 0, call.symbol)
        else:
            asked = LookupRequest(call.operation, state.path, text, _offset(text, call))
        try:
            async with asyncio.timeout(_SECONDS):
                found = await editor.look_up(asked)
        except TimeoutError:
            raise ToolError(_prompt("timed-out", seconds=_SECONDS)) from None
        shown = [
            each
            for each in found
            if each.path == state.path or not context.guard.is_hidden(each.path)
        ]
        rows = _rows(shown[:_MOST_RESULTS], context)
        if len(shown) > len(rows):
            rows.append(_prompt("more", count=len(shown) - len(rows)))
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
    """Models count columns badly, so they name the symbol."""
    start = sum(map(len, split_keeping_ends(text)[: max(call.line - 1, 0)]))
    found = re.compile(rf"(?<!\w){re.escape(call.symbol)}(?!\w)").search(text, start)
    if not (call.symbol and found):
        raise ToolError(_prompt("no-symbol", symbol=call.symbol, line=call.line))
    return found.end() - 1  # In `a.b`, it is `b` that is meant.


def _rows(found: list[CodeResult], context: ToolContext) -> list[str]:
    @cache
    def lines(path: Path) -> list[str]:
        """Only of files that could be read without a question."""
        with suppress(ToolError, OSError, UnicodeError):
            if not context.guard.policy.check_read(path):
                return split_keeping_ends(context.files.load(path).text or "")
        return []

    def quoted(each: CodeResult) -> str:
        return "".join(lines(each.path)[each.line : each.line + 1]).strip()[:_LONGEST_LINE]

    return [
        f"{context.display_path(e.path)}:{e.line + 1}: {e.text or quoted(e)}".rstrip()
        for e in found
    ]
