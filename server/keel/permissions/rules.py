"""Permission rules in OpenCode's format: wildcards, where the last match wins."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from keel.config.settings import Action, Permission

_STRICTNESS: tuple[Action, ...] = ("allow", "ask", "deny")


@dataclass(frozen=True, slots=True)
class Rule:
    permission: str
    pattern: str
    action: Action


@dataclass(frozen=True, slots=True)
class Rules:
    trusted: tuple[Rule, ...] = ()
    tightening: tuple[Rule, ...] = ()
    """From files that may make a decision stricter, but never looser."""

    def decide(self, permission: str, subject: str, default: Action) -> Action:
        action = _last_match(self.trusted, permission, subject) or default
        return strictest([action, _last_match(self.tightening, permission, subject) or "allow"])


def rules_in(setting: Permission) -> Iterator[Rule]:
    for name, value in ({"*": setting} if isinstance(setting, str) else setting).items():
        for pattern, action in ({"*": value} if isinstance(value, str) else value).items():
            yield Rule(name, pattern, action)


def strictest(actions: Iterable[Action]) -> Action:
    return max(actions, key=_STRICTNESS.index, default="allow")


def matches(pattern: str, text: str) -> bool:
    """`*` is anything and `?` one character. A trailing ` *` also matches the bare command."""
    pattern = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: os.path.expanduser("~"), pattern)  # noqa: PTH111
    return bool(_compiled(pattern).fullmatch(text))


def _last_match(rules: tuple[Rule, ...], permission: str, subject: str) -> Action | None:
    for rule in reversed(rules):
        if matches(rule.permission, permission) and matches(rule.pattern, subject):
            return rule.action
    return None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    body = re.escape(pattern.removesuffix(" *")).replace(r"\*", ".*").replace(r"\?", ".")
    return re.compile(f"{body}(?: .*)?" if pattern.endswith(" *") else body, re.DOTALL)
