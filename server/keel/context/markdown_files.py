"""Finds the Markdown files that define agents and commands."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.config.findings import Finding, TrustItem
from keel.config.frontmatter import FrontmatterError, MarkdownDocument, split_frontmatter
from keel.context.rules.locations import folders_from_root
from keel.context.source import Scope, UnavailableError
from keel.context.trust_check import reason_to_require_trust
from keel.context.watched_files import WatchedFile, WatchedTree
from keel.conversation.text import sanitize_unicode
from keel.locations import config_folder, opencode_folder
from keel.workspace.folders import display_path, repository_root


@dataclass(frozen=True, slots=True)
class DefinitionFile:
    name: str
    """Its path below the kind's folder, without `.md`."""
    path: Path
    document: MarkdownDocument
    is_user_level: bool
    """The user's rather than the project's."""


def find_definition_files(
    home: Path, kind: str, scope: Scope
) -> Iterator[DefinitionFile | Finding]:
    """`kind` is `agent` or `command`. Each name comes once, from the last file that has it."""
    winners: dict[str, DefinitionFile] = {}
    for folder, project in _folders(home, kind):
        for path in WatchedTree(folder, lambda name: name.endswith(".md")).files():
            document = _read(path, project, scope)
            if isinstance(document, Finding):
                yield document
                continue
            name = sanitize_unicode(path.relative_to(folder).as_posix().removesuffix(".md"))
            found = DefinitionFile(name, path, document, is_user_level=project is None)
            if waiting := check_untrusted_override(winners.get(name), found, scope):
                yield waiting
                continue
            if earlier := winners.pop(name, None):
                yield from shadowed_findings(earlier.path, path, home)
            winners[name] = found
    yield from winners.values()


def check_untrusted_override(
    earlier: DefinitionFile | None, later: DefinitionFile, scope: Scope
) -> Finding | None:
    """The user's own file may hold limits, which a project must not lift by taking its name."""
    if earlier is None or not earlier.is_user_level or later.is_user_level:
        return None
    claim = TrustItem(
        display_path(later.path, scope.home), sanitize_unicode(f"replaces your own {earlier.path}")
    )
    if scope.trust.is_trusted(claim):
        return None
    return Finding(
        sanitize_unicode(str(later.path)), claim.untrusted_message, state="skipped", claim=claim
    )


def shadowed_findings(path: Path, winner: Path, home: Path) -> Iterator[Finding]:
    if path.resolve() != winner.resolve():
        message = sanitize_unicode(
            f"Shadowed by {display_path(winner, home)}, which has the same name."
        )
        yield Finding(sanitize_unicode(str(path)), message, level="info", state="shadowed")


def unused_file_finding(path: Path, reason: str, line: int = 0) -> Finding:
    message = sanitize_unicode(f"Not used: {reason}.")
    return Finding(sanitize_unicode(str(path)), message, line, state="skipped")


def _folders(home: Path, kind: str) -> list[tuple[Path, Path | None]]:
    """The weakest first, each with the project that it belongs to."""
    root = repository_root(home) or home
    own = [Path.home() / ".claude", opencode_folder(), config_folder()]
    above = [folder for folder in folders_from_root(home, root) if folder != Path.home().resolve()]
    theirs = [folder / name for folder in above for name in (".claude", ".opencode", ".keel")]
    return [
        (folder / name, project)
        for folders, project in ((own, None), (theirs, root))
        for folder in folders
        for name in (kind, f"{kind}s")
    ]


def _read(path: Path, project: Path | None, scope: Scope) -> MarkdownDocument | Finding:
    file = WatchedFile(path, split_frontmatter)
    if not file.exists():
        return unused_file_finding(path, "it is a link to nothing")
    claim = _claim(file, project, scope.home)
    if claim and not scope.trust.is_trusted(claim):
        return Finding(
            sanitize_unicode(str(path)), claim.untrusted_message, state="skipped", claim=claim
        )
    try:
        return file.read(scope.files)
    except UnavailableError as error:
        return unused_file_finding(path, str(error))
    except FrontmatterError as fault:
        return unused_file_finding(path, f"its frontmatter is bad: {fault}", fault.line)


def _claim(
    file: WatchedFile[MarkdownDocument], project: Path | None, home: Path
) -> TrustItem | None:
    if project is None or file.real == file.path:
        return None
    if (what := reason_to_require_trust(file.real, project)) is None:
        return None
    return TrustItem(display_path(file.path, home), sanitize_unicode(f"gives the model {what}"))
