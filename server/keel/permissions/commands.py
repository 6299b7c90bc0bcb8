"""Applies the rules and the defaults to each part of a shell command."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.approval_reasons import (
    ApprovalReason,
    approval_reason_for_rule,
    raise_if_denied,
)
from keel.permissions.exact_commands import with_exact_command
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import PermissionRule, PermissionRules, matches_wildcard, strictest_rule
from keel.permissions.shell.analysis import CommandAnalysis, CommandPart
from keel.permissions.shell.disk_probe import UnprovenError, is_folder
from keel.permissions.shell.printed_files import folders_printed, prints_from_git, reachable_files
from keel.prompt_files import PromptFile

_prompt = PromptFile("permissions")

_FILES_PER_YIELD = 100
_SHELL_SYNTAX = re.compile(r"""[|&;<>()`'"\\]""")
_SEPARATOR = re.compile(r"\s*(\|\||&&|\|&?|;|(?<![<>])&(?!>))\s*")
_REDIRECT = re.compile(r"\s*(?:&|(?<!\S)\d)?(?:>>|>\||([<>]))\s*")


def is_read_only(analysis: CommandAnalysis) -> bool:
    return analysis.understood and all(part.read_only for part in analysis.parts)


async def check_command(
    command: str, analysis: CommandAnalysis, folder: Path, policy: PathPolicy
) -> list[ApprovalReason]:
    """Return the reasons to ask. Raise `RefusedError` if a part or one of its paths is denied."""
    if policy.read_only and not is_read_only(analysis):
        raise RefusedError(_prompt("read-only-shell"))
    reasons: list[ApprovalReason] = []
    for part in analysis.parts:
        reasons += _check_part(part, _deciding_rule(part, analysis, folder, policy), policy)
    for part in analysis.parts:
        reasons += await _check_indirect_access(part, folder, policy)
    reasons += _check_whole_command(command, analysis, folder, policy)
    if _has_unexplained_syntax(analysis):
        reasons.append(_not_understood(command))
    if not any(folder.resolve().is_relative_to(root) for root in policy.folders):
        reasons += policy.check_read(folder)
    return with_exact_command(reasons, command, folder)


def check_command_rules(
    command: str, analysis: CommandAnalysis, folder: Path, policy: PathPolicy
) -> list[ApprovalReason]:
    """Apply only the `bash` rules that ask or deny. Raise `RefusedError` for a deny."""
    reasons: list[ApprovalReason] = []
    for part in analysis.parts:
        rule = _deciding_rule(part, analysis, folder, policy)
        if rule and rule.action == "ask":
            reasons.append(_reason_for_ask_rule(rule, part.text, part.pattern))
    reasons += _check_whole_command(command, analysis, folder, policy)
    if not (analysis.understood and all(part.understood for part in analysis.parts)):
        # Allow rules make exceptions to a catch-all, but not for what Keel cannot read.
        rule = policy.rules.deciding_rule("bash", lambda rule: rule.is_catch_all)
        if rule and rule.action != "allow":
            reasons.append(_not_understood(command))
    return with_exact_command(reasons, command, folder)


def _has_unexplained_syntax(analysis: CommandAnalysis) -> bool:
    return not analysis.understood and all(part.understood for part in analysis.parts)


def _check_whole_command(
    command: str, analysis: CommandAnalysis, folder: Path, policy: PathPolicy
) -> Iterator[ApprovalReason]:
    for rules in _applicable_rules(analysis.parts, folder, policy):
        rule = _match_shell_syntax_rule(rules, command, analysis.parts)
        if rule := raise_if_denied(rule, command):
            yield _reason_for_ask_rule(rule, command, None)
        if analysis.is_truncated and rules.deciding_rule("bash", lambda r: r.action != "allow"):
            reason = "it is too long to check against your rules"
            yield ApprovalReason("bash", command, reason, always_ask=True)
    if _has_unexplained_syntax(analysis):
        raise_if_denied(policy.rules.rule_for("bash", command.strip()), command)


def _is_plain_cd(part: CommandPart) -> bool:
    return part.program == "cd" and part.read_only and not part.redirects


def _only_deletes(part: CommandPart) -> bool:
    return part.program == "rm" and part.understood and not part.redirects


def _deciding_rule(
    part: CommandPart, analysis: CommandAnalysis, folder: Path, policy: PathPolicy
) -> PermissionRule | None:
    """Return the `bash` rule that decides on a part. Raise `RefusedError` if it denies."""
    # A `cd` only chooses where the other commands run, so it needs no allow rule of its own.
    skip_catch_all = _is_plain_cd(part) and not all(map(_is_plain_cd, analysis.parts))
    applicable = _applicable_rules([part], folder, policy)
    session_rule, *nearby = (_part_rule(part, rules, skip_catch_all) for rules in applicable)
    stricter = [rule for rule in nearby if rule and rule.action != "allow"]
    return raise_if_denied(strictest_rule(session_rule, *stricter), part.text)


def _check_part(
    part: CommandPart, rule: PermissionRule | None, policy: PathPolicy
) -> Iterator[ApprovalReason]:
    if not part.understood:
        yield _not_understood(part.text)
    if rule and rule.action == "ask":
        yield _reason_for_ask_rule(rule, part.text, part.pattern)
    elif rule is None and part.understood and not part.read_only:
        yield ApprovalReason("bash", part.text, pattern=part.pattern or None)
    for path in part.reads:
        is_deleted = _only_deletes(part) and path in part.writes
        yield from policy.check_delete(path) if is_deleted else policy.check_read(path)
    for path in part.writes:
        yield from policy.check_edit(path)


async def _check_indirect_access(
    part: CommandPart, start: Path, policy: PathPolicy
) -> list[ApprovalReason]:
    """Check the files inside the folders that a part names."""
    access = part.tree_access
    reasons: list[ApprovalReason] = []
    reads = (*part.indirect_reads, *access.reads)
    check_edit = partial(policy.check_indirect_edit, is_deleted=_only_deletes(part))
    for check, paths in ((policy.check_indirect_read, reads), (check_edit, access.writes)):
        for count, path in enumerate(paths, 1):
            reasons += check(path)
            if count % _FILES_PER_YIELD == 0:
                await asyncio.sleep(0)  # A large folder must not hold up hover or cancel.
    changed = list(filter(is_folder, part.writes))
    reasons += [reason for folder in changed for reason in policy.check_private_descendants(folder)]
    if not (part.read_only or access.is_complete):
        for folder in folders_printed(part, start, policy.bases):
            if await _may_print_restricted(part, folder, policy):
                is_denied = not prints_from_git(part) and policy.may_deny_in("read", folder)
                reasons.append(_may_reach(part, "print files that a rule restricts", is_denied))
        if any(map(policy.may_restrict_edits_in, changed)):
            is_denied = any(policy.may_deny_in("edit", folder) for folder in changed)
            reasons.append(_may_reach(part, "change files that a rule protects", is_denied))
    return reasons


def _may_reach(part: CommandPart, effect: str, is_denied: bool) -> ApprovalReason:
    reason = f"it may {effect}"
    return ApprovalReason("bash", part.text, reason, always_ask=True, may_break_deny=is_denied)


def _applicable_rules(
    parts: Sequence[CommandPart], start: Path, policy: PathPolicy
) -> list[PermissionRules]:
    """Return the session's rules, then those of the folders that the parts run in or touch."""
    folders = {start}
    for part in parts:
        folders |= part.folders
        paths = (*part.reads, *part.writes)
        folders |= {path if is_folder(path) else path.parent for path in paths}
    nearby = (other for folder in sorted(folders) for other in policy.nested_policies(folder))
    return [policy.rules, *{id(other): other.rules for other in nearby}.values()]


def _part_rule(
    part: CommandPart, rules: PermissionRules, skip_catch_all: bool
) -> PermissionRule | None:
    def fits(rule: PermissionRule) -> bool:
        if skip_catch_all and rule.is_catch_all and rule.action != "allow":
            return False
        return matches_wildcard(rule.pattern, part.text)

    # Another spelling can make the decision stricter, but only by a rule that singles it out.
    others = filter(None, (rules.rule_for("bash", alias) for alias in part.aliases))
    stricter = (rule for rule in others if rule.action != "allow" and not rule.is_catch_all)
    return strictest_rule(rules.deciding_rule("bash", fits), *stricter)


def _reason_for_ask_rule(rule: PermissionRule, text: str, pattern: str | None) -> ApprovalReason:
    """Return the reason for an ask rule. Only a catch-all is skipped by auto-approve."""
    reason = approval_reason_for_rule(rule, "bash", text, pattern)
    return replace(reason, always_ask=not rule.is_catch_all)


async def _may_print_restricted(part: CommandPart, folder: Path, policy: PathPolicy) -> bool:
    # Git also prints files that are gone, so there a rule counts even if no file matches it. Most
    # people have a rule for secret files, and few commit one, so for those the files decide.
    if prints_from_git(part) and policy.may_restrict_reads_in(folder, count_secrets=False):
        return True
    if not policy.may_restrict_reads_in(folder, count_secrets=True):
        return False
    try:
        files = await asyncio.to_thread(reachable_files, part, folder)
    except UnprovenError:
        return True
    for count, path in enumerate(files, 1):
        if policy.restricts_read(path):
            return True
        if count % _FILES_PER_YIELD == 0:
            await asyncio.sleep(0)
    return False


def _not_understood(text: str) -> ApprovalReason:
    return ApprovalReason("bash", text, "Keel cannot tell all that it does")


def _match_shell_syntax_rule(
    rules: PermissionRules, command: str, parts: Sequence[CommandPart]
) -> PermissionRule | None:
    """Return the deny or ask rule with pipes, redirects or quotes that matches the command.

    The words of one part never match such a rule, so it is compared with the whole command.
    """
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
