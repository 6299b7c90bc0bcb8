"""What the rules and the defaults say of reading or changing a path."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.approval_reasons import (
    ApprovalReason,
    approval_reason_for_rule,
    raise_if_denied,
)
from keel.permissions.path_patterns import may_match_below, path_matcher, rule_matches_paths
from keel.permissions.rules import PermissionRule, PermissionRules, expand_home, strictest_rule
from keel.permissions.sensitive_files import (
    is_protected_config,
    is_secret_file,
    keel_data_paths,
    runs_at_login,
)
from keel.prompt_files import PromptFile

_prompt = PromptFile("permissions")

_APPLICATION_FOLDERS = ("Library", "AppData")


@dataclass(frozen=True)
class PathPolicy:
    """Each judgement returns what to ask about, and raises `RefusedError` for a deny."""

    rules: PermissionRules
    bases: Sequence[Path]
    """Where relative patterns start."""
    folders: Sequence[Path]
    """The workspace, symlinks resolved."""
    readable: Callable[[], Sequence[Path]]
    """Other folders that may be read, such as that of the managed outputs."""
    plan_file: Path
    read_only: bool = False
    nested_policies: Callable[[Path], Sequence["PathPolicy"]] = lambda _: ()
    """The policies of the subfolders and other workspace folders that hold a folder.

    They can only restrict. Raises `RefusedError` if their rules cannot be read.
    """
    can_write_plan: bool = False
    """Though it is read-only, it may write the plan file."""
    _restricted: dict[tuple[str, Path], bool] = field(
        default_factory=dict, init=False, compare=False
    )

    def check_read(self, path: Path) -> list[ApprovalReason]:
        real = _real(path)
        concerns = self._by_rule("read", path, real)
        concerns += self._guarded("read", path, real, is_secret_file, "may hold secrets")
        if self._is_open_to_read(real):
            return concerns
        return concerns + self._beyond_workspace("read", real)

    def check_edit(self, path: Path) -> list[ApprovalReason]:
        real = _real(path)
        if self.read_only and not (self.can_write_plan and real == self.plan_file):
            raise RefusedError(_prompt("read-only-edit"))
        concerns = self._by_rule("edit", path, real)
        if real == self.plan_file:
            return []
        concerns += self._guarded("edit", path, real, is_secret_file, "may hold secrets")
        concerns += self._guarded("edit", path, real, self._holds_settings, "holds settings")
        concerns += self._guarded("edit", path, real, runs_at_login, "is run at login")
        return concerns + self._beyond_workspace("edit", real)

    def is_hidden(self, path: Path) -> bool:
        """Whether a search leaves out a file that it came upon in a real folder."""
        try:
            concerns = self._by_rule("read", path, path)
            if not self._is_open_to_read(path):
                beyond = self._beyond_workspace("read", path)
                # The user was asked about the folder, which may hold more than they had in mind.
                if self._is_keels_own(path) or _is_within(path, self.folders):
                    concerns += beyond
        except RefusedError:
            return True
        return any(each.always_ask for each in concerns) or self._is_guarded(
            "read", path, is_secret_file
        )

    def check_indirect_read(self, path: Path) -> list[ApprovalReason]:
        """Judge one of the many files that a command reads by naming a folder above it."""
        is_judged = self._has_restrictions("read", path.parent) or is_secret_file(path)
        return self.check_read(path) if is_judged else []

    def check_indirect_edit(self, path: Path) -> list[ApprovalReason]:
        """Judge one of the many files that a command changes by naming a folder above it.

        As with the file tools, a file that may not be read may not be replaced or deleted.
        """
        return [
            concern
            for permission in ("edit", "read")
            if self._has_restrictions(permission, path.parent)
            and (permission == "edit" or os.path.lexists(path))
            for concern in self._by_rule(permission, path, path)
            if concern.always_ask
        ]

    def check_private_descendants(self, folder: Path) -> list[ApprovalReason]:
        """Ask before a command changes a whole folder that holds Keel's data or the user's."""
        real = _real(folder)
        if self._leads_to_private(real):
            return [
                ApprovalReason("edit", str(real), f"{real} holds Keel's own data", always_ask=True)
            ]
        return []

    def is_explicitly_denied(self, path: Path) -> bool:
        """Whether reading it is denied, other than by a rule for all files."""
        rule = self._rule_for("read", path, _real(path))
        return bool(rule and rule.action == "deny" and not rule.is_catch_all)

    def restricts_read(self, path: Path) -> bool:
        """Whether a rule keeps this file from being read unasked."""
        try:
            return any(concern.always_ask for concern in self._by_rule("read", path, _real(path)))
        except RefusedError:
            return True

    def may_restrict_reads_in(self, folder: Path, count_secrets: bool) -> bool:
        """Whether a rule may keep files in there from being read."""

        def singles_out(rule: PermissionRule) -> bool:
            counts = count_secrets or not _names(rule, is_secret_file)
            return counts and rule.action != "allow" and not rule.is_catch_all

        return self._has_rule_below("read", folder, singles_out)

    def may_restrict_edits_in(self, folder: Path) -> bool:
        """Whether a rule may keep files in there from being changed."""
        return self._has_rule_below("edit", folder, _restricts)

    def _has_rule_below(
        self, permission: str, folder: Path, counts: Callable[[PermissionRule], bool]
    ) -> bool:
        names = {_real(folder), _as_named(folder)}

        def has_one(policy: PathPolicy) -> bool:
            def fits(rule: PermissionRule) -> bool:
                return counts(rule) and any(may_match_below(rule, it, policy.bases) for it in names)

            return policy.rules.deciding_rule(permission, fits) is not None

        return any(map(has_one, self._with_neighbours(_real(folder))))

    def _has_restrictions(self, permission: str, folder: Path) -> bool:
        """Return false if every file in this folder is ordinary and no rule can concern it."""
        if (permission, folder) not in self._restricted:
            policies = self._with_neighbours(folder)
            self._restricted[permission, folder] = (
                not self._is_ordinary(folder)
                or self._leads_to_private(folder)
                or any(policy.rules.deciding_rule(permission, _restricts) for policy in policies)
            )
        return self._restricted[permission, folder]

    def _with_neighbours(self, folder: Path) -> Sequence["PathPolicy"]:
        return (self, *self.nested_policies(folder))

    def _is_open_to_read(self, real: Path) -> bool:
        return self._is_ordinary(real) or real == self.plan_file or _is_within(real, self._readable)

    def _is_ordinary(self, real: Path) -> bool:
        """Return whether a path is in the workspace, and is there as part of the user's work."""
        return not self._is_keels_own(real) and any(
            real.is_relative_to(folder) and not self._is_hidden_in_home(real, folder)
            for folder in self.folders
        )

    def _is_hidden_in_home(self, real: Path, folder: Path) -> bool:
        """Opening the home folder does not open up what programs keep in it."""
        if not (self._home.is_relative_to(folder) and real.is_relative_to(self._home)):
            return False
        first = next(iter(real.relative_to(self._home).parts), "")
        return first.startswith(".") or first in _APPLICATION_FOLDERS

    def _is_keels_own(self, real: Path) -> bool:
        return f"{real}{os.sep}".casefold().startswith(self._own_prefixes)

    def _leads_to_private(self, folder: Path) -> bool:
        prefix = f"{folder}{os.sep}".casefold()
        return folder == self._home or any(own.startswith(prefix) for own in self._own_prefixes)

    def _beyond_workspace(self, permission: str, real: Path) -> list[ApprovalReason]:
        if self._is_ordinary(real):
            return []
        concerns = self._outside(permission, real)
        if self._is_keels_own(real):  # No rule or stored approval lifts this question.
            return [
                ApprovalReason(permission, str(real), f"{real} is Keel's own data", always_ask=True)
            ]
        return concerns

    @cached_property
    def _home(self) -> Path:
        return _real(Path.home())

    @cached_property
    def _own_prefixes(self) -> tuple[str, ...]:
        return tuple(f"{path}{os.sep}".casefold() for path in keel_data_paths())

    def _holds_settings(self, path: Path) -> bool:
        """A workspace may itself lie in such a folder, as Claude Code's worktrees do."""
        holding = [each for each in self.folders if path.is_relative_to(each)]
        inner = max(holding, key=lambda each: len(each.parts), default=None)
        return is_protected_config(path.relative_to(inner.parent) if inner else path)

    @cached_property
    def _readable(self) -> Sequence[Path]:
        return self.readable()

    def _by_rule(self, permission: str, path: Path, real: Path) -> list[ApprovalReason]:
        folders = dict.fromkeys([real.parent, _as_named(path).parent])
        neighbours = (policy for folder in folders for policy in self.nested_policies(folder))
        theirs = (policy._rule_for(permission, path, real) for policy in neighbours)
        stricter = [rule for rule in theirs if rule and rule.action != "allow"]
        rule = raise_if_denied(
            strictest_rule(self._rule_for(permission, path, real), *stricter), path
        )
        if rule is None or rule.action == "allow":
            return []
        folder = next((each for each in self.folders if real.is_relative_to(each)), None)
        pattern = _all_in(folder or _folder_of(real))
        concern = approval_reason_for_rule(rule, permission, str(real), pattern)
        return [replace(concern, always_ask=not rule.is_catch_all)]

    def _rule_for(self, permission: str, path: Path, real: Path) -> PermissionRule | None:
        rule = self.rules.deciding_rule(permission, path_matcher(real, self.bases))
        if (named := _as_named(path)) == real:
            return rule
        other = self.rules.deciding_rule(permission, path_matcher(named, self.bases))
        return rule if other is None or other.is_catch_all else strictest_rule(rule, other)

    def _guarded(
        self, permission: str, path: Path, real: Path, is_kind: Callable[[Path], bool], what: str
    ) -> list[ApprovalReason]:
        if any(self._is_guarded(permission, each, is_kind) for each in {_as_named(path), real}):
            return [ApprovalReason(permission, str(real), f"{real} {what}", always_ask=True)]
        return []

    def _is_guarded(self, permission: str, path: Path, is_kind: Callable[[Path], bool]) -> bool:
        """Only a pattern that is itself of that kind, like `*.env`, lifts the question."""
        if not is_kind(path):
            return False
        fits = path_matcher(path, self.bases)
        rule = self.rules.deciding_rule(
            permission, lambda rule: fits(rule) and _names(rule, is_kind)
        )
        return rule is None or rule.action != "allow"

    def _outside(self, permission: str, real: Path) -> list[ApprovalReason]:
        folder = _folder_of(real)
        subjects = (real.as_posix(), f"{folder.as_posix()}/*")
        fits = path_matcher(real, ())
        rule = self.rules.deciding_rule(
            "external_directory",
            lambda rule: (
                rule_matches_paths(rule, (expand_home(rule.pattern),), subjects) or fits(rule)
            ),
        )
        if raise_if_denied(rule, real) and rule and rule.action == "allow":
            return []
        is_singled_out = rule is not None and not rule.is_catch_all
        pattern = None if is_singled_out else _all_in(folder)
        is_hidden = _is_within(real, self.folders)
        place = "among your home folder's hidden files" if is_hidden else "outside the workspace"
        return [ApprovalReason(permission, str(real), f"{real} is {place}", pattern, True)]


def _restricts(rule: PermissionRule) -> bool:
    """Return whether a rule can stop an action on a file, other than by asking about all files."""
    return rule.action == "deny" or (rule.action == "ask" and not rule.is_catch_all)


def _names(rule: PermissionRule, is_kind: Callable[[Path], bool]) -> bool:
    return is_kind(Path(expand_home(rule.pattern).removesuffix("/*").replace("*", "")))


def _as_named(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _folder_of(path: Path) -> Path:
    return path if os.path.isdir(path) else path.parent  # noqa: PTH112 - never raises


def _all_in(folder: Path) -> str | None:
    """None where that would be far more than was asked for, or cannot be written as a pattern."""
    name = str(folder)
    is_plain = name.isprintable() and not {"*", "?"} & set(name)
    return f"{name}/*" if is_plain and not Path.home().resolve().is_relative_to(folder) else None


def _is_within(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _real(path: Path) -> Path:
    """A command may name a symlink loop, on which `Path.resolve` raises."""
    return Path(os.path.realpath(path))
