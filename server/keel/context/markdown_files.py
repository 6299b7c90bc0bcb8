"""Finds the Markdown files that define agents and commands."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.config.findings import Claim, Finding
from keel.config.frontmatter import Document, FrontmatterError, split_frontmatter
from keel.context.exposure import exposure
from keel.context.rules.places import from_root_down
from keel.context.source import Scope, UnavailableError
from keel.context.watched import WatchedFile, WatchedTree
from keel.conversation.text import well_formed
from keel.locations import config_folder, opencode_folder
from keel.workspace.folders import repository_root, shown


@dataclass(frozen=True, slots=True)
class Found:
    name: str
    """Its path below the kind's folder, without `.md`."""
    path: Path
    document: Document
    is_own: bool
    """The user's rather than the project's."""


def markdown_files(home: Path, kind: str, scope: Scope) -> Iterator[Found | Finding]:
    """`kind` is `agent` or `command`. Each name comes once, from the last file that has it."""
    winners: dict[str, Found] = {}
    for folder, project in _folders(home, kind):
        for path in WatchedTree(folder, lambda name: name.endswith(".md")).files():
            document = _read(path, project, scope)
            if isinstance(document, Finding):
                yield document
                continue
            name = well_formed(path.relative_to(folder).as_posix().removesuffix(".md"))
            found = Found(name, path, document, is_own=project is None)
            if waiting := untrusted_replacement(winners.get(name), found, scope):
                yield waiting
                continue
            if earlier := winners.pop(name, None):
                yield from shadowed(earlier.path, path, home)
            winners[name] = found
    yield from winners.values()


def untrusted_replacement(earlier: Found | None, later: Found, scope: Scope) -> Finding | None:
    """The user's own file may hold limits, which a project must not lift by taking its name."""
    if earlier is None or not earlier.is_own or later.is_own:
        return None
    claim = Claim(shown(later.path, scope.home), well_formed(f"replaces your own {earlier.path}"))
    if scope.trust.allows(claim):
        return None
    return Finding(well_formed(str(later.path)), claim.waiting, state="skipped", claim=claim)


def shadowed(path: Path, winner: Path, home: Path) -> Iterator[Finding]:
    if path.resolve() != winner.resolve():
        message = well_formed(f"Shadowed by {shown(winner, home)}, which has the same name.")
        yield Finding(well_formed(str(path)), message, level="info", state="shadowed")


def unused(path: Path, reason: str, line: int = 0) -> Finding:
    message = well_formed(f"Not used: {reason}.")
    return Finding(well_formed(str(path)), message, line, state="skipped")


def _folders(home: Path, kind: str) -> list[tuple[Path, Path | None]]:
    """The weakest first, each with the project that it belongs to."""
    root = repository_root(home) or home
    own = [Path.home() / ".claude", opencode_folder(), config_folder()]
    above = [folder for folder in from_root_down(home, root) if folder != Path.home().resolve()]
    theirs = [folder / name for folder in above for name in (".claude", ".opencode", ".keel")]
    return [
        (folder / name, project)
        for folders, project in ((own, None), (theirs, root))
        for folder in folders
        for name in (kind, f"{kind}s")
    ]


def _read(path: Path, project: Path | None, scope: Scope) -> Document | Finding:
    file = WatchedFile(path, split_frontmatter)
    if not file.exists():
        return unused(path, "it is a link to nothing")
    claim = _claim(file, project, scope.home)
    if claim and not scope.trust.allows(claim):
        return Finding(well_formed(str(path)), claim.waiting, state="skipped", claim=claim)
    try:
        return file.read(scope.files)
    except UnavailableError as error:
        return unused(path, str(error))
    except FrontmatterError as fault:
        return unused(path, f"its frontmatter is bad: {fault}", fault.line)


def _claim(file: WatchedFile[Document], project: Path | None, home: Path) -> Claim | None:
    if project is None or file.real == file.path:
        return None
    if (what := exposure(file.real, project)) is None:
        return None
    return Claim(shown(file.path, home), well_formed(f"gives the model {what}"))
