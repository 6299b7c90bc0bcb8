"""Matches a rule's pattern against a path."""

import posixpath
import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from os.path import realpath
from pathlib import PurePath

import bracex

from keel.permissions.rules import PermissionRule, compile_wildcards, expand_home

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_MAX_GLOBSTARS = 4


def path_matcher(path: PurePath, bases: Sequence[PurePath]) -> Callable[[PermissionRule], bool]:
    """Return a test of rules against `path`. A relative pattern starts at one of `bases`."""

    def relative_to(folders: Sequence[PurePath]) -> list[str]:
        return [path.relative_to(base).as_posix() for base in folders if path.is_relative_to(base)]

    absolute_names = [path.as_posix()]
    if re.fullmatch("[A-Za-z]:", path.drive):  # Claude Code writes C:\x as /c/x.
        absolute_names.append(f"/{path.drive[0].lower()}{absolute_names[0][2:]}")
    names: dict[PurePath | None, list[str]] = {}

    def fits(rule: PermissionRule) -> bool:
        if rule.action == "allow":
            pattern = expand_home(rule.pattern).removeprefix("./")
            return rule_matches_paths(rule, (pattern,), subjects(pattern, None))
        groups = _pattern_groups(rule, bases)
        return any(
            rule_matches_paths(rule, forms, subjects(forms[0], rule.base)) for forms in groups
        )

    def subjects(pattern: str, base: PurePath | None) -> list[str]:
        if _ABSOLUTE.match(pattern):
            return absolute_names
        if base not in names:
            names[base] = (relative_to(bases) or absolute_names) + relative_to(
                [base] if base else []
            )
        return names[base]

    return fits


def may_match_below(rule: PermissionRule, folder: PurePath, bases: Sequence[PurePath]) -> bool:
    """Return false only if this deny or ask rule can match no path in the folder."""
    starts = [base for base in (*bases, rule.base) if base]
    # A path on Windows has several spellings, and one outside the bases is matched as a whole.
    if folder.drive or not any(map(folder.is_relative_to, bases)):
        return True
    [inside] = _fold_case([f"{folder.as_posix().rstrip('/')}/"])
    for forms in _pattern_groups(rule, bases):
        for form in forms:
            fixed = re.split(r" ?\*|\?", form)[0]
            absolute_prefixes = [f"{start.as_posix().rstrip('/')}/{fixed}" for start in starts]
            prefixes = _fold_case([fixed] if _ABSOLUTE.match(form) else absolute_prefixes)
            if any(prefix.startswith(inside) or inside.startswith(prefix) for prefix in prefixes):
                return True
    return False


def literal_parts(rule: PermissionRule, bases: Sequence[PurePath]) -> set[str]:
    """Return texts, folded, of which every path that a deny or ask rule matches holds one."""
    forms = (form for group in _pattern_groups(rule, bases) for form in group)
    return {fold(max(re.split(r" ?\*|[?\0]", form), key=len)) for form in forms}


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _pattern_groups(rule: PermissionRule, bases: Sequence[PurePath]) -> list[tuple[str, ...]]:
    written = [expand_home(rule.pattern.strip().replace("\\", "/"))]
    if written[0].startswith("../"):
        written = [f"{base.as_posix()}/{written[0]}" for base in (*bases, rule.base) if base]
    return [forms for glob in written for forms in _expand_restriction(glob)]


def rule_matches_paths(
    rule: PermissionRule, patterns: tuple[str, ...], paths: Sequence[str]
) -> bool:
    """True if a pattern matches. On macOS and Windows, a deny or ask rule ignores case."""
    if rule.action != "allow" and sys.platform in ("darwin", "win32"):
        patterns, paths = _fold_case(patterns), _fold_case(paths)
    return any(map(compile_wildcards(patterns).fullmatch, paths))


def _fold_case(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(fold, texts))


@cache
def _expand_restriction(written: str) -> list[tuple[str, ...]]:
    """Return the wildcard patterns that a deny or ask rule stands for, absolute ones apart.

    People write these as globs: `**/` may be no folder at all, a folder's name stands for what is
    in it, and `{a,b}` and `[ab]` are choices. Where in doubt, more is matched and never less.
    """
    try:
        choices = bracex.expand(written)
    except (bracex.ExpansionLimitException, RecursionError):
        choices = [re.sub(r"\{.*\}", "*", written)]
    globs = [written, *choices, *(re.sub(r"\[[^\]]+\]", "?", choice) for choice in choices)]
    forms = []
    for glob in dict.fromkeys(globs):
        glob = posixpath.normpath(glob).removesuffix("/**") or "/*"
        for spelling in ("*",) if glob == "." else (glob, _with_links_resolved(glob)):
            first, *rest = spelling.split("**/", _MAX_GLOBSTARS)
            for gaps in product(("", "*/"), repeat=len(rest)):
                form = first + "".join(gap + piece for gap, piece in zip(gaps, rest, strict=True))
                form = re.sub(r"\*\*+/?", "*", form)
                forms += [form, f"{form}/*"]
    absolute = tuple(dict.fromkeys(filter(_ABSOLUTE.match, forms)))
    relative = tuple(form for form in dict.fromkeys(forms) if form not in absolute)
    return [group for group in (absolute, relative) if group]


def _with_links_resolved(glob: str) -> str:
    """Resolve the links in a glob's fixed prefix, since paths are matched with theirs resolved."""
    fixed = re.match(r"/[^*?\0]*(?=/|\Z)", glob)
    if not fixed or sys.platform == "win32":
        return glob
    try:
        return realpath(fixed[0]) + glob[fixed.end() :]
    except UnicodeError:  # In this locale, no file has that name.
        return glob
