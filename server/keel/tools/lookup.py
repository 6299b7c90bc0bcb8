"""`lookup`: definitions, references, types and symbols, from the editor's language servers."""

import asyncio
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.tools.paths import located, missing
from keel.tools.tool import Action, Output, Tool, ToolContext, argument, path_arguments
from keel.wording import Wording
from keel.workspace.code import Lookup, Operation, Remark
from keel.workspace.diffs import lines_of
from keel.workspace.encoding import BOM

_say = Wording("tools/lookup")

_SECONDS = 10
_MOST_RESULTS, _LONGEST_LINE = 100, 200


class Arguments(Struct, rename="camel"):
    operation: Operation
    file_path: str
    symbol: str = ""
    line: Annotated[int, Meta(ge=0)] = 1


async def lookup(call: Arguments, context: ToolContext) -> Action:
    editor, path = context.files.editor, located(call.file_path, context)
    if not editor.knows_code:
        raise ToolError(_say("no-editor"))
    await context.guard.use("lookup", context.shown(path))
    await context.guard.read(path)

    async def run() -> Output:
        state = context.files.load(path)
        if state.text is None:
            raise await missing(path, context)
        text = state.text.removeprefix(BOM)
        if call.operation == "symbols":
            asked = Lookup("symbols", state.path, text, 0, call.symbol)
        else:
            asked = Lookup(call.operation, state.path, text, _offset(text, call))
        try:
            async with asyncio.timeout(_SECONDS):
                found = await editor.look_up(asked)
        except TimeoutError:
            raise ToolError(_say("timed-out", seconds=_SECONDS)) from None
        shown = [
            each for each in found if each.path == state.path or not context.guard.hides(each.path)
        ]
        rows = _rows(shown[:_MOST_RESULTS], context)
        if len(shown) > len(rows):
            rows.append(_say("more", count=len(shown) - len(rows)))
        return Output("\n".join(rows) or _say("none"))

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
    start = sum(map(len, lines_of(text)[: max(call.line - 1, 0)]))
    found = re.compile(rf"(?<!\w){re.escape(call.symbol)}(?!\w)").search(text, start)
    if not (call.symbol and found):
        raise ToolError(_say("no-symbol", symbol=call.symbol, line=call.line))
    return found.end() - 1  # In `a.b`, it is `b` that is meant.


def _rows(found: list[Remark], context: ToolContext) -> list[str]:
    @cache
    def lines(path: Path) -> list[str]:
        """Only of files that could be read without a question."""
        with suppress(ToolError, OSError, UnicodeError):
            if not context.guard.policy.read(path):
                return lines_of(context.files.load(path).text or "")
        return []

    def quoted(each: Remark) -> str:
        return "".join(lines(each.path)[each.line : each.line + 1]).strip()[:_LONGEST_LINE]

    return [f"{context.shown(e.path)}:{e.line + 1}: {e.text or quoted(e)}".rstrip() for e in found]
