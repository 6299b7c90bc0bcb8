"""What `grep` and `glob` share: the files as the user sees them, newest first, less the hidden."""

import asyncio
import heapq
import os
import shutil
import tempfile
from bisect import insort
from collections.abc import Iterable, Sequence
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
from keel.tools.tool import ToolContext
from keel.workspace.folders import repository_root

_prompt = PromptFile("tools/grep")

MOST_RESULTS, MAX_SORTED_BY_DATE = 100, 2000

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
    """From which the names of the hits start."""
    hits: list[Hit] = field(default_factory=list)
    """The newest, up to one more than can be shown, unless all are to be kept."""
    omitted: int = 0
    """How many more there were. They are not checked, so files with secrets are among them."""
    notes: list[str] = field(default_factory=list)
    """Why there may be others that the search did not find."""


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
    """Runs ripgrep on an authorized file or folder. A `glob` chooses among a folder's files.

    `extra_patterns` only find the files that have to be decoded; see `encoded_files`.
    """
    root = path.resolve()
    unsaved = {
        file: text for file, text in context.files.all_unsaved() if file.is_relative_to(root)
    }
    if root in unsaved or root.is_file():
        # The guard has allowed this very file. Without --text, a NUL in it would end the listing.
        run = _Search(
            SearchResult(root.parent), root.name, [*options, "--text"], None, context, keep_all
        )
    elif root.is_dir() or unsaved:
        unsaved = {
            file: text for file, text in unsaved.items() if not context.guard.is_hidden(file)
        }
        pattern = GlobPattern(glob) if glob else None
        options = [*options, *(pattern.ripgrep_options() if pattern else ())]
        if repository_root(root) is None:
            # Within a repository, this would let in the rules of the folders above it.
            options.append("--no-require-git")
        run = _Search(SearchResult(root), ".", options, pattern, context, keep_all)
    elif root.exists():
        raise ToolError(_prompt("special", path=context.display_path(path)))
    else:
        raise await not_found_error(path, context)
    texts = {str(file.relative_to(run.found.folder)): text for file, text in unsaved.items()}
    if root not in unsaved and root.exists():
        try:
            await run.on_disk(texts, [f"--regexp={extra}" for extra in extra_patterns])
        except ToolError:
            if not extra_patterns:
                raise
            await run.on_disk(texts, ())  # The error must be about the model's own pattern.
    if texts or run.to_decode:
        await run.in_copies(texts)
    run.found.hits.sort()
    return run.found


@dataclass
class _Search:
    found: SearchResult
    target: str
    options: Sequence[str]
    pattern: GlobPattern | None
    context: ToolContext
    keep_all: bool
    to_decode: dict[str, int] = field(default_factory=dict)
    """The files that have to be searched again as `read` shows them, each with its age."""

    async def on_disk(self, but: dict[str, str], extra_options: Sequence[str]) -> None:
        prefix = f"{self.found.folder}{os.sep}"

        def take(name: str, printed: bytes) -> None:
            if name not in but:
                try:
                    modified = os.stat(prefix + name).st_mtime_ns  # noqa: PTH116 - once per file
                except OSError:
                    return  # It has been deleted since.
                if printed and needs_decoding(name, printed, bool(extra_options)):
                    self.to_decode[name] = -modified
                else:
                    self._add(Hit(-modified, name, printed))

        await self._run(self.found.folder, take, extra_options)

    async def in_copies(self, unsaved: dict[str, str]) -> None:
        """Searches a copy, so that ripgrep alone decides what is ignored and what matches."""
        folder = self.found.folder
        ages = self.to_decode | dict.fromkeys(unsaved, _UNSAVED_AGE)

        def take(name: str, printed: bytes) -> None:
            if name in ages:
                self._add(Hit(ages[name], name, printed))

        def copy(top: Path) -> Path:
            twin = _copy_folders(folder, ages, top)
            for name in ages:
                try:
                    write_decoded_copy(folder / name, unsaved.get(name), twin / name)
                except OSError:
                    self._note(_prompt("unreadable"))
            return twin

        with tempfile.TemporaryDirectory(prefix="keel-", ignore_cleanup_errors=True) as top:
            await self._run(await asyncio.to_thread(copy, Path(top)), take)

    async def _run(
        self, folder: Path, take: ripgrep.MatchHandler, extra: Sequence[str] = ()
    ) -> None:
        def take_wanted(name: str, printed: bytes) -> None:
            if self.pattern is None or self.pattern.matches(name):
                take(name, printed)

        if "--files" in self.options:
            names, outcome = await ripgrep.list_files(folder, self.options, self.target)
            await asyncio.to_thread(self._take_names, names, take)
        else:
            outcome = await ripgrep.find_lines(
                [*self.options, *extra], folder, self.target, take_wanted
            )
        if outcome == "timed-out":
            self._note(_prompt("timed-out", seconds=f"{ripgrep.TIMEOUT_SECONDS:g}"))
        elif outcome == "unreadable":
            self._note(_prompt("unreadable"))

    def _note(self, note: str) -> None:
        if note not in self.found.notes:
            self.found.notes.append(note)

    def _take_names(self, names: list[str], take: ripgrep.MatchHandler) -> None:
        names = self.pattern.filter(names) if self.pattern else names
        if (
            len(names) > MAX_SORTED_BY_DATE and not self.keep_all
        ):  # Asking for every file's age would take far longer.
            self.found.omitted += len(names) - MAX_SORTED_BY_DATE
            self.found.notes.append(_prompt("undated", count=MAX_SORTED_BY_DATE))
            names = heapq.nsmallest(MAX_SORTED_BY_DATE, names)
        for name in names:
            take(name, b"")

    def _add(self, hit: Hit) -> None:
        found = self.found
        if self.keep_all:
            found.hits += [hit] * self._is_shown(hit)
        elif len(found.hits) > MOST_RESULTS and hit > found.hits[-1]:
            found.omitted += 1
        elif self._is_shown(hit):
            insort(found.hits, hit)
            if len(found.hits) > MOST_RESULTS + 1:
                found.hits.pop()
                found.omitted += 1

    def _is_shown(self, hit: Hit) -> bool:
        return self.target != "." or not self.context.guard.is_hidden(self.found.folder / hit.name)


def _copy_folders(folder: Path, names: Iterable[str], top: Path) -> Path:
    """Lay out the files' folders and ignore rules under `top`, and return `folder`'s twin."""

    def twin(path: Path) -> Path:
        return top.joinpath(*path.parts[1:])

    for above in sorted({above for name in names for above in (folder / name).parents}):
        twin(above).mkdir(exist_ok=True)
        if (above / ".git").exists():
            twin(above / ".git/info").mkdir(parents=True)
        for name in _IGNORE_FILES:
            with suppress(OSError):
                if (above / name).is_file():
                    shutil.copyfile(above / name, twin(above / name))
    return twin(folder)
