"""`ast_grep`: the code that matches a syntax pattern, in the files that `grep` would search."""

import asyncio
import tempfile
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.text import well_formed
from keel.tools.lines import on_one_line
from keel.tools.paths import located
from keel.tools.searching import ripgrep
from keel.tools.searching.ast_scan import Scan
from keel.tools.searching.search import MOST_RESULTS, authorize_search, search
from keel.tools.tool import Action, Output, Tool, ToolContext, argument, path_arguments
from keel.wording import Wording

_say = Wording("tools/ast_grep")
_as_grep = Wording("tools/grep")


class AstGrep(Struct):
    pattern: Annotated[str, Meta(min_length=1, max_length=8000)]
    lang: Annotated[str, Meta(min_length=1, max_length=40)]
    path: str = "."


async def ast_grep(call: AstGrep, context: ToolContext) -> Action:
    path = located(call.path, context)
    await authorize_search("ast_grep", call.pattern, path, context)
    return partial(_scan, call, path, context)


async def _scan(call: AstGrep, path: Path, context: ToolContext) -> Output:
    files, notes = await _files(path, context)
    unsaved = dict(context.files.all_unsaved())
    scan = Scan(call.pattern, call.lang)
    with tempfile.TemporaryDirectory(prefix="keel-") as folder:
        sources = await asyncio.to_thread(_sources, files, unsaved, Path(folder))
        try:
            async with asyncio.timeout(ripgrep.SECONDS):
                await scan.run(sources)
        except TimeoutError:
            notes.append(_as_grep("timed-out", seconds=f"{ripgrep.SECONDS:g}"))
    rows = []
    for index, matches in groupby(scan.matches[:MOST_RESULTS], lambda match: match.source):
        rows.append(on_one_line(context.shown(files[index])))
        rows += [f"{match.line}: {match.text}" for match in matches]
    if len(scan.matches) > MOST_RESULTS:
        rows.append(_say("more", shown=MOST_RESULTS))
    notes = list(dict.fromkeys([*notes, *scan.notes]))
    return Output("\n".join([*(rows or [_as_grep("none")]), *notes]))


async def _files(path: Path, context: ToolContext) -> tuple[list[Path], list[str]]:
    """Newest first, with notes on why there may be more."""
    found = await search(path, "", ["--files"], context, keep_all=True)
    return [found.folder / hit.name for hit in found.hits], found.notes


def _sources(files: list[Path], unsaved: dict[Path, str], folder: Path) -> list[Path]:
    """Where the text of each file is. A copy keeps its name, which tells its language."""
    sources = list(files)
    for index, file in enumerate(files):
        if file in unsaved:
            sources[index] = copy = folder / str(index) / file.name
            copy.parent.mkdir()
            copy.write_bytes(well_formed(unsaved[file]).encode())
    return sources


AST_GREP = Tool(
    "ast_grep",
    AstGrep,
    ast_grep,
    kind="search",
    title=argument("pattern"),
    paths=path_arguments("path"),
    read_only=True,
)
