"""Applies the rules and the defaults to reading or changing a path."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from keel.conversation.errors import RefusedError
from keel.permissions.approval_reasons import (
    ApprovalReason,
    approval_reason_for_rule,
    raise_if_denied,
)
from keel.permissions.path_patterns import (
    fold,
    literal_parts,
    may_match_below,
    path_matcher,
    rule_matches_paths,
)
from keel.permissions.rules import PermissionRule, PermissionRules, expand_home, strictest_rule
from keel.permissions.sensitive_files import (
    is_protected_config,
    is_secret_file,
    keel_data_paths,
    runs_at_login,
)
from keel.prompt_files import PromptFile

_prompt = PromptFile("permissions")

_PathTest = Callable[[Path], bool]
_APPLICATION_FOLDERS = ("Library", "AppData")
ANY_FILE = "\x01"
"""No rule names this file, so it stands for whatever a folder holds or will hold."""


class Restriction(NamedTuple):
    """A rule that denies an action on a path, or asks first."""

    is_deny: bool
    pattern: str

    @property
    def is_catch_all(self) -> bool:
        return not self.pattern.strip("*")


@dataclass(frozen=True)
class PathPolicy:
    """Each check returns the reasons to ask the user, and raises `RefusedError` for a deny."""

    rules: PermissionRules
    bases: Sequence[Path]
    """The folders that relative patterns start from."""
    folders: Sequence[Path]
    """The workspace folders, with symlinks resolved."""
    readable: Callable[[], Sequence[Path]]
    """Other folders that may be read, such as that of the managed outputs."""
    plan_file: Path
    read_only: bool = False
    nested_policies: Callable[[Path], Sequence["PathPolicy"]] = lambda _: ()
    """The policies of the subfolders and other workspace folders that hold a folder.

    They can only restrict. Raises `RefusedError` if their rules cannot be read.
    """
    can_write_plan: bool = False
    """True if the agent may write the plan file even though it is read-only."""
    keel_data: Sequence[Path] = field(default_factory=keel_data_paths)
    """Where Keel keeps its own data, with symlinks resolved."""
    named_protected_paths: Callable[[], Sequence[Path]] = lambda: ()
    """Paths that are run outside the sandbox: git's hook folder, and the scripts of MCP servers."""
    scratch: Path | None = None
    """The sandbox's private /tmp, which the file tools use as freely as commands do."""
    _restriction_cache: dict[tuple[str, Path], bool] = field(
        default_factory=dict, init=False, compare=False
    )

    def check_read(self, path: Path) -> list[ApprovalReason]:
        real = _real(path)
        reasons = self._check_rules("read", path, real)
        reasons += self._check_sensitive("read", path, real, is_secret_file, "may hold secrets")
        if self._is_readable_by_default(real):
            return reasons
        return reasons + self._check_outside_workspace("read", real)

    def check_edit(self, path: Path) -> list[ApprovalReason]:
        real = _real(path)
        if self.read_only and not (self.can_write_plan and real == self.plan_file):
            raise RefusedError(_prompt("read-only-edit"))
        reasons = self._check_rules("edit", path, real)
        if real == self.plan_file:
            return []
        reasons += self._check_sensitive("edit", path, real, is_secret_file, "may hold secrets")
        reasons += self._check_sensitive("edit", path, real, self._holds_settings, "holds settings")
        reasons += self._check_sensitive("edit", path, real, runs_at_login, "is run at login")
        return reasons + self._check_outside_workspace("edit", real)

    def is_hidden(self, path: Path) -> bool:
        """True if a search must leave out this file. The path's folder must be resolved already."""
        try:
            reasons = self._check_rules("read", path, path)
            if not self._is_readable_by_default(path):
                outside = self._check_outside_workspace("read", path)
                # The user was asked about the folder, which may hold more than they had in mind.
                if self._is_keel_data(path) or _is_within(path, self.folders):
                    reasons += outside
        except RefusedError:
            return True
        always_asks = any(reason.always_ask for reason in reasons)
        return always_asks or self._is_sensitive("read", path, is_secret_file)

    def check_indirect_read(self, path: Path) -> list[ApprovalReason]:
        """Check one of the many files that a command reads by naming a folder above it."""
        needs_check = self._has_restrictions("read", path.parent) or is_secret_file(path)
        return self.check_read(path) if needs_check else []

    def check_indirect_edit(self, path: Path, is_deleted: bool) -> list[ApprovalReason]:
        """Check one of the many files that a command changes by naming a folder above it.

        A file that may not be read may not be moved or replaced, and deleting it always asks.
        """
        reasons = []
        if self._has_restrictions("edit", path.parent):
            reasons += self._check_rules("edit", path, path)
        if self._has_restrictions("read", path.parent) and os.path.lexists(path):
            try:
                reasons += self._check_rules("read", path, path)
            except RefusedError:
                if not is_deleted:
                    raise
                reasons.append(_deletes_unreadable(path))
        return [reason for reason in reasons if reason.always_ask]

    def check_delete(self, path: Path) -> list[ApprovalReason]:
        """Check the read rules for a path that is only deleted. A deny becomes a question."""
        try:
            return self.check_read(path)
        except RefusedError:
            return [_deletes_unreadable(path)]

    def check_private_descendants(self, folder: Path) -> list[ApprovalReason]:
        """Ask before a command changes a whole folder that holds Keel's data or the user's."""
        real = _real(folder)
        if self._contains_private_data(real):
            return [_always_ask("edit", real, "holds Keel's own data")]
        return []

    def is_explicitly_denied(self, path: Path) -> bool:
        """True if reading the path is denied by a rule that is not a catch-all."""
        rule = self._rule_for("read", path, _real(path))
        return bool(rule and rule.action == "deny" and not rule.is_catch_all)

    def restricts_read(self, path: Path) -> bool:
        """True if a rule denies reading this file, or always asks first."""
        try:
            return any(reason.always_ask for reason in self._check_rules("read", path, _real(path)))
        except RefusedError:
            return True

    def may_restrict_reads_in(self, folder: Path, count_secrets: bool) -> bool:
        """True if a rule may restrict reading some file in the folder."""

        def singles_out(rule: PermissionRule) -> bool:
            counts = count_secrets or not _pattern_names_kind(rule, is_secret_file)
            return counts and rule.action != "allow" and not rule.is_catch_all

        return self._has_rule_below("read", folder, singles_out)

    def may_restrict_edits_in(self, folder: Path) -> bool:
        """True if a rule may restrict changing some file in the folder."""
        return self._has_rule_below("edit", folder, _restricts)

    def may_deny_in(self, permission: str, folder: Path) -> bool:
        """True if a rule may deny reading, or changing, some file in the folder."""
        return self._has_rule_below(permission, folder, lambda rule: rule.action == "deny")

    def restriction(self, permission: str, real: Path) -> Restriction | None:
        """Return the rule that denies or asks about reading or editing a path, if one does."""
        try:
            policies = self._with_nested_policies(real.parent)
        except RefusedError:  # The folder's rules cannot be read, so nothing in it is allowed.
            return Restriction(True, "*")
        rules = [policy._rule_for(permission, real, real) for policy in policies]
        if not _is_within(real, self.folders):
            rule = self._external_directory_rule(real)
            rules.append(None if rule and rule.is_catch_all else rule)
        rule = strictest_rule(*rules)
        if rule is None or rule.action == "allow":
            return None
        return Restriction(rule.action == "deny", rule.pattern)

    def has_path_rules(self, permission: str | None = None, folder: Path | None = None) -> bool:
        """Return False if `restriction` finds nothing, in this folder or by the project's rules."""
        try:
            policies = self._with_nested_policies(folder) if folder else (self,)
        except RefusedError:
            return True
        permissions = {permission} if permission else {"read", "edit"}
        return any(not permissions.isdisjoint(policy._restricted) for policy in policies)

    def may_single_out_in(self, folder: Path) -> bool:
        """True if a rule may treat some path in the folder differently from the folder."""
        for permission in ("read", "edit"):
            if not self.has_path_rules(permission, folder):
                continue
            whole = self.restriction(permission, folder / ANY_FILE)
            action = "allow" if whole is None else "deny" if whole.is_deny else "ask"

            def differs(rule: PermissionRule, action: str = action) -> bool:
                return rule.action != action and not rule.is_catch_all

            with suppress(RefusedError):  # Unreadable rules deny the whole folder.
                if self._has_rule_below(permission, folder, differs):
                    return True
        is_outside = not _is_within(folder, self.folders)
        return is_outside and self._has_rule_below("external_directory", folder, _singles_out)

    def rule_filter(self, folder: Path) -> Callable[[str], bool]:
        """Return a quick test that most paths in the folder fail if they have no `restriction`."""
        try:
            policies = self._with_nested_policies(folder)
        except RefusedError:
            return lambda _: True
        parts = {part for policy in policies if policy._restricted for part in policy._literals}
        return lambda path: bool(parts) and any(map(fold(path).__contains__, parts))

    def has_rule_through(self, link: str) -> bool:
        """True if a restricting rule spells out a link's name as one of a path's folders."""
        name = f"/{fold(link.rpartition(os.sep)[2])}/"
        return any(name in f"/{fold(rule.pattern)}" for rule in self._restricting_rules)

    def is_withheld_secret(self, path: Path) -> bool:
        return self._is_sensitive("read", path, is_secret_file)

    def is_protected(self, path: Path) -> bool:
        """True if changing the path would change Keel's rules, or make something run later."""
        kinds = self._holds_settings, runs_at_login
        return any(self._is_sensitive("edit", path, is_kind) for is_kind in kinds)

    def readable_folders(self) -> Sequence[Path]:
        return self._readable

    def allowed_outside(self) -> list[Path]:
        """Return the folders outside the workspace that `external_directory` rules allow whole."""
        return [
            path
            for path in self._fixed_prefixes("external_directory", allowed=True)
            if not self._home.is_relative_to(path)
            and (rule := self._external_directory_rule(path / "any" / "file"))
            and rule.action == "allow"
        ]

    def denied_places(self) -> list[Path]:
        """Return the paths at or below which rules with a whole path restrict something."""
        permissions = "read", "edit", "external_directory"
        return sorted({path for name in permissions for path in self._fixed_prefixes(name, False)})

    def _fixed_prefixes(self, permission: str, allowed: bool) -> Iterator[Path]:
        for rule in self.rules.every_rule():
            if rule.applies_to(permission) and (rule.action == "allow") == allowed:
                pattern = expand_home(rule.pattern.strip())
                if pattern.startswith("../"):
                    pattern = f"{rule.base or self.bases[0]}/{pattern}"
                fixed = re.match(r"/[^*?[{\0]*(?=/|\Z)|/", pattern)
                if fixed and os.path.exists(fixed[0]):  # noqa: PTH110 - never raises
                    yield _real(Path(fixed[0]))

    @cached_property
    def _restricted(self) -> set[str]:
        """The permissions, out of `read` and `edit`, that some rule restricts."""
        rules = [rule for rule in self.rules.every_rule() if rule.action != "allow"]
        if any(rule.applies_to("external_directory") and not rule.is_catch_all for rule in rules):
            return {"read", "edit"}
        return {name for name in ("read", "edit") for rule in rules if rule.applies_to(name)}

    @cached_property
    def _restricting_rules(self) -> list[PermissionRule]:
        return [
            rule
            for rule in self.rules.every_rule()
            if rule.action != "allow"
            if any(map(rule.applies_to, ("read", "edit")))
            or (rule.applies_to("external_directory") and not rule.is_catch_all)
        ]

    @cached_property
    def _literals(self) -> set[str]:
        return {p for rule in self._restricting_rules for p in literal_parts(rule, self.bases)}

    def _has_rule_below(
        self, permission: str, folder: Path, counts: Callable[[PermissionRule], bool]
    ) -> bool:
        names = {_real(folder), _normalized(folder)}

        for policy in self._with_nested_policies(_real(folder)):

            def fits(rule: PermissionRule, bases: Sequence[Path] = policy.bases) -> bool:
                return counts(rule) and any(may_match_below(rule, name, bases) for name in names)

            if policy.rules.deciding_rule(permission, fits):
                return True
        return False

    def _has_restrictions(self, permission: str, folder: Path) -> bool:
        """Return false if every file in this folder is ordinary and no rule can concern it."""
        if (permission, folder) not in self._restriction_cache:
            policies = self._with_nested_policies(folder)
            self._restriction_cache[permission, folder] = (
                not self._is_workspace_path(folder)
                or self._contains_private_data(folder)
                or any(policy.rules.deciding_rule(permission, _restricts) for policy in policies)
            )
        return self._restriction_cache[permission, folder]

    def _with_nested_policies(self, folder: Path) -> Sequence["PathPolicy"]:
        return (self, *self.nested_policies(folder))

    def _is_readable_by_default(self, real: Path) -> bool:
        is_plan = real == self.plan_file
        return self._is_workspace_path(real) or is_plan or _is_within(real, self._readable)

    def _is_workspace_path(self, real: Path) -> bool:
        """True if a path is in the workspace, and is there as part of the user's work."""
        if self.scratch and real.is_relative_to(self.scratch):
            return True
        return not self._is_keel_data(real) and any(
            real.is_relative_to(folder) and not self._is_hidden_in_home(real, folder)
            for folder in self.folders
        )

    def _is_hidden_in_home(self, real: Path, folder: Path) -> bool:
        """True for a hidden or application folder of the home folder, when that is open."""
        if not (self._home.is_relative_to(folder) and real.is_relative_to(self._home)):
            return False
        first = next(iter(real.relative_to(self._home).parts), "")
        return first.startswith(".") or first in _APPLICATION_FOLDERS

    def _is_keel_data(self, real: Path) -> bool:
        return f"{real}{os.sep}".casefold().startswith(self._keel_data_prefixes)

    def _contains_private_data(self, folder: Path) -> bool:
        prefix = f"{folder}{os.sep}".casefold()
        holds_keel_data = any(path.startswith(prefix) for path in self._keel_data_prefixes)
        return folder == self._home or holds_keel_data

    def _check_outside_workspace(self, permission: str, real: Path) -> list[ApprovalReason]:
        if self._is_workspace_path(real):
            return []
        reasons = self._check_external_directory(permission, real)
        if self._is_keel_data(real):  # No rule or stored approval lifts this question.
            return [_always_ask(permission, real, "is Keel's own data")]
        return reasons

    @cached_property
    def _home(self) -> Path:
        return _real(Path.home())

    @cached_property
    def _keel_data_prefixes(self) -> tuple[str, ...]:
        return tuple(f"{path}{os.sep}".casefold() for path in self.keel_data)

    def _holds_settings(self, path: Path) -> bool:
        """True for protected config. Folders above the workspace, such as .claude, are ignored."""
        holding = [root for root in self.folders if path.is_relative_to(root)]
        inner = max(holding, key=lambda root: len(root.parts), default=None)
        if is_protected_config(path.relative_to(inner.parent) if inner else path):
            return True
        return _is_within(path, self._named_protected)

    @cached_property
    def _named_protected(self) -> Sequence[Path]:
        return self.named_protected_paths()

    @cached_property
    def _readable(self) -> Sequence[Path]:
        return self.readable()

    def _check_rules(self, permission: str, path: Path, real: Path) -> list[ApprovalReason]:
        folders = dict.fromkeys([real.parent, _normalized(path).parent])
        nested = (policy for folder in folders for policy in self.nested_policies(folder))
        nested_rules = (policy._rule_for(permission, path, real) for policy in nested)
        stricter = [rule for rule in nested_rules if rule and rule.action != "allow"]
        rule = strictest_rule(self._rule_for(permission, path, real), *stricter)
        raise_if_denied(rule, path)
        if rule is None or rule.action == "allow":
            return []
        folder = next((root for root in self.folders if real.is_relative_to(root)), None)
        pattern = _pattern_for_folder(folder or _folder_of(real))
        reason = approval_reason_for_rule(rule, permission, str(real), pattern)
        return [replace(reason, always_ask=not rule.is_catch_all)]

    def _rule_for(self, permission: str, path: Path, real: Path) -> PermissionRule | None:
        rule = self.rules.deciding_rule(permission, path_matcher(real, self.bases))
        if (named := _normalized(path)) == real:
            return rule
        other = self.rules.deciding_rule(permission, path_matcher(named, self.bases))
        return rule if other is None or other.is_catch_all else strictest_rule(rule, other)

    def _check_sensitive(
        self, permission: str, path: Path, real: Path, is_kind: _PathTest, description: str
    ) -> list[ApprovalReason]:
        for name in (_normalized(path), real):
            if self._is_sensitive(permission, name, is_kind):
                return [_always_ask(permission, real, description)]
        return []

    def _is_sensitive(self, permission: str, path: Path, is_kind: _PathTest) -> bool:
        """True for a sensitive file, unless an allow rule names its kind, as `*.env` does."""
        if not is_kind(path):
            return False
        fits = path_matcher(path, self.bases)
        rule = self.rules.deciding_rule(
            permission, lambda rule: fits(rule) and _pattern_names_kind(rule, is_kind)
        )
        return rule is None or rule.action != "allow"

    def _external_directory_rule(self, real: Path) -> PermissionRule | None:
        subjects = (real.as_posix(), f"{_folder_of(real).as_posix()}/*")
        fits = path_matcher(real, ())
        return self.rules.deciding_rule(
            "external_directory",
            lambda rule: (
                rule_matches_paths(rule, (expand_home(rule.pattern),), subjects) or fits(rule)
            ),
        )

    def _check_external_directory(self, permission: str, real: Path) -> list[ApprovalReason]:
        folder, rule = _folder_of(real), self._external_directory_rule(real)
        if raise_if_denied(rule, real) and rule and rule.action == "allow":
            return []
        is_specific = rule is not None and not rule.is_catch_all
        pattern = None if is_specific else _pattern_for_folder(folder)
        is_hidden = _is_within(real, self.folders)
        place = "among your home folder's hidden files" if is_hidden else "outside the workspace"
        return [_always_ask(permission, real, f"is {place}", pattern)]


def _always_ask(
    permission: str, real: Path, description: str, pattern: str | None = None
) -> ApprovalReason:
    return ApprovalReason(permission, str(real), f"{real} {description}", pattern, always_ask=True)


def _deletes_unreadable(path: Path) -> ApprovalReason:
    reason = "it deletes files that a rule denies reading"
    return ApprovalReason("edit", str(path), reason, always_ask=True, may_break_deny=True)


def _restricts(rule: PermissionRule) -> bool:
    """True if a rule can stop an action on a file, other than by asking about all files."""
    return rule.action == "deny" or (rule.action == "ask" and not rule.is_catch_all)


def _singles_out(rule: PermissionRule) -> bool:
    return rule.action != "allow" and not rule.is_catch_all


def _pattern_names_kind(rule: PermissionRule, is_kind: _PathTest) -> bool:
    return is_kind(Path(expand_home(rule.pattern).removesuffix("/*").replace("*", "")))


def _normalized(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _folder_of(path: Path) -> Path:
    return path if os.path.isdir(path) else path.parent  # noqa: PTH112 - never raises


def _pattern_for_folder(folder: Path) -> str | None:
    """Return a pattern for the folder's files, or None if it is too broad or cannot be written."""
    name = str(folder)
    is_plain = name.isprintable() and not {"*", "?"} & set(name)
    return f"{name}/*" if is_plain and not Path.home().resolve().is_relative_to(folder) else None


def _is_within(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _real(path: Path) -> Path:
    """Resolve links. Unlike `Path.resolve`, this does not raise on a symlink loop."""
    return Path(os.path.realpath(path))
