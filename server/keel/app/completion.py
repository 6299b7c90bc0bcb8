"""Completes the `@` mention or the slash command that the user is typing."""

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

MAX_CANDIDATES = 50
_LISTING_CACHE_SECONDS = 10
"""File lists are cached, so that typing a name walks the tree only once."""
_COMMAND = re.compile(r"\s*(/\S{0,200})")
_MENTION = re.compile(r'(?<![\w@/\\.+=`-])@(?:"[^"\n]*|[^\s"]*)\Z')
_MAX_NAME_CHARS = 300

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

    async def complete(self, text: str, builder: RequestBuilder) -> Completion:
        """Return the completions for `text`, which is the prompt up to the cursor."""
        if command := _COMMAND.fullmatch(text):
            typed = command[1]
            return Completion(typed, _ranked(typed[1:], _commands(builder)))
        if not (mention := _MENTION.search(text[-_MAX_NAME_CHARS:])):
            return Completion()
        typed, project, scope = mention[0], builder.project, builder.scope([])
        query, references = typed[1:].removeprefix('"'), project.references.folders(scope)
        alias, slash, rest = query.partition("/")
        if slash and alias in references:
            candidates = await self._paths(references[alias], rest, f"{alias}/")
        else:
            named = [CompletionCandidate(name, f"@{name}/", "reference") for name in references]
            named += _skills(builder, "@")
            candidates = [*_ranked(query, named), *await self._paths(project.folder, query, "")]
        return Completion(typed, tuple(candidates[:MAX_CANDIDATES]))

    async def _paths(self, folder: Path, query: str, prefix: str) -> list[CompletionCandidate]:
        listed_at, listing = self._listings.get(folder, (0, None))
        if not listing or time.monotonic() - listed_at > _LISTING_CACHE_SECONDS:
            listing = asyncio.create_task(_list_paths(folder))
            self._listings[folder] = time.monotonic(), listing
        names = await asyncio.to_thread(_fuzzy_match, query, await asyncio.shield(listing))
        return [_path_candidate(prefix + name) for name in names]


def _commands(builder: RequestBuilder) -> Iterator[CompletionCandidate]:
    templates = builder.project.templates.by_name(builder.scope([]))
    for name, template in templates.items():
        yield CompletionCandidate(f"/{name}", f"/{name} ", "command", template.description)
    yield from (skill for skill in _skills(builder, "/") if skill.label[1:] not in templates)


def _skills(builder: RequestBuilder, trigger: str) -> Iterator[CompletionCandidate]:
    for name, description in builder.project.skills.for_user(builder.scope([])).items():
        if trigger == "@":
            yield CompletionCandidate(name, f"{format_mention(name)} ", "skill", description)
        elif " " not in name:
            yield CompletionCandidate(f"/{name}", f"/{name} ", "skill", description)


def _path_candidate(name: str) -> CompletionCandidate:
    if name.endswith("/"):  # No space follows, so that the user can type on into the folder.
        return CompletionCandidate(name, format_mention(name), "folder")
    return CompletionCandidate(name, f"{format_mention(name)} ", "file")


async def _list_paths(folder: Path) -> str:
    """Return the files and folders one per line, so that a single regex can search them all."""
    return await asyncio.to_thread(_with_folders, (await list_files(folder))[0])


def _with_folders(files: list[str]) -> str:
    names: set[str] = set()
    for name in files:
        if name.isprintable() and '"' not in name and "`" not in name:  # A mention can hold it.
            names.add(name := name.replace(os.sep, "/"))
            while (name := name.rpartition("/")[0]) and f"{name}/" not in names:
                names.add(f"{name}/")
    return "\n".join(names)


def _fuzzy_match(query: str, listing: str) -> list[str]:
    """Return the best names that contain the letters of `query` in order."""
    query = query.removeprefix("./")
    letters = "".join(f"[^\n{letter}]*+{letter}" for letter in map(re.escape, query))
    names = re.findall(f"(?im)^{letters}.*$", listing)
    others = (name for name in names if name and (name != query or name[-1] != "/"))
    return heapq.nsmallest(MAX_CANDIDATES, others, lambda name: _rank(query, name))


def _ranked(
    query: str, candidates: Iterable[CompletionCandidate]
) -> tuple[CompletionCandidate, ...]:
    matches = (item for item in candidates if query.lower() in item.label.lower())
    return tuple(sorted(matches, key=lambda item: _rank(query, item.label.removeprefix("/"))))


def _rank(query: str, name: str) -> tuple[int, int, bool, str]:
    query, lower = query.lower(), name.lower()
    base_name = lower.rstrip("/").rpartition("/")[2]
    tests = (
        base_name.startswith(query) or lower.startswith(query),
        query in base_name,
        query in lower,
    )
    match_rank = tests.index(True) if any(tests) else len(tests)
    return match_rank, lower.rstrip("/").count("/"), base_name.startswith("."), lower
