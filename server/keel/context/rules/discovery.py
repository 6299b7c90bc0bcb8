"""Works out which instruction files apply, and which were skipped and why."""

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
from keel.context.trust_check import file_trust_item, reason_to_require_trust
from keel.context.watched_files import WatchedFile
from keel.conversation.text import estimate_tokens
from keel.permissions.paths import PathPolicy
from keel.workspace.folders import absolute_path, display_path, is_on_another_host

LARGE_TOKENS = 8000
MAX_IMPORT_DEPTH = 5


@dataclass
class DiscoveryCache:
    """State that is kept between passes, so that an unchanged file is not read again."""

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
    def __init__(self, scope: Scope, cache: DiscoveryCache, explain: bool) -> None:
        """Start one pass. Without `explain`, it does the least work and collects no `findings`."""
        self._scope, self._cache, self._explain = scope, cache, explain
        self._get_stamp = scope.files.stamps.get
        self.active: dict[Path, RuleFile] = {}
        """The files that apply, by real path, in the order in which the model is given them."""
        self.dormant: list[RuleFile] = []
        self.findings: list[Finding] = []
        self.trust_items: set[TrustItem] = set()
        """The items that the user must trust before the skipped files are used."""

    def first_existing(self, location: RuleLocation) -> WatchedFile[ParsedRuleFile] | None:
        include_claude = self._scope.settings.rules.claude
        chosen = None
        for file in location.candidates:
            if not self.exists(file):
                continue
            if not include_claude and is_claude_file(file.path):
                self.skip(file.path, "`rules.claude` is off")
            elif chosen:
                winner = display_path(chosen.path, self._scope.home)
                message = f"Shadowed by {winner}: only that is read."
                if file.real != chosen.real:
                    self._report(file.path, message, level="info", state="shadowed")
            elif self._explain:
                chosen = file
            else:
                return file
        return chosen

    def add_location(
        self, location: RuleLocation, first: WatchedFile[ParsedRuleFile] | None, reach: str | None
    ) -> None:
        if first:
            self.add(first, location.root, reach)
        scoped = [
            self._cache.file(path, parse_scoped) for path in location.rules.files(self._get_stamp)
        ]
        for file in filter(self.exists, [*scoped, location.local] if location.local else scoped):
            if self._scope.settings.rules.claude:
                self._add_scoped(file, location, reach)
            else:
                self.skip(file.path, "`rules.claude` is off")

    def exists(self, file: WatchedFile[ParsedRuleFile]) -> bool:
        exists = file.exists(self._get_stamp)
        if not exists and self._explain and file.path.is_symlink():
            self._report(file.path, "Not used: it is a link to nothing.", state="skipped")
        return exists

    def add(
        self,
        file: WatchedFile[ParsedRuleFile],
        root: Path | None,
        reach: str | None,
        importers: tuple[tuple[Path, int], ...] = (),
    ) -> None:
        if earlier := self.active.get(file.real):
            file, reach = earlier.file, _merge_reach(earlier.reach, reach)
            if reach == earlier.reach:
                return
        if not (source := self._source(file, root, reach, importers)):
            return
        self.active[file.real] = source
        if parsed := self._parse(file):
            for imported in parsed.imports:
                self._import(imported, file, root, reach, (*importers, (file.path, imported.line)))

    def skip(self, path: Path, reason: str) -> None:
        self._report(path, f"Not used: {reason}.", level="info", state="skipped")

    def _add_scoped(
        self, file: WatchedFile[ParsedRuleFile], location: RuleLocation, reach: str | None
    ) -> None:
        parsed = self._parse(file) if self._source(file, location.root, reach) else None
        if parsed and parsed.globs:
            folder = location.folder or self._scope.home
            reach = parsed.globs.describe(folder, self._scope.home)
            if not parsed.globs.match_any(self._scope.touched, folder):
                if self._explain and (source := self._source(file, location.root, reach)):
                    self.dormant.append(source)
                return
        self.add(file, location.root, reach)

    def _import(
        self,
        imported: Import,
        importer: WatchedFile[ParsedRuleFile],
        root: Path | None,
        reach: str | None,
        importers: tuple[tuple[Path, int], ...],
    ) -> None:
        key = importer.real, imported.target
        if key not in self._cache.targets:
            path = absolute_path(imported.target.replace("\0", ""), importer.real.parent)
            self._cache.targets[key] = Path(os.path.normpath(path))
        file = self._cache.file(self._cache.targets[key])
        if is_on_another_host(file.path, self._scope.folders):
            self._report(importer.path, "Not imported: it is on another host.", imported.line)
        elif not file.exists(self._get_stamp) or file.is_folder:
            if imported.looks_like_path and not file.is_folder:
                message = f"Broken import: there is no {file.path}."
                self._report(importer.path, message, imported.line)
        elif self._is_denied(file, root):
            self._report(importer.path, "Not imported: a rule denies reading it.", imported.line)
        elif len(importers) > MAX_IMPORT_DEPTH and file.real not in self.active:
            message = f"Not imported: imports go only {MAX_IMPORT_DEPTH} deep."
            self._report(importer.path, message, imported.line)
        else:
            self.add(file, root, reach, importers)

    def _is_denied(self, file: WatchedFile[ParsedRuleFile], root: Path | None) -> bool:
        scope, path = self._scope, file.path
        policies = [PathPolicy(scope.permissions, [scope.home, root or scope.home], (), list, path)]
        for folder in file.real.parents:
            if scope.home.is_relative_to(folder):
                break
            rules, errors = self._cache.folder_permissions.for_folder(folder)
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
        """Return the file's source, or None if the user has yet to trust it."""
        origin, line = importers[-1] if importers else (file.path, 0)
        key = file, file.real, root, reach, origin
        if key not in self._cache.sources:
            source = RuleFile(file, self._scope.home, reach)
            source.required = not importers  # `@logo.png` may be no more than a mention.
            reason = reason_to_require_trust(file.real, root, named=file.path)
            self._cache.sources[key] = source, file_trust_item(origin, reason, self._scope.home)
        source, claim = self._cache.sources[key]
        if claim and not self._scope.trust.is_trusted(claim):
            self.trust_items.add(claim)
            state = None if importers else "skipped"
            self._report(origin, claim.untrusted_message, line, state=state, claim=claim)
            return None
        return source

    def _parse(self, file: WatchedFile[ParsedRuleFile]) -> ParsedRuleFile | None:
        try:
            parsed = file.read(self._scope.files)
        except UnavailableError:
            return None  # The file's source reports the error.
        if self._explain and parsed.error:
            message = f"Bad frontmatter, so this applies to all files: {parsed.error}"
            self._report(file.path, message, parsed.error.line)
        if self._explain and (tokens := estimate_tokens(parsed.text)) > LARGE_TOKENS:
            message = f"Very large: about {tokens:,} tokens, sent whole with every request."
            self._report(file.path, message)
        return parsed

    def _report(self, path: Path, message: str, line: int = 0, **more: Any) -> None:
        if self._explain:
            self.findings.append(Finding(str(path), message, line, **more))


def _merge_reach(reach: str | None, more: str | None) -> str | None:
    if reach is None or more is None:
        return None
    return " and ".join(dict.fromkeys([*reach.split(" and "), *more.split(" and ")]))
