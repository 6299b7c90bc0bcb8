"""One pass over the places: which instruction files apply, and what was left out and why."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keel.config.findings import Finding, TrustItem
from keel.context.folder_permissions import FolderPermissions
from keel.context.rules.file import ParsedRuleFile, RuleFile, parse_plain, parse_scoped
from keel.context.rules.imports import Import
from keel.context.rules.locations import RuleLocation, is_claude_file
from keel.context.source import Scope, UnavailableError
from keel.context.trust_check import reason_to_require_trust
from keel.context.watched_files import WatchedFile
from keel.conversation.text import estimate_tokens, sanitize_unicode
from keel.permissions.paths import PathPolicy
from keel.workspace.folders import absolute_path, display_path, is_on_another_host

LARGE_TOKENS = 8000
DEEPEST_IMPORT = 5


@dataclass
class DiscoveryCache:
    """What outlives a pass, so that an unchanged file costs one `stat`."""

    files: dict[tuple[Path, bool], WatchedFile[ParsedRuleFile]] = field(default_factory=dict)
    sources: dict[tuple[object, ...], tuple[RuleFile, TrustItem | None]] = field(
        default_factory=dict
    )
    targets: dict[tuple[Path, str], Path] = field(default_factory=dict)
    folder_permissions: FolderPermissions = field(default_factory=FolderPermissions)

    def file(
        self, path: Path, parse: Callable[[str], ParsedRuleFile] = parse_plain
    ) -> WatchedFile[ParsedRuleFile]:
        key = path, parse is parse_plain
        return self.files.get(key) or self.files.setdefault(key, WatchedFile(path, parse))


class RuleDiscovery:
    def __init__(self, scope: Scope, memo: DiscoveryCache, explain: bool) -> None:
        """Without `explain`, it looks no further than it must, and `findings` is incomplete."""
        self._scope, self._memo, self._explain = scope, memo, explain
        self.active: dict[Path, RuleFile] = {}
        """By real path, in the order in which the model is given them."""
        self.dormant: list[RuleFile] = []
        self.findings: list[Finding] = []
        self.trust_items: set[TrustItem] = set()
        """Those for want of which a file is left out."""

    def first_existing(self, place: RuleLocation) -> WatchedFile[ParsedRuleFile] | None:
        wants_claude = self._scope.settings.rules.claude
        chosen = None
        for file in place.candidates:
            if not self.exists(file):
                continue
            if not wants_claude and is_claude_file(file.path):
                self.skip(file.path, "`rules.claude` is off")
            elif chosen:
                message = (
                    f"Shadowed by {display_path(chosen.path, self._scope.home)}: only that is read."
                )
                if file.real != chosen.real:
                    self._note(file.path, message, level="info", state="shadowed")
            elif self._explain:
                chosen = file
            else:
                return file
        return chosen

    def add_location(
        self, place: RuleLocation, first: WatchedFile[ParsedRuleFile] | None, reach: str | None
    ) -> None:
        if first:
            self.add(first, place.root, reach)
        scoped = [self._memo.file(path, parse_scoped) for path in place.rules.files()]
        for file in filter(self.exists, [*scoped, place.local] if place.local else scoped):
            if self._scope.settings.rules.claude:
                self._add_scoped(file, place, reach)
            else:
                self.skip(file.path, "`rules.claude` is off")

    def exists(self, file: WatchedFile[ParsedRuleFile]) -> bool:
        found = file.exists()
        if not found and self._explain and file.path.is_symlink():
            self._note(file.path, "Not used: it is a link to nothing.", state="skipped")
        return found

    def add(
        self,
        file: WatchedFile[ParsedRuleFile],
        root: Path | None,
        reach: str | None,
        importers: tuple[tuple[Path, int], ...] = (),
    ) -> None:
        if earlier := self.active.get(file.real):
            file, reach = earlier.file, _widened(earlier.reach, reach)
            if reach == earlier.reach:
                return
        if not (source := self._source(file, root, reach, importers)):
            return
        self.active[file.real] = source
        if parsed := self._parsed(file):
            for found in parsed.imports:
                self._import(found, file, root, reach, (*importers, (file.path, found.line)))

    def skip(self, path: Path, reason: str) -> None:
        self._note(path, f"Not used: {reason}.", level="info", state="skipped")

    def _add_scoped(
        self, file: WatchedFile[ParsedRuleFile], place: RuleLocation, reach: str | None
    ) -> None:
        parsed = self._parsed(file) if self._source(file, place.root, reach) else None
        if parsed and parsed.globs:
            folder = place.folder or self._scope.home
            reach = parsed.globs.describe(folder, self._scope.home)
            if not parsed.globs.match_any(self._scope.touched, folder):
                if self._explain and (source := self._source(file, place.root, reach)):
                    self.dormant.append(source)
                return
        self.add(file, place.root, reach)

    def _import(
        self,
        found: Import,
        importer: WatchedFile[ParsedRuleFile],
        root: Path | None,
        reach: str | None,
        importers: tuple[tuple[Path, int], ...],
    ) -> None:
        key = importer.real, found.target
        if key not in self._memo.targets:
            path = absolute_path(found.target.replace("\0", ""), importer.real.parent)
            self._memo.targets[key] = Path(os.path.normpath(path))
        file = self._memo.file(self._memo.targets[key])
        if is_on_another_host(file.path, self._scope.folders):
            self._note(importer.path, "Not imported: it is on another host.", found.line)
        elif not file.exists() or file.is_folder:
            if found.looks_like_path and not file.is_folder:
                self._note(importer.path, f"Broken import: there is no {file.path}.", found.line)
        elif self._is_denied(file, root):
            self._note(importer.path, "Not imported: a rule denies reading it.", found.line)
        elif len(importers) > DEEPEST_IMPORT and file.real not in self.active:
            message = f"Not imported: imports go only {DEEPEST_IMPORT} deep."
            self._note(importer.path, message, found.line)
        else:
            self.add(file, root, reach, importers)

    def _is_denied(self, file: WatchedFile[ParsedRuleFile], root: Path | None) -> bool:
        scope, path = self._scope, file.path
        policies = [PathPolicy(scope.permissions, [scope.home, root or scope.home], (), list, path)]
        for folder in file.real.parents:
            if scope.home.is_relative_to(folder):
                break
            rules, errors = self._memo.folder_permissions.for_folder(folder)
            if errors:
                return True
            if rules.tightening:
                policies.append(PathPolicy(rules, [folder, root or folder], (), list, path))
        return any(policy.is_explicitly_denied(path) for policy in policies)

    def _source(
        self,
        file: WatchedFile[ParsedRuleFile],
        root: Path | None,
        reach: str | None,
        importers: tuple[tuple[Path, int], ...] = (),
    ) -> RuleFile | None:
        """None while it waits for the user's trust."""
        origin, line = importers[-1] if importers else (file.path, 0)
        key = file, file.real, root, reach, origin
        if key not in self._memo.sources:
            source = RuleFile(file, self._scope.home, reach)
            source.required = not importers  # `@logo.png` may be no more than a mention.
            self._memo.sources[key] = source, self._claim(file, root, origin)
        source, claim = self._memo.sources[key]
        if claim and not self._scope.trust.is_trusted(claim):
            self.trust_items.add(claim)
            self._note(
                origin,
                claim.untrusted_message,
                line,
                state=None if importers else "skipped",
                claim=claim,
            )
            return None
        return source

    def _claim(
        self, file: WatchedFile[ParsedRuleFile], root: Path | None, origin: Path
    ) -> TrustItem | None:
        if (what := reason_to_require_trust(file.real, root, named=file.path)) is None:
            return None
        return TrustItem(
            display_path(origin, self._scope.home), sanitize_unicode(f"gives the model {what}")
        )

    def _parsed(self, file: WatchedFile[ParsedRuleFile]) -> ParsedRuleFile | None:
        try:
            parsed = file.read(self._scope.files)
        except UnavailableError:
            return None  # Its source says why.
        if self._explain and parsed.error:
            message = f"Bad frontmatter, so this applies to all files: {parsed.error}"
            self._note(file.path, message, parsed.error.line)
        if self._explain and (tokens := estimate_tokens(parsed.text)) > LARGE_TOKENS:
            message = f"Very large: about {tokens:,} tokens, sent whole with every request."
            self._note(file.path, message)
        return parsed

    def _note(self, path: Path, message: str, line: int = 0, **more: Any) -> None:
        if self._explain:
            self.findings.append(
                Finding(sanitize_unicode(str(path)), sanitize_unicode(message), line, **more)
            )


def _widened(reach: str | None, more: str | None) -> str | None:
    if reach is None or more is None:
        return None
    return " and ".join(dict.fromkeys([*reach.split(" and "), *more.split(" and ")]))
