"""Permission rules in OpenCode's format: wildcards, where the last match wins."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from keel.config.ruleset import Ruleset
from keel.config.settings import Action

_STRICTNESS: tuple[Action, ...] = ("allow", "ask", "deny")


@dataclass(frozen=True, slots=True)
class Rule:
    permission: str
    pattern: str
    action: Action
    origin: tuple[str, str | None]
    """The file, and the agent under whose name it stands there."""
    agent: str | None = None
    """It lies idle until that agent runs."""

    @property
    def is_catch_all(self) -> bool:
        return not self.pattern.strip("*")


@dataclass(frozen=True, slots=True)
class Rules:
    trusted: tuple[Rule, ...] = ()
    tightening: tuple[Rule, ...] = ()
    """From files that may make a decision stricter, but never looser."""
    outer: "Rules | None" = None

    def under(self, agent: str) -> "Rules":
        """With that agent's own rules on top of those that hold so far."""

        def with_own(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
            return (*rules, *(replace(rule, agent=None) for rule in rules if rule.agent == agent))

        return Rules(with_own(self.trusted), with_own(self.tightening))

    def then(self, later: "Rules") -> "Rules":
        return Rules(self.trusted + later.trusted, self.tightening + later.tightening)

    def within(self, outer: "Rules") -> "Rules":
        """These rules, made no looser than `outer` or the defaults that it leaves in place."""
        return replace(self, outer=outer)

    def decide(self, permission: str, subject: str, default: Action) -> Action:
        rule = self.deciding(permission, lambda rule: matches(rule.pattern, subject))
        return rule.action if rule else default

    def deciding(self, permission: str, fits: Callable[[Rule], bool]) -> Rule | None:
        """The strictest of the last trusted rule that fits and the last of each other origin."""

        def fitting(rules: tuple[Rule, ...]) -> list[Rule]:
            live = (r for r in rules if r.agent is None and matches(r.permission, permission))
            return list(filter(fits, live))

        last = {rule.origin: rule for rule in fitting(self.tightening)}
        stricter = [rule for rule in last.values() if rule.action != "allow"]
        own = strictest(*fitting(self.trusted)[-1:], *stricter)
        if self.outer is None:
            return own
        outer = self.outer.deciding(permission, fits)
        rule = strictest(own, outer)
        return None if rule and rule.action == "allow" and not (own and outer) else rule


def rules_in(ruleset: Ruleset) -> Iterator[Rule]:
    setting, origin = ruleset.permission, (ruleset.origin, ruleset.agent)
    for name, value in ({"*": setting} if isinstance(setting, str) else setting).items():
        for pattern, action in ({"*": value} if isinstance(value, str) else value).items():
            yield Rule(name, pattern, action, origin, ruleset.agent)


def strictest(*rules: Rule | None) -> Rule | None:
    """Of two that say the same, one with a pattern of its own counts for more."""
    return max(
        filter(None, rules),
        key=lambda rule: (_STRICTNESS.index(rule.action), not rule.is_catch_all),
        default=None,
    )


def matches(pattern: str, text: str) -> bool:
    """`*` is anything and `?` one character. A trailing ` *` also matches the bare command."""
    return any(_compiled(form).fullmatch(text) for form in {pattern, expanded(pattern)})


def expanded(pattern: str) -> str:
    return re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: Path.home().as_posix(), pattern)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    body = re.escape(pattern.removesuffix(" *")).replace(r"\*", ".*").replace(r"\?", ".")
    return re.compile(f"{body}(?: .*)?" if pattern.endswith(" *") else body, re.DOTALL)
