"""`glob`: the files whose paths match a pattern."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.lines import quote_if_multiline
from keel.tools.paths import checked_path
from keel.tools.searching.search import MOST_RESULTS, authorize_search, search_files
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, argument, path_arguments

_prompt = PromptFile("tools/glob")

# The folders, free of wildcards, at the start of a pattern that does not begin in `path`.
_OTHER_FOLDER = re.compile(r"(?:~|\.\.)?/(?:[^/*?\[{]+/)*")


class Glob(Struct, rename="camel"):
    pattern: Annotated[str, Meta(min_length=1, max_length=2000)]
    path: str = "."


async def glob(call: Glob, context: ToolContext) -> Action:
    folder, pattern = checked_path(call.path, context), call.pattern
    if other := _OTHER_FOLDER.match(pattern):
        start = other[0] if other[0].startswith(("/", "~")) else f"{folder}/{other[0]}"
        folder, pattern = checked_path(start, context), f"/{pattern[other.end() :]}"
    await authorize_search("glob", call.pattern, folder, context)
    if folder.is_file():
        raise ToolError(_prompt("not-a-folder", path=context.display_path(folder)))

    async def run() -> ToolOutcome:
        found = await search_files(folder, pattern, ["--files"], context)
        rows = [
            quote_if_multiline(context.display_path(found.folder / hit.name)) for hit in found.hits
        ]
        if len(rows) > MOST_RESULTS:
            rows[MOST_RESULTS:] = [
                _prompt("more", shown=MOST_RESULTS, count=len(rows) + found.omitted)
            ]
        return ToolOutcome("\n".join([*(rows or [_prompt("none")]), *found.notes]))

    return run


GLOB = Tool(
    "glob",
    Glob,
    glob,
    kind="search",
    title=argument("pattern"),
    paths=path_arguments("path"),
    read_only=True,
)
