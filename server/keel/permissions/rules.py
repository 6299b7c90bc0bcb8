"""Permission rules in OpenCode's format: wildcards, where the last match wins."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from keel.config.rule_names import ANY_MCP_TOOL, PERMISSIONS, is_unknown, permission_of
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
    base: Path | None = None
    """The folder that its file configures. Relative patterns also start there."""
    alias: str | None = None
    """The name as written, where that is another name for `permission`, as `write` is for `edit`.

    Such a rule can restrict but grants nothing, so neither name lifts the other's deny.
    """

    @property
    def is_catch_all(self) -> bool:
        return not self.pattern.strip("*")

    def applies_to(self, permission: str) -> bool:
        if self.permission in PERMISSIONS:
            return self.permission == permission
        if self.permission == ANY_MCP_TOOL:
            return permission not in PERMISSIONS
        return matches(self.permission, permission)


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
            return [r for r in rules if r.agent is None and r.applies_to(permission) and fits(r)]

        by_origin: dict[tuple[str, str | None], list[Rule]] = {}
        for tightening in fitting(self.tightening):
            by_origin.setdefault(tightening.origin, []).append(tightening)
        stricter = [r for rules in by_origin.values() for r in _last(rules) if r.action != "allow"]
        own = strictest(*_last(fitting(self.trusted)), *stricter)
        if self.outer is None:
            return own
        outer = self.outer.deciding(permission, fits)
        rule = strictest(own, outer)
        return None if rule and rule.action == "allow" and not (own and outer) else rule


def rules_in(ruleset: Ruleset) -> Iterator[Rule]:
    setting = ruleset.permission
    origin = (ruleset.origin, None if ruleset.is_exception else ruleset.agent)
    for name, value in ({"*": setting} if isinstance(setting, str) else setting).items():
        permission = permission_of(name)
        if is_unknown(name):  # It can only be the name of an MCP server.
            permission = f"{permission}_*"
        is_alias = permission != name and (permission in PERMISSIONS or is_unknown(name))
        alias = name if is_alias else None
        for written, action in ({"*": value} if isinstance(value, str) else value).items():
            patterns = [written] if action == "allow" else _spellings(permission, written)
            for pattern in dict.fromkeys(patterns):
                yield Rule(permission, pattern, action, origin, ruleset.agent, ruleset.base, alias)


def _spellings(permission: str, pattern: str) -> list[str]:
    """Return the patterns that a deny or ask rule stands for, in any agent's convention."""
    if permission == "bash":
        pattern = " ".join(pattern.split())
        return [pattern, re.sub(r" ?:\*(?= |\Z)", " *", pattern)]
    if permission == "webfetch" and pattern.strip("*"):
        host = re.fullmatch(r"(?:domain:\s*)?([\w*.-]+?)\.?(:[\d*]+)?", pattern.lower())
        if host:
            ends = [f"{host[2]}/"] if host[2] else ["/", ":", "./"]
            starts = ("*://", "*://*.")
            return [pattern, *(f"{start}{host[1]}{end}*" for start in starts for end in ends)]
        # A URL is matched with its scheme, and with at least "/" for a path.
        return [pattern, f"{pattern}/", *([] if "://" in pattern else [f"*://{pattern}"])]
    return [pattern]


def _last(fitting: list[Rule]) -> list[Rule]:
    """Return the last rule under each name of a permission. A wildcard counts for all names."""
    last: dict[str | None, Rule] = {}
    for rule in fitting:
        if "*" in rule.permission and rule.alias is None:
            last.clear()
        last[rule.alias] = rule
    return [rule for rule in last.values() if rule.alias is None or rule.action != "allow"]


def strictest(*rules: Rule | None) -> Rule | None:
    """Of two that say the same, one with a pattern of its own counts for more."""
    return max(
        filter(None, rules),
        key=lambda rule: (_STRICTNESS.index(rule.action), not rule.is_catch_all),
        default=None,
    )


def matches(pattern: str, text: str) -> bool:
    """`*` is anything and `?` one character. A trailing ` *` also matches the bare command."""
    if _compiled(pattern).fullmatch(text):
        return True
    return pattern.startswith(("~", "$")) and bool(_compiled(expanded(pattern)).fullmatch(text))


@cache
def any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile wildcard patterns into one expression, for `fullmatch`."""
    return re.compile("|".join(f"(?:{_compiled(p).pattern})" for p in patterns), re.DOTALL)


def expanded(pattern: str) -> str:
    if not pattern.startswith(("~", "$", "{")):
        return pattern
    return re.sub(
        r"^(~|\$HOME|\$\{HOME\}|\{env:HOME\})(?=/|$)", lambda _: Path.home().as_posix(), pattern
    )


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    text = re.sub(r"\*+", "*", pattern.removesuffix(" *"))
    body = re.escape(text).replace(r"\*", ".*").replace(r"\?", ".")
    return re.compile(f"{body}(?: .*)?" if pattern.endswith(" *") else body, re.DOTALL)
