"""References: folders and git repositories that the settings name for the model to read."""

import asyncio
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct

from keel.config.findings import Finding
from keel.config.settings import Reference
from keel.context.source import Finder, Scope, Source
from keel.conversation.errors import KeelError
from keel.prompt_files import PromptFile
from keel.workspace.clones import Clone
from keel.workspace.folders import absolute_path
from keel.workspace.git import is_bare_repository
from keel.workspace.remotes import GitRemote, parse_remote

_prompt = PromptFile("sources/references")

_NAME = re.compile(r"[^/\s`,]+")


class ListedReference(Struct, frozen=True):
    name: str
    path: str
    description: str


@dataclass(frozen=True, slots=True)
class _Location:
    """Where a reference's files are, or will be."""

    name: str
    folder: Path
    clone: Clone | None = None
    problem: str | None = None
    """The error in the reference's settings, if there is one."""

    @property
    def is_ready(self) -> bool:
        return not self.problem and os.path.isdir(self.folder)  # noqa: PTH112 - never raises


class ReferenceFinder(Finder):
    def __init__(self) -> None:
        self._list = ReferenceList(self)
        self._settings: dict[str, Reference] = {}
        self._locations: list[_Location] = []
        self._clones: dict[GitRemote, Clone] = {}

    def folders(self, scope: Scope) -> dict[str, Path]:
        """Return the references that can be read now, sorted by name."""
        return {
            location.name: location.folder
            for location in self._all_locations(scope)
            if location.is_ready
        }

    def sources(self, scope: Scope) -> Iterable[Source[Any]]:
        return (self._list,) if scope.settings.references else ()

    def findings(self, scope: Scope) -> Iterable[Finding]:
        return filter(None, map(_finding, self._all_locations(scope)))

    def readable(self, scope: Scope) -> Iterable[Path]:
        return self.folders(scope).values()

    async def prepare(self, scope: Scope) -> None:
        self._settings = {}  # Resolve again, since a link or a repository may have changed.
        wanted = [location.clone for location in self._all_locations(scope) if location.clone]
        for remote, clone in list(self._clones.items()):
            if clone not in wanted:
                del self._clones[remote]
                await clone.close()
        await asyncio.gather(*(clone.prepare() for clone in wanted))

    async def close(self) -> None:
        await asyncio.gather(*(clone.close() for clone in self._clones.values()))

    def _all_locations(self, scope: Scope) -> list[_Location]:
        if (settings := scope.settings.references) is not self._settings:
            self._locations = [
                self._locate(key, settings[key], scope.home) for key in sorted(settings)
            ]
            self._settings = settings
        return self._locations

    def _locate(self, name: str, reference: Reference, home: Path) -> _Location:
        try:
            if not (_NAME.fullmatch(name) and name.isprintable()):
                raise KeelError("its name cannot hold a slash, space, comma or backtick")
            origin = _origin(reference, home)
        except (KeelError, OSError, ValueError) as error:
            return _Location(name, home, problem=str(error))
        if isinstance(origin, Path):
            return _Location(name, origin)
        clone = self._clones.setdefault(origin, Clone(origin))
        return _Location(name, clone.folder, clone)


class ReferenceList(Source[tuple[ListedReference, ...]]):
    key = "keel/references"
    label = "References"
    value_type = tuple[ListedReference, ...]

    def __init__(self, references: ReferenceFinder) -> None:
        self._references = references

    def load(self, scope: Scope) -> tuple[ListedReference, ...] | None:
        settings = scope.settings.references
        listed = (
            ListedReference(name, _one_line(str(folder)), _one_line(settings[name].description))
            for name, folder in self._references.folders(scope).items()
        )
        return tuple(listed) or None

    def baseline(self, value: tuple[ListedReference, ...]) -> str:
        return _prompt("list", references="\n".join(map(_row, value)))

    def update(self, old: tuple[ListedReference, ...], new: tuple[ListedReference, ...]) -> str:
        names = {item.name for item in new}
        rows = [_row(item) for item in new if item not in old]
        rows += [_prompt("gone", name=item.name) for item in old if item.name not in names]
        return _prompt("changed", references="\n".join(rows))

    def removal(self, value: tuple[ListedReference, ...]) -> str:
        return _prompt("none")


def _origin(reference: Reference, home: Path) -> Path | GitRemote:
    if reference.repository and not reference.path:
        return parse_remote(reference.repository, reference.branch, home)
    if reference.repository or not reference.path:
        raise KeelError('it needs either "path" or "repository"')
    folder = Path(os.path.realpath(absolute_path(reference.path, home)))
    if is_bare_repository(folder):
        return parse_remote(str(folder), reference.branch, home)
    if reference.branch:
        raise KeelError('a "branch" goes with "repository", not with "path"')
    return folder


def _finding(location: _Location) -> Finding | None:
    path, subject = str(location.folder), f"The reference {location.name!r}"
    failure = location.clone.problem if location.clone else None
    if location.is_ready:
        stale = f"{subject} could not be refreshed, so its last copy is used: {failure}."
        return Finding(path, stale) if failure else None
    if failure:
        status = f"could not be cloned: {failure}. Check that `git clone` works without asking"
    elif location.clone:
        message = f"{subject} is being cloned. The model is told of it once that is done."
        return Finding(path, message, level="info", state="skipped")
    else:
        status = f"is invalid: {location.problem or 'there is no folder at its path'}"
        status += '. Correct it under "references" in the settings'
    return Finding(path, f"{subject} {status}.", state="skipped")


def _row(listed: ListedReference) -> str:
    if listed.description:
        return _prompt("described", name=listed.name, path=listed.path, text=listed.description)
    return _prompt("bare", name=listed.name, path=listed.path)


def _one_line(text: str) -> str:
    return " ".join(text.strip().splitlines())
