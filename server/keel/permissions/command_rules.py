"""Deny and ask rules that are written in the shell's syntax: with pipes, redirects or quotes.

The words of one simple command never match these, so they are held against the whole command.
"""

import re
from collections.abc import Sequence
from functools import cache

from keel.permissions.rules import PermissionRule, PermissionRules, matches_wildcard
from keel.permissions.shell.analysis import CommandPart

_SHELL_SYNTAX = re.compile(r"""[|&;<>()`'"\\]""")
_SEPARATOR = re.compile(r"\s*(\|\||&&|\|&?|;|(?<![<>])&(?!>))\s*")
_REDIRECT = re.compile(r"\s*(?:&|(?<!\S)\d)?(?:>>|>\||([<>]))\s*")


def match_shell_syntax_rule(
    rules: PermissionRules, command: str, parts: Sequence[CommandPart]
) -> PermissionRule | None:
    """Return the strictest such rule that the command matches, unless that allows it."""
    whole = " ".join(command.split())

    def matches(rule: PermissionRule) -> bool:
        if not _SHELL_SYNTAX.search(rule.pattern):
            return False
        # Around a function, such as the fork bomb, the spacing varies and the parts say nothing.
        if "(){" in (unspaced := rule.pattern.replace(" ", "")):
            return matches_wildcard(f"*{unspaced}*", whole.replace(" ", ""))
        sources = (" ".join(part.source.split()) for part in parts)
        is_literal_match = any(matches_wildcard(rule.pattern, text) for text in (whole, *sources))
        return is_literal_match or _matches_in_order(rule.pattern, parts)

    rule = rules.deciding_rule("bash", matches)
    return rule if rule and rule.action != "allow" else None


def _matches_in_order(pattern: str, parts: Sequence[CommandPart]) -> bool:
    """True if each command of the pattern matches a later part than the one before it."""
    remaining = iter(parts)
    return bool(_segments(pattern)) and all(
        any(
            (part.is_piped or not is_piped)
            and any(matches_wildcard(segment, spelling) for spelling in _spellings(part))
            for part in remaining
        )
        for segment, is_piped in _segments(pattern)
    )


@cache
def _segments(pattern: str) -> tuple[tuple[str, bool], ...]:
    """Split a pattern into its commands, each with whether it reads from a pipe."""
    first, *rest = _SEPARATOR.split(pattern)
    if rest[-1:] == [""]:  # As in `* &`, the separator is the point, which only the text shows.
        return ()
    segments = []
    for separator, written in zip(["", *rest[::2]], [first, *rest[1::2]], strict=True):
        segment = _REDIRECT.sub(lambda match: f" {match[1] or '>'} ", written).strip()
        segment = re.sub(r"""(["'])(.*?)\1""", r"\2", segment)
        if segment.startswith((">", "<")):
            segment = f"*{segment}"
        if rest and not segment.endswith("*"):  # `| sh` also stands for `| sh -s`.
            segment += " *"
        if segment != " *":
            segments.append((segment, separator in ("|", "|&")))
    return tuple(segments)


def _spellings(part: CommandPart) -> list[str]:
    commands = [part.text, *part.aliases]
    return [*commands, *(f"{text} {redirect}" for text in commands for redirect in part.redirects)]
