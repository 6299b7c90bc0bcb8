"""The `glob` tool: lists the files whose paths match a pattern."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.lines import quote_if_multiline
from keel.tools.paths import file_tool_path
from keel.tools.searching.search import MAX_RESULTS, authorize_search, search_files, search_tool
from keel.tools.tool import Action, ToolContext, ToolOutcome

_prompt = PromptFile("tools/glob")

# This matches the leading, wildcard-free folders of a pattern that starts outside `path`.
_OTHER_FOLDER = re.compile(r"(?:~|\.\.)?/(?:[^/*?\[{]+/)*")


class Glob(Struct, rename="camel"):
    pattern: Annotated[str, Meta(min_length=1, max_length=2000)]
    path: str = "."


async def glob(call: Glob, context: ToolContext) -> Action:
    folder, pattern = await file_tool_path(call.path, context), call.pattern
    if other := _OTHER_FOLDER.match(pattern):
        start = other[0] if other[0].startswith(("/", "~")) else f"{folder}/{other[0]}"
        folder, pattern = await file_tool_path(start, context), f"/{pattern[other.end() :]}"
    await authorize_search("glob", call.pattern, folder, context)
    if folder.is_file():
        raise ToolError(_prompt("not-a-folder", path=context.display_path(folder)))

    async def run() -> ToolOutcome:
        result = await search_files(folder, pattern, ["--files"], context)
        paths = (result.folder / hit.name for hit in result.hits)
        rows = [quote_if_multiline(context.display_path(path)) for path in paths]
        if len(rows) > MAX_RESULTS:
            total = len(rows) + result.omitted
            rows[MAX_RESULTS:] = [_prompt("more", shown=MAX_RESULTS, count=total)]
        return ToolOutcome("\n".join([*(rows or [_prompt("none")]), *result.notes]))

    return run


GLOB = search_tool("glob", Glob, glob)
