"""The `grep` tool: lists the lines that match a regex, grouped by file."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.prompt_files import PromptFile
from keel.tools.lines import MAX_LINE_CHARS, quote_if_multiline, truncate_line
from keel.tools.paths import file_tool_path
from keel.tools.searching.encoded_files import extra_patterns
from keel.tools.searching.search import MAX_RESULTS, authorize_search, search_files, search_tool
from keel.tools.tool import Action, ToolContext, ToolOutcome

_prompt = PromptFile("tools/grep")

_OPTIONS = (
    "--heading",
    "--with-filename",
    "--line-number",
    "--crlf",
    f"--max-count={MAX_RESULTS + 1}",
    # ripgrep counts bytes, of which a character has up to four.
    f"--max-columns={4 * (MAX_LINE_CHARS + 1)}",
    "--max-columns-preview",
)
_MATCH = re.compile(rb"^(\d+):(.*)\n", re.MULTILINE)


class Grep(Struct, rename="camel"):
    # ripgrep's error repeats the pattern, and has to fit into a pipe that is read last.
    pattern: Annotated[str, Meta(min_length=1, max_length=8000)]
    path: str = "."
    include: Annotated[str, Meta(max_length=2000)] = ""


async def grep(call: Grep, context: ToolContext) -> Action:
    path = await file_tool_path(call.path, context)
    await authorize_search("grep", call.pattern, path, context)
    return partial(_grep, call, path, context)


async def _grep(call: Grep, path: Path, context: ToolContext) -> ToolOutcome:
    options = [*_OPTIONS, f"--regexp={call.pattern}"]
    extra = extra_patterns(call.pattern)
    result = await search_files(path, call.include, options, context, extra_patterns=extra)
    rows: list[str] = []
    # `result.omitted` is not counted, since that would reveal what secret files contain.
    count = 0
    for hit in result.hits:
        matches = _MATCH.findall(hit.printed)
        if count < MAX_RESULTS:
            rows.append(quote_if_multiline(context.display_path(result.folder / hit.name)))
            for number, line in matches[: MAX_RESULTS - count]:
                rows.append(f"{int(number)}: {truncate_line(line.decode(errors='replace'))}")
        count += len(matches)
    if count > MAX_RESULTS:
        rows.append(_prompt("more", shown=MAX_RESULTS, count=count))
    return ToolOutcome("\n".join([*(rows or [_prompt("none")]), *result.notes]))


GREP = search_tool("grep", Grep, grep)
