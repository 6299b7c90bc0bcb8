"""What the rules and the defaults say of a shell command, part by part."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.approval_reasons import (
    ApprovalReason,
    approval_reason_for_rule,
    raise_if_denied,
)
from keel.permissions.command_rules import match_shell_syntax_rule
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import PermissionRule, PermissionRules, matches_wildcard, strictest_rule
from keel.permissions.shell.analysis import CommandAnalysis, CommandPart
from keel.permissions.shell.disk_probe import UnprovenError, is_folder
from keel.permissions.shell.printed_files import folders_printed, prints_from_git, reachable_files
from keel.prompt_files import PromptFile

_prompt = PromptFile("permissions")

_FILES_AT_A_TIME = 100


def is_read_only(analysis: CommandAnalysis) -> bool:
    return analysis.understood and all(p.understood and p.read_only for p in analysis.parts)


async def check_command(
    command: str, analysis: CommandAnalysis, folder: Path, policy: PathPolicy
) -> list[ApprovalReason]:
    """Raises `RefusedError` if any part, or any path that one names, is denied."""
    if policy.read_only and not is_read_only(analysis):
        raise RefusedError(_prompt("read-only-shell"))
    concerns = [each for part in analysis.parts for each in _of_part(part, folder, policy)]
    for part in analysis.parts:
        concerns += await _of_unnamed_files(part, folder, policy)
    for rules in _rules_around(analysis.parts, folder, policy):
        if rule := raise_if_denied(
            match_shell_syntax_rule(rules, command, analysis.parts), command
        ):
            concerns.append(_asked_by(rule, command, None))
        if analysis.is_truncated and rules.deciding_rule(
            "bash", lambda rule: rule.action != "allow"
        ):
            reason = "it is too long to check against your rules"
            concerns.append(ApprovalReason("bash", command, reason, always_ask=True))
    if not analysis.understood and all(part.understood for part in analysis.parts):
        raise_if_denied(_rule_for(command.strip(), policy.rules), command)
        concerns.append(_not_understood(command))
    if not any(folder.resolve().is_relative_to(each) for each in policy.folders):
        concerns += policy.check_read(folder)
    return concerns


def _of_part(part: CommandPart, folder: Path, policy: PathPolicy) -> Iterator[ApprovalReason]:
    own, *nearby = (_part_rule(part, rules) for rules in _rules_around([part], folder, policy))
    stricter = [rule for rule in nearby if rule and rule.action != "allow"]
    rule = raise_if_denied(strictest_rule(own, *stricter), part.text)
    if not part.understood:
        yield _not_understood(part.text)
    if rule and rule.action == "ask":
        yield _asked_by(rule, part.text, part.pattern)
    elif rule is None and part.understood and not part.read_only:
        yield ApprovalReason("bash", part.text, pattern=part.pattern or None)
    for path in part.reads:
        yield from policy.check_read(path)
    for path in part.writes:
        yield from policy.check_edit(path)


async def _of_unnamed_files(
    part: CommandPart, start: Path, policy: PathPolicy
) -> list[ApprovalReason]:
    """Judge the files inside the folders that a part names."""
    reach = part.tree_access
    concerns: list[ApprovalReason] = []
    reads = (*part.indirect_reads, *reach.reads)
    for judge, paths in (
        (policy.check_indirect_read, reads),
        (policy.check_indirect_edit, reach.writes),
    ):
        for count, path in enumerate(paths, 1):
            concerns += judge(path)
            if count % _FILES_AT_A_TIME == 0:
                await asyncio.sleep(0)  # A large folder must not hold up hover or cancel.
    changed = list(filter(is_folder, part.writes))
    concerns += [
        concern for folder in changed for concern in policy.check_private_descendants(folder)
    ]
    if not (part.read_only or reach.is_complete):
        for folder in folders_printed(part, start, policy.bases):
            if await _may_print_withheld(part, folder, policy):
                reason = "it may print files that a rule withholds"
                concerns.append(ApprovalReason("bash", part.text, reason, always_ask=True))
                break
        if any(map(policy.may_restrict_edits_in, changed)):
            reason = "it may change files that a rule protects"
            concerns.append(ApprovalReason("bash", part.text, reason, always_ask=True))
    return concerns


def _rules_around(
    parts: Sequence[CommandPart], start: Path, policy: PathPolicy
) -> list[PermissionRules]:
    """Return the session's rules, then those of the folders that the parts run in or touch."""
    folders = {start}
    for part in parts:
        folders |= part.folders
        folders |= {
            path if is_folder(path) else path.parent for path in (*part.reads, *part.writes)
        }
    nearby = (other for folder in sorted(folders) for other in policy.nested_policies(folder))
    return [policy.rules, *{id(other): other.rules for other in nearby}.values()]


def _part_rule(part: CommandPart, rules: PermissionRules) -> PermissionRule | None:
    # Another spelling can make the decision stricter, but only by a rule that singles it out.
    others = filter(None, (_rule_for(alias, rules) for alias in part.aliases))
    stricter = (rule for rule in others if rule.action != "allow" and not rule.is_catch_all)
    return strictest_rule(_rule_for(part.text, rules), *stricter)


def _asked_by(rule: PermissionRule, text: str, pattern: str | None) -> ApprovalReason:
    """A rule that singles a command out asks even in a session that runs commands unasked."""
    return replace(
        approval_reason_for_rule(rule, "bash", text, pattern), always_ask=not rule.is_catch_all
    )


async def _may_print_withheld(part: CommandPart, folder: Path, policy: PathPolicy) -> bool:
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
        if count % _FILES_AT_A_TIME == 0:
            await asyncio.sleep(0)
    return False


def _rule_for(text: str, rules: PermissionRules) -> PermissionRule | None:
    return rules.deciding_rule("bash", lambda rule: matches_wildcard(rule.pattern, text))


def _not_understood(text: str) -> ApprovalReason:
    return ApprovalReason("bash", text, "Keel cannot tell all that it does")
