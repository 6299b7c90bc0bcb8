"""The `ast_grep` tool: finds code by its syntax, in the files that `grep` would search."""

import asyncio
import tempfile
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.tools.lines import quote_if_multiline
from keel.tools.paths import file_tool_path
from keel.tools.searching import ripgrep
from keel.tools.searching.ast_scan import AstScan
from keel.tools.searching.search import MAX_RESULTS, authorize_search, search_files, search_tool
from keel.tools.tool import Action, ToolContext, ToolOutcome

_prompt = PromptFile("tools/ast_grep")
_grep_prompt = PromptFile("tools/grep")


class AstGrep(Struct):
    pattern: Annotated[str, Meta(min_length=1, max_length=8000)]
    lang: Annotated[str, Meta(min_length=1, max_length=40)]
    path: str = "."


async def ast_grep(call: AstGrep, context: ToolContext) -> Action:
    path = await file_tool_path(call.path, context)
    await authorize_search("ast_grep", call.pattern, path, context)
    return partial(_scan, call, path, context)


async def _scan(call: AstGrep, path: Path, context: ToolContext) -> ToolOutcome:
    result = await search_files(path, "", ["--files"], context, keep_all=True)
    files, notes = [result.folder / hit.name for hit in result.hits], result.notes
    unsaved = dict(context.files.all_unsaved())
    scan = AstScan(call.pattern, call.lang)
    with tempfile.TemporaryDirectory(prefix="keel-") as folder:
        sources = await asyncio.to_thread(_sources, files, unsaved, Path(folder))
        try:
            async with asyncio.timeout(ripgrep.TIMEOUT_SECONDS):
                await scan.run(sources)
        except TimeoutError:
            notes.append(_grep_prompt("timed-out", seconds=f"{ripgrep.TIMEOUT_SECONDS:g}"))
    rows = []
    for index, matches in groupby(scan.matches[:MAX_RESULTS], lambda match: match.source):
        rows.append(quote_if_multiline(context.display_path(files[index])))
        rows += [f"{match.line}: {match.text}" for match in matches]
    if len(scan.matches) > MAX_RESULTS:
        rows.append(_prompt("more", shown=MAX_RESULTS))
    notes = list(dict.fromkeys([*notes, *scan.notes]))
    return ToolOutcome("\n".join([*(rows or [_grep_prompt("none")]), *notes]))


def _sources(files: list[Path], unsaved: dict[Path, str], folder: Path) -> list[Path]:
    """Return the paths to scan. Unsaved text is copied under its name, which gives its language."""
    sources = list(files)
    for index, file in enumerate(files):
        if file in unsaved:
            sources[index] = copy = folder / str(index) / file.name
            copy.parent.mkdir()
            copy.write_bytes(sanitize_unicode(unsaved[file]).encode())
    return sources


AST_GREP = search_tool("ast_grep", AstGrep, ast_grep)
