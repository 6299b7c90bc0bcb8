"""What can follow an `@` or a leading `/` in a prompt."""

import asyncio
import heapq
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keel.agent.prompting.mention_syntax import format_mention
from keel.agent.steps.request_builder import RequestBuilder
from keel.tools.searching.ripgrep import list_files

MOST_CANDIDATES = 50
_LISTING_SECONDS = 10
"""How long a list of files is good for, so that typing a name walks the tree once."""
_COMMAND = re.compile(r"\s*(/\S{0,200})")
_MENTION = re.compile(r'(?<![\w@/\\.+=`-])@(?:"[^"\n]*|[^\s"]*)\Z')
_LONGEST_NAME = 300

CompletionKind = Literal["file", "folder", "reference", "command", "skill"]


@dataclass(frozen=True, slots=True)
class CompletionCandidate:
    label: str
    insert: str
    kind: CompletionKind
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Completion:
    replaces: str = ""
    items: tuple[CompletionCandidate, ...] = ()


class Completer:
    def __init__(self) -> None:
        self._listings: dict[Path, tuple[float, asyncio.Task[str]]] = {}

    async def complete(self, text: str, composer: RequestBuilder) -> Completion:
        """`text` is the prompt up to the cursor."""
        if command := _COMMAND.fullmatch(text):
            typed = command[1]
            return Completion(typed, _best(typed[1:], _commands(composer)))
        if not (mention := _MENTION.search(text[-_LONGEST_NAME:])):
            return Completion()
        typed, project, scope = mention[0], composer.project, composer.scope([])
        wanted, references = typed[1:].removeprefix('"'), project.references.folders(scope)
        alias, slash, rest = wanted.partition("/")
        if slash and alias in references:
            found = await self._paths(references[alias], rest, f"{alias}/")
        else:
            named = [CompletionCandidate(name, f"@{name}/", "reference") for name in references]
            named += _skills(composer, "@")
            found = [*_best(wanted, named), *await self._paths(project.folder, wanted, "")]
        return Completion(typed, tuple(found[:MOST_CANDIDATES]))

    async def _paths(self, folder: Path, wanted: str, prefix: str) -> list[CompletionCandidate]:
        listed_at, listing = self._listings.get(folder, (0, None))
        if not listing or time.monotonic() - listed_at > _LISTING_SECONDS:
            listing = asyncio.create_task(_listing(folder))
            self._listings[folder] = time.monotonic(), listing
        names = await asyncio.to_thread(_matching, wanted, await asyncio.shield(listing))
        return [_path_candidate(prefix + name) for name in names]


def _commands(composer: RequestBuilder) -> Iterator[CompletionCandidate]:
    templates = composer.project.templates.by_name(composer.scope([]))
    for name, each in templates.items():
        yield CompletionCandidate(f"/{name}", f"/{name} ", "command", each.description)
    yield from (each for each in _skills(composer, "/") if each.label[1:] not in templates)


def _skills(composer: RequestBuilder, sign: str) -> Iterator[CompletionCandidate]:
    for name, description in composer.project.skills.for_user(composer.scope([])).items():
        if sign == "@":
            yield CompletionCandidate(name, f"{format_mention(name)} ", "skill", description)
        elif " " not in name:
            yield CompletionCandidate(f"/{name}", f"/{name} ", "skill", description)


def _path_candidate(name: str) -> CompletionCandidate:
    if name.endswith("/"):  # No space follows, so that typing goes on into it.
        return CompletionCandidate(name, format_mention(name), "folder")
    return CompletionCandidate(name, f"{format_mention(name)} ", "file")


async def _listing(folder: Path) -> str:
    """Files and folders, one to a line, so that one search by regular expression covers all."""
    return await asyncio.to_thread(_with_folders, (await list_files(folder))[0])


def _with_folders(files: list[str]) -> str:
    names: set[str] = set()
    for name in files:
        if name.isprintable() and '"' not in name and "`" not in name:  # Fit for a mention.
            names.add(name := name.replace(os.sep, "/"))
            while (name := name.rpartition("/")[0]) and f"{name}/" not in names:
                names.add(f"{name}/")
    return "\n".join(names)


def _matching(wanted: str, listing: str) -> list[str]:
    """The names that hold the letters of `wanted` in order."""
    wanted = wanted.removeprefix("./")
    letters = "".join(f"[^\n{each}]*+{each}" for each in map(re.escape, wanted))
    names = re.findall(f"(?im)^{letters}.*$", listing)
    others = (name for name in names if name and (name != wanted or name[-1] != "/"))
    return heapq.nsmallest(MOST_CANDIDATES, others, lambda name: _rank(wanted, name))


def _best(
    wanted: str, candidates: Iterable[CompletionCandidate]
) -> tuple[CompletionCandidate, ...]:
    fitting = (each for each in candidates if wanted.lower() in each.label.lower())
    return tuple(sorted(fitting, key=lambda each: _rank(wanted, each.label.removeprefix("/"))))


def _rank(wanted: str, name: str) -> tuple[int, int, bool, str]:
    wanted, lower = wanted.lower(), name.lower()
    last = lower.rstrip("/").rpartition("/")[2]
    tests = (last.startswith(wanted) or lower.startswith(wanted), wanted in last, wanted in lower)
    fit = tests.index(True) if any(tests) else len(tests)
    return fit, lower.rstrip("/").count("/"), last.startswith("."), lower
