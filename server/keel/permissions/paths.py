"""What the rules and the defaults say of reading or changing a path."""

import os
import sys
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.concerns import Concern, rule_concern, unless_denied
from keel.permissions.rules import Rule, Rules, expanded, matches, strictest
from keel.permissions.secrets import holds_settings, is_secret
from keel.wording import Wording

_say = Wording("permissions")


@dataclass(frozen=True)
class PathPolicy:
    """Each judgement returns what to ask about, and raises `RefusedError` for a deny."""

    rules: Rules
    bases: Sequence[Path]
    """Where relative patterns start."""
    folders: Sequence[Path]
    """The workspace, symlinks resolved."""
    readable: Callable[[], Sequence[Path]]
    """Other folders that may be read, such as that of the managed outputs."""
    plan_file: Path
    read_only: bool = False
    neighbours: Callable[[Path], Sequence["PathPolicy"]] = lambda _: ()
    """Those of the other workspace folders that hold a path. Only their denies count."""
    plans: bool = False
    """Though it is read-only, it may write the plan file."""

    def read(self, path: Path) -> list[Concern]:
        real = _real(path)
        concerns = self._by_rule("read", path, real)
        concerns += self._guarded("read", path, real, is_secret, "may hold secrets")
        if not _is_within(real, [*self.folders, self.plan_file]) and not _is_within(
            real, self._readable
        ):
            concerns += self._outside("read", real)
        return concerns

    def edit(self, path: Path) -> list[Concern]:
        real = _real(path)
        if self.read_only and not (self.plans and real == self.plan_file):
            raise RefusedError(_say("read-only-edit"))
        concerns = self._by_rule("edit", path, real)
        if real == self.plan_file:
            return []
        concerns += self._guarded("edit", path, real, is_secret, "may hold secrets")
        concerns += self._guarded("edit", path, real, self._holds_settings, "holds settings")
        return (
            concerns if _is_within(real, self.folders) else concerns + self._outside("edit", real)
        )

    def hides(self, path: Path) -> bool:
        """Whether a search leaves out a file that it came upon in a real folder."""
        try:
            concerns = self._by_rule("read", path, path)
            if not _is_within(path, self.folders) and not _is_within(path, self._readable):
                self._outside("read", path)
        except RefusedError:
            return True
        return any(each.stands for each in concerns) or self._is_guarded("read", path, is_secret)

    def denies_by_name(self, path: Path) -> bool:
        """Whether reading it is denied, other than by a rule for all files."""
        rule = self._rule_for("read", path, _real(path))
        return bool(rule and rule.action == "deny" and not rule.is_catch_all)

    def withholds_some(self, folder: Path) -> bool:
        """Whether a rule may keep files in there from being read, other than the secret ones."""

        def singles_out(rule: Rule) -> bool:
            return rule.action != "allow" and not (rule.is_catch_all or _names(rule, is_secret))

        policies = (self, *self.neighbours(_real(folder)))
        return any(policy.rules.deciding("read", singles_out) for policy in policies)

    def protects_some(self, folder: Path) -> bool:
        """Whether a rule may keep files in there from being changed."""
        policies = (self, *self.neighbours(_real(folder)))
        return any(
            policy.rules.deciding("edit", lambda r: r.action != "allow" and not r.is_catch_all)
            for policy in policies
        )

    def _holds_settings(self, path: Path) -> bool:
        """A workspace may itself lie in such a folder, as Claude Code's worktrees do."""
        holding = [each for each in self.folders if path.is_relative_to(each)]
        inner = max(holding, key=lambda each: len(each.parts), default=None)
        return holds_settings(path.relative_to(inner.parent) if inner else path)

    @cached_property
    def _readable(self) -> Sequence[Path]:
        return self.readable()

    def _by_rule(self, permission: str, path: Path, real: Path) -> list[Concern]:
        for neighbour in self.neighbours(real):
            unless_denied(neighbour._rule_for(permission, path, real), path)
        rule = unless_denied(self._rule_for(permission, path, real), path)
        if rule is None or rule.action == "allow":
            return []
        folder = next((each for each in self.folders if real.is_relative_to(each)), None)
        pattern = _all_in(folder or _folder_of(real))
        concern = rule_concern(rule, permission, str(real), pattern)
        return [replace(concern, stands=not rule.is_catch_all)]

    def _rule_for(self, permission: str, path: Path, real: Path) -> Rule | None:
        rule = self.rules.deciding(permission, self._fits(real))
        if (named := _as_named(path)) == real:
            return rule
        other = self.rules.deciding(permission, self._fits(named))
        return rule if other is None or other.is_catch_all else strictest(rule, other)

    def _guarded(
        self, permission: str, path: Path, real: Path, is_kind: Callable[[Path], bool], what: str
    ) -> list[Concern]:
        if any(self._is_guarded(permission, each, is_kind) for each in {_as_named(path), real}):
            return [Concern(permission, str(real), f"{real} {what}", stands=True)]
        return []

    def _is_guarded(self, permission: str, path: Path, is_kind: Callable[[Path], bool]) -> bool:
        """Only a pattern that is itself of that kind, like `*.env`, lifts the question."""
        if not is_kind(path):
            return False
        fits = self._fits(path)
        rule = self.rules.deciding(permission, lambda rule: fits(rule) and _names(rule, is_kind))
        return rule is None or rule.action != "allow"

    def _outside(self, permission: str, real: Path) -> list[Concern]:
        folder = _folder_of(real)
        subjects = (real.as_posix(), f"{folder.as_posix()}/*")
        rule = self.rules.deciding(
            "external_directory", lambda rule: _covers(rule, expanded(rule.pattern), subjects)
        )
        if unless_denied(rule, real) and rule and rule.action == "allow":
            return []
        is_singled_out = rule is not None and not rule.is_catch_all
        pattern = None if is_singled_out else _all_in(folder)
        return [Concern(permission, str(real), f"{real} is outside the workspace", pattern, True)]

    def _fits(self, path: Path) -> Callable[[Rule], bool]:
        """A relative pattern is not held against the folders above the project."""
        whole, names = path.as_posix(), list[str]()

        def fits(rule: Rule) -> bool:
            if not names:  # Most often there is no rule to ask.
                bases = [base for base in self.bases if path.is_relative_to(base)]
                names.extend([path.relative_to(base).as_posix() for base in bases] or [whole])
            pattern = expanded(rule.pattern).removeprefix("./")
            subjects = [whole] if os.path.isabs(pattern) else names  # noqa: PTH117 - once per hit
            return _covers(rule, pattern, subjects)

        return fits


def _covers(rule: Rule, pattern: str, paths: Sequence[str]) -> bool:
    """Where disks take several spellings for one name, none of them gets past a deny or an ask."""
    if rule.action != "allow" and sys.platform in ("darwin", "win32"):
        pattern, *paths = (unicodedata.normalize("NFC", s).lower() for s in (pattern, *paths))
    return any(matches(pattern, path) for path in paths)


def _names(rule: Rule, is_kind: Callable[[Path], bool]) -> bool:
    return is_kind(Path(expanded(rule.pattern).removesuffix("/*").replace("*", "")))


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
