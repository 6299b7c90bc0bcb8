"""Searches files as the user sees them, newest first, leaving out those hidden from the model."""

import asyncio
import heapq
import os
import shutil
import tempfile
from bisect import insort
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.paths import not_found_error
from keel.tools.searching import ripgrep
from keel.tools.searching.encoded_files import needs_decoding, write_decoded_copy
from keel.tools.searching.patterns import GlobPattern
from keel.tools.tool import Action, ArgumentsT, Tool, ToolContext, argument, path_arguments
from keel.workspace.folders import repository_root

_prompt = PromptFile("tools/grep")

MAX_RESULTS = 100
MAX_SORTED_BY_DATE = 2000

_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore", ".git/info/exclude")
_UNSAVED_AGE = -(2**63)


class Hit(NamedTuple):
    """Hits sort in the order in which they are shown."""

    age: int
    name: str
    printed: bytes


@dataclass
class SearchResult:
    folder: Path
    """The names of the hits are relative to this folder."""
    hits: list[Hit] = field(default_factory=list)
    """The newest hits: up to one more than can be shown, or all of them with `keep_all`."""
    omitted: int = 0
    """The number of further hits. These are not filtered, so they may include secret files."""
    notes: list[str] = field(default_factory=list)
    """Notes for the model on why the search may have missed something."""


def search_tool(
    name: str,
    arguments: type[ArgumentsT],
    authorize: Callable[[ArgumentsT, ToolContext], Awaitable[Action]],
) -> Tool[ArgumentsT]:
    """Define a read-only tool that looks for a `pattern` under a `path`."""
    title, paths = argument("pattern"), path_arguments("path")
    return Tool(name, arguments, authorize, "search", title, paths, read_only=True)


async def authorize_search(tool: str, pattern: str, path: Path, context: ToolContext) -> None:
    await context.guard.authorize_search(tool, pattern)
    await context.guard.authorize_read(path)


async def search_files(
    path: Path,
    glob: str,
    options: Sequence[str],
    context: ToolContext,
    keep_all: bool = False,
    extra_patterns: Sequence[str] = (),
) -> SearchResult:
    """Run ripgrep on an authorized file or folder. A `glob` chooses among a folder's files.

    `extra_patterns` only find the files that have to be decoded; see `encoded_files`.
    """
    root = path.resolve()
    unsaved = {
        file: text for file, text in context.files.all_unsaved() if file.is_relative_to(root)
    }
    if root in unsaved or root.is_file():
        # The guard has allowed this very file. Without --text, a NUL in it would end the listing.
        options = [*options, "--text"]
        search = _Search(SearchResult(root.parent), root.name, options, None, context, keep_all)
    elif root.is_dir() or unsaved:
        unsaved = {
            file: text for file, text in unsaved.items() if not context.guard.is_hidden(file)
        }
        pattern = GlobPattern(glob) if glob else None
        options = [*options, *(pattern.ripgrep_options() if pattern else ())]
        if repository_root(root) is None:
            # Inside a repository, this would apply the ignore rules of the folders above it.
            options.append("--no-require-git")
        search = _Search(SearchResult(root), ".", options, pattern, context, keep_all)
    elif root.exists():
        raise ToolError(_prompt("special", path=context.display_path(path)))
    else:
        raise await not_found_error(path, context)
    texts = {str(file.relative_to(search.result.folder)): text for file, text in unsaved.items()}
    if root not in unsaved and root.exists():
        try:
            await search.search_disk(texts, [f"--regexp={extra}" for extra in extra_patterns])
        except ToolError:
            if not extra_patterns:
                raise
            await search.search_disk(texts, ())  # The error must be about the model's own pattern.
    if texts or search.to_decode:
        await search.search_copies(texts)
    search.result.hits.sort()
    return search.result


@dataclass
class _Search:
    result: SearchResult
    target: str
    options: Sequence[str]
    pattern: GlobPattern | None
    context: ToolContext
    keep_all: bool
    to_decode: dict[str, int] = field(default_factory=dict)
    """The files that have to be searched again as `read` shows them, each with its age."""

    async def search_disk(self, skip: dict[str, str], extra_options: Sequence[str]) -> None:
        prefix = f"{self.result.folder}{os.sep}"

        def on_match(name: str, printed: bytes) -> None:
            if name not in skip:
                try:
                    modified = os.stat(prefix + name).st_mtime_ns  # noqa: PTH116 - once per file
                except OSError:
                    return  # It has been deleted since.
                if printed and needs_decoding(name, printed, bool(extra_options)):
                    self.to_decode[name] = -modified
                else:
                    self._add(Hit(-modified, name, printed))

        await self._run(self.result.folder, on_match, extra_options)

    async def search_copies(self, unsaved: dict[str, str]) -> None:
        """Search temporary copies, so that ripgrep alone decides what is ignored or matches."""
        folder = self.result.folder
        ages = self.to_decode | dict.fromkeys(unsaved, _UNSAVED_AGE)

        def on_match(name: str, printed: bytes) -> None:
            if name in ages:
                self._add(Hit(ages[name], name, printed))

        def copy(temp_root: Path) -> Path:
            mirror = _copy_folders(folder, ages, temp_root)
            for name in ages:
                try:
                    write_decoded_copy(folder / name, unsaved.get(name), mirror / name)
                except OSError:
                    self._note(_prompt("unreadable"))
            return mirror

        with tempfile.TemporaryDirectory(prefix="keel-", ignore_cleanup_errors=True) as temp_root:
            await self._run(await asyncio.to_thread(copy, Path(temp_root)), on_match)

    async def _run(
        self, folder: Path, on_match: ripgrep.MatchHandler, extra: Sequence[str] = ()
    ) -> None:
        def on_wanted_match(name: str, printed: bytes) -> None:
            if self.pattern is None or self.pattern.matches(name):
                on_match(name, printed)

        if "--files" in self.options:
            names, outcome = await ripgrep.list_files(folder, self.options, self.target)
            await asyncio.to_thread(self._handle_names, names, on_match)
        else:
            options = [*self.options, *extra]
            outcome = await ripgrep.find_lines(options, folder, self.target, on_wanted_match)
        if outcome == "timed-out":
            self._note(_prompt("timed-out", seconds=f"{ripgrep.TIMEOUT_SECONDS:g}"))
        elif outcome == "unreadable":
            self._note(_prompt("unreadable"))

    def _note(self, note: str) -> None:
        if note not in self.result.notes:
            self.result.notes.append(note)

    def _handle_names(self, names: list[str], on_match: ripgrep.MatchHandler) -> None:
        names = self.pattern.filter(names) if self.pattern else names
        # Getting the age of every file would take far longer than listing them.
        if len(names) > MAX_SORTED_BY_DATE and not self.keep_all:
            self.result.omitted += len(names) - MAX_SORTED_BY_DATE
            self.result.notes.append(_prompt("undated", count=MAX_SORTED_BY_DATE))
            names = heapq.nsmallest(MAX_SORTED_BY_DATE, names)
        for name in names:
            on_match(name, b"")

    def _add(self, hit: Hit) -> None:
        result = self.result
        if self.keep_all:
            if self._is_visible(hit):
                result.hits.append(hit)
        elif len(result.hits) > MAX_RESULTS and hit > result.hits[-1]:
            result.omitted += 1
        elif self._is_visible(hit):
            insort(result.hits, hit)
            if len(result.hits) > MAX_RESULTS + 1:
                result.hits.pop()
                result.omitted += 1

    def _is_visible(self, hit: Hit) -> bool:
        return self.target != "." or not self.context.guard.is_hidden(self.result.folder / hit.name)


def _copy_folders(folder: Path, names: Iterable[str], temp_root: Path) -> Path:
    """Copy the files' folders and ignore rules to `temp_root`, and return `folder`'s copy."""

    def mirror(path: Path) -> Path:
        return temp_root.joinpath(*path.parts[1:])

    for ancestor in sorted({ancestor for name in names for ancestor in (folder / name).parents}):
        mirror(ancestor).mkdir(exist_ok=True)
        if (ancestor / ".git").exists():
            mirror(ancestor / ".git/info").mkdir(parents=True)
        for name in _IGNORE_FILES:
            with suppress(OSError):
                if (ancestor / name).is_file():
                    shutil.copyfile(ancestor / name, mirror(ancestor / name))
    return mirror(folder)
