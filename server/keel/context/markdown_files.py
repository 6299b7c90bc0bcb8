"""Finds the Markdown files that define agents and commands."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.config.findings import Finding, TrustItem
from keel.config.frontmatter import FrontmatterError, MarkdownDocument, split_frontmatter
from keel.context.rules.locations import project_ancestors
from keel.context.source import Scope, UnavailableError
from keel.context.trust_check import file_trust_item, reason_to_require_trust, untrusted_finding
from keel.context.watched_files import WatchedFile, WatchedTree
from keel.conversation.text import sanitize_unicode
from keel.locations import config_folder, opencode_folder
from keel.workspace.folders import display_path, repository_root


@dataclass(frozen=True, slots=True)
class DefinitionFile:
    name: str
    """The path relative to the agents or commands folder, without `.md`."""
    path: Path
    document: MarkdownDocument
    is_user_level: bool
    """True if the file is in the user's own configuration and not in the project."""


def find_definition_files(
    home: Path, kind: str, scope: Scope
) -> Iterator[DefinitionFile | Finding]:
    """Yield each `agent` or `command` definition. If files share a name, the last one wins."""
    winners: dict[str, DefinitionFile] = {}
    for folder, project in _folders(home, kind):
        for path in WatchedTree(folder, lambda name: name.endswith(".md")).files():
            document = _read(path, project, scope)
            if isinstance(document, Finding):
                yield document
                continue
            name = sanitize_unicode(path.relative_to(folder).as_posix().removesuffix(".md"))
            definition = DefinitionFile(name, path, document, is_user_level=project is None)
            if untrusted := check_untrusted_override(winners.get(name), definition, scope):
                yield untrusted
                continue
            if earlier := winners.pop(name, None):
                yield from shadowed_findings(earlier.path, path, home)
            winners[name] = definition
    yield from winners.values()


def check_untrusted_override(
    earlier: DefinitionFile | None, later: DefinitionFile, scope: Scope
) -> Finding | None:
    """Require trust for a project to override a user's file, which may contain restrictions."""
    if earlier is None or not earlier.is_user_level or later.is_user_level:
        return None
    claim = TrustItem(display_path(later.path, scope.home), f"replaces your own {earlier.path}")
    return None if scope.trust.is_trusted(claim) else untrusted_finding(later.path, claim)


def shadowed_findings(path: Path, winner: Path, home: Path) -> Iterator[Finding]:
    if path.resolve() != winner.resolve():
        message = f"Shadowed by {display_path(winner, home)}, which has the same name."
        yield Finding(str(path), message, level="info", state="shadowed")


def unused_file_finding(path: Path, reason: str, line: int = 0) -> Finding:
    message = f"Not used: {reason}."
    return Finding(str(path), message, line, state="skipped")


def _folders(home: Path, kind: str) -> list[tuple[Path, Path | None]]:
    """Return the folders in ascending priority, each with its project root, if it has one."""
    root = repository_root(home) or home
    user_folders = [Path.home() / ".claude", opencode_folder(), config_folder()]
    names = (".claude", ".opencode", ".keel")
    project_folders = [folder / name for folder in project_ancestors(home, root) for name in names]
    return [
        (folder / name, project)
        for folders, project in ((user_folders, None), (project_folders, root))
        for folder in folders
        for name in (kind, f"{kind}s")
    ]


def _read(path: Path, project: Path | None, scope: Scope) -> MarkdownDocument | Finding:
    file = WatchedFile(path, split_frontmatter)
    if not file.exists():
        return unused_file_finding(path, "it is a link to nothing")
    if project and file.real != file.path:
        claim = file_trust_item(path, reason_to_require_trust(file.real, project), scope.home)
        if claim and not scope.trust.is_trusted(claim):
            return untrusted_finding(path, claim)
    try:
        return file.read(scope.files)
    except UnavailableError as error:
        return unused_file_finding(path, str(error))
    except FrontmatterError as error:
        return unused_file_finding(path, f"its frontmatter is bad: {error}", error.line)
