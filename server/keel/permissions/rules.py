"""Permission rules in OpenCode's format: wildcards, where the last match wins."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from keel.config.rule_names import ANY_MCP_TOOL, PERMISSIONS, is_unknown_tool, permission_for_tool
from keel.config.ruleset import Ruleset
from keel.config.settings import Action

_STRICTNESS: tuple[Action, ...] = ("allow", "ask", "deny")


@dataclass(frozen=True, slots=True)
class PermissionRule:
    permission: str
    pattern: str
    action: Action
    origin: tuple[str, str | None]
    """The file that the rule is from, and the agent that it is listed under."""
    agent: str | None = None
    """If this is set, the rule applies only while that agent runs."""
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
        return matches_wildcard(self.permission, permission)


@dataclass(frozen=True, slots=True)
class PermissionRules:
    trusted: tuple[PermissionRule, ...] = ()
    tightening: tuple[PermissionRule, ...] = ()
    """These rules come from files that may make a decision stricter, but never looser."""
    outer: "PermissionRules | None" = None

    def for_agent(self, agent: str) -> "PermissionRules":
        """Return these rules with the agent's own rules added on top."""

        def with_own(rules: tuple[PermissionRule, ...]) -> tuple[PermissionRule, ...]:
            return (*rules, *(replace(rule, agent=None) for rule in rules if rule.agent == agent))

        return PermissionRules(with_own(self.trusted), with_own(self.tightening))

    def followed_by(self, later: "PermissionRules") -> "PermissionRules":
        return PermissionRules(self.trusted + later.trusted, self.tightening + later.tightening)

    def limited_by(self, outer: "PermissionRules") -> "PermissionRules":
        """Return these rules, made no looser than `outer` or the defaults that it leaves."""
        return replace(self, outer=outer)

    def every_rule(self) -> Iterator[PermissionRule]:
        """Yield the rules that are in force, whether or not a later one overrides them."""
        yield from (rule for rule in (*self.trusted, *self.tightening) if rule.agent is None)
        if self.outer:
            yield from self.outer.every_rule()

    def decide(self, permission: str, subject: str, default: Action) -> Action:
        rule = self.rule_for(permission, subject)
        return rule.action if rule else default

    def rule_for(self, permission: str, subject: str) -> PermissionRule | None:
        return self.deciding_rule(permission, lambda rule: matches_wildcard(rule.pattern, subject))

    def deciding_rule(
        self, permission: str, fits: Callable[[PermissionRule], bool]
    ) -> PermissionRule | None:
        """Return the strictest of the last trusted match and each other origin's last match."""

        def fitting(rules: tuple[PermissionRule, ...]) -> list[PermissionRule]:
            return [r for r in rules if r.agent is None and r.applies_to(permission) and fits(r)]

        by_origin: dict[tuple[str, str | None], list[PermissionRule]] = {}
        for tightening in fitting(self.tightening):
            by_origin.setdefault(tightening.origin, []).append(tightening)
        stricter = [
            r for rules in by_origin.values() for r in _last_per_name(rules) if r.action != "allow"
        ]
        inner = strictest_rule(*_last_per_name(fitting(self.trusted)), *stricter)
        if self.outer is None:
            return inner
        outer = self.outer.deciding_rule(permission, fits)
        rule = strictest_rule(inner, outer)
        return None if rule and rule.action == "allow" and not (inner and outer) else rule


def parse_ruleset(ruleset: Ruleset) -> Iterator[PermissionRule]:
    setting = ruleset.permission
    origin = (ruleset.origin, None if ruleset.is_exception else ruleset.agent)
    for name, value in ({"*": setting} if isinstance(setting, str) else setting).items():
        permission = permission_for_tool(name)
        if is_unknown_tool(name):  # It can only be the name of an MCP server.
            permission = f"{permission}_*"
        is_alias = permission != name and (permission in PERMISSIONS or is_unknown_tool(name))
        alias = name if is_alias else None
        for written, action in ({"*": value} if isinstance(value, str) else value).items():
            patterns = [written] if action == "allow" else _spellings(permission, written)
            for pattern in dict.fromkeys(patterns):
                yield PermissionRule(
                    permission, pattern, action, origin, ruleset.agent, ruleset.base, alias
                )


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


def _last_per_name(fitting: list[PermissionRule]) -> list[PermissionRule]:
    """Return the last rule under each name of a permission. A wildcard counts for all names."""
    last: dict[str | None, PermissionRule] = {}
    for rule in fitting:
        if "*" in rule.permission and rule.alias is None:
            last.clear()
        last[rule.alias] = rule
    return [rule for rule in last.values() if rule.alias is None or rule.action != "allow"]


def strictest_rule(*rules: PermissionRule | None) -> PermissionRule | None:
    """Return the strictest rule. If two have the same action, a specific pattern wins."""
    return max(
        filter(None, rules),
        key=lambda rule: (_STRICTNESS.index(rule.action), not rule.is_catch_all),
        default=None,
    )


def matches_wildcard(pattern: str, text: str) -> bool:
    """`*` is anything and `?` one character. A trailing ` *` also matches the bare command."""
    if _compiled(pattern).fullmatch(text):
        return True
    return pattern.startswith(("~", "$")) and bool(_compiled(expand_home(pattern)).fullmatch(text))


@cache
def compile_wildcards(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile wildcard patterns into one expression, for `fullmatch`."""
    return re.compile("|".join(f"(?:{_compiled(p).pattern})" for p in patterns), re.DOTALL)


def expand_home(pattern: str) -> str:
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
