"""`glob`: the files whose paths match a pattern."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.errors import ToolError
from keel.tools.lines import on_one_line
from keel.tools.paths import located
from keel.tools.searching.search import MOST_RESULTS, authorize_search, search
from keel.tools.tool import Action, Output, Tool, ToolContext, argument, path_arguments
from keel.wording import Wording

_say = Wording("tools/glob")

# The folders, free of wildcards, at the start of a pattern that does not begin in `path`.
_OTHER_FOLDER = re.compile(r"(?:~|\.\.)?/(?:[^/*?\[{]+/)*")


class Glob(Struct, rename="camel"):
    pattern: Annotated[str, Meta(min_length=1, max_length=2000)]
    path: str = "."


async def glob(call: Glob, context: ToolContext) -> Action:
    folder, pattern = located(call.path, context), call.pattern
    if other := _OTHER_FOLDER.match(pattern):
        start = other[0] if other[0].startswith(("/", "~")) else f"{folder}/{other[0]}"
        folder, pattern = located(start, context), f"/{pattern[other.end() :]}"
    await authorize_search("glob", call.pattern, folder, context)
    if folder.is_file():
        raise ToolError(_say("not-a-folder", path=context.shown(folder)))

    async def run() -> Output:
        found = await search(folder, pattern, ["--files"], context)
        rows = [on_one_line(context.shown(found.folder / hit.name)) for hit in found.hits]
        if len(rows) > MOST_RESULTS:
            rows[MOST_RESULTS:] = [_say("more", shown=MOST_RESULTS, count=len(rows) + found.older)]
        return Output("\n".join([*(rows or [_say("none")]), *found.notes]))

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
