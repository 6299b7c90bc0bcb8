"""What the rules and the defaults say of a shell command, part by part."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.command_rules import written_rule
from keel.permissions.concerns import Concern, rule_concern, unless_denied
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import Rule, Rules, matches, strictest
from keel.permissions.shell.analysis import Analysis, Part
from keel.permissions.shell.disk import UnprovenError, is_folder
from keel.permissions.shell.printing import files_within_reach, folders_printed, prints_from_git
from keel.wording import Wording

_say = Wording("permissions")

_FILES_AT_A_TIME = 100


def is_read_only(analysis: Analysis) -> bool:
    return analysis.understood and all(p.understood and p.read_only for p in analysis.parts)


async def command_concerns(
    command: str, analysis: Analysis, folder: Path, policy: PathPolicy
) -> list[Concern]:
    """Raises `RefusedError` if any part, or any path that one names, is denied."""
    if policy.read_only and not is_read_only(analysis):
        raise RefusedError(_say("read-only-shell"))
    concerns = [each for part in analysis.parts for each in _of_part(part, folder, policy)]
    for part in analysis.parts:
        concerns += await _of_unnamed_files(part, folder, policy)
    for rules in _rules_around(analysis.parts, folder, policy):
        if rule := unless_denied(written_rule(rules, command, analysis.parts), command):
            concerns.append(_asked_by(rule, command, None))
        if analysis.is_truncated and rules.deciding("bash", lambda rule: rule.action != "allow"):
            reason = "it is too long to check against your rules"
            concerns.append(Concern("bash", command, reason, stands=True))
    if not analysis.understood and all(part.understood for part in analysis.parts):
        unless_denied(_rule_for(command.strip(), policy.rules), command)
        concerns.append(_not_understood(command))
    if not any(folder.resolve().is_relative_to(each) for each in policy.folders):
        concerns += policy.read(folder)
    return concerns


def _of_part(part: Part, folder: Path, policy: PathPolicy) -> Iterator[Concern]:
    own, *nearby = (_part_rule(part, rules) for rules in _rules_around([part], folder, policy))
    stricter = [rule for rule in nearby if rule and rule.action != "allow"]
    rule = unless_denied(strictest(own, *stricter), part.text)
    if not part.understood:
        yield _not_understood(part.text)
    if rule and rule.action == "ask":
        yield _asked_by(rule, part.text, part.pattern)
    elif rule is None and part.understood and not part.read_only:
        yield Concern("bash", part.text, pattern=part.pattern or None)
    for path in part.reads:
        yield from policy.read(path)
    for path in part.writes:
        yield from policy.edit(path)


async def _of_unnamed_files(part: Part, start: Path, policy: PathPolicy) -> list[Concern]:
    """Judge the files inside the folders that a part names."""
    reach = part.reach
    concerns: list[Concern] = []
    reads = (*part.swept, *reach.reads)
    for judge, paths in ((policy.read_unnamed, reads), (policy.edit_unnamed, reach.writes)):
        for count, path in enumerate(paths, 1):
            concerns += judge(path)
            if count % _FILES_AT_A_TIME == 0:
                await asyncio.sleep(0)  # A large folder must not hold up hover or cancel.
    changed = list(filter(is_folder, part.writes))
    concerns += [concern for folder in changed for concern in policy.private_below(folder)]
    if not (part.read_only or reach.is_complete):
        for folder in folders_printed(part, start, policy.bases):
            if await _may_print_withheld(part, folder, policy):
                reason = "it may print files that a rule withholds"
                concerns.append(Concern("bash", part.text, reason, stands=True))
                break
        if any(map(policy.protects_some, changed)):
            reason = "it may change files that a rule protects"
            concerns.append(Concern("bash", part.text, reason, stands=True))
    return concerns


def _rules_around(parts: Sequence[Part], start: Path, policy: PathPolicy) -> list[Rules]:
    """Return the session's rules, then those of the folders that the parts run in or touch."""
    folders = {start}
    for part in parts:
        folders |= part.folders
        folders |= {
            path if is_folder(path) else path.parent for path in (*part.reads, *part.writes)
        }
    nearby = (other for folder in sorted(folders) for other in policy.neighbours(folder))
    return [policy.rules, *{id(other): other.rules for other in nearby}.values()]


def _part_rule(part: Part, rules: Rules) -> Rule | None:
    # Another spelling can make the decision stricter, but only by a rule that singles it out.
    others = filter(None, (_rule_for(alias, rules) for alias in part.aliases))
    stricter = (rule for rule in others if rule.action != "allow" and not rule.is_catch_all)
    return strictest(_rule_for(part.text, rules), *stricter)


def _asked_by(rule: Rule, text: str, pattern: str | None) -> Concern:
    """A rule that singles a command out asks even in a session that runs commands unasked."""
    return replace(rule_concern(rule, "bash", text, pattern), stands=not rule.is_catch_all)


async def _may_print_withheld(part: Part, folder: Path, policy: PathPolicy) -> bool:
    # Git also prints files that are gone, so there a rule counts even if no file matches it. Most
    # people have a rule for secret files, and few commit one, so for those the files decide.
    if prints_from_git(part) and policy.withholds_some(folder, count_secrets=False):
        return True
    if not policy.withholds_some(folder, count_secrets=True):
        return False
    try:
        files = await asyncio.to_thread(files_within_reach, part, folder)
    except UnprovenError:
        return True
    for count, path in enumerate(files, 1):
        if policy.withholds(path):
            return True
        if count % _FILES_AT_A_TIME == 0:
            await asyncio.sleep(0)
    return False


def _rule_for(text: str, rules: Rules) -> Rule | None:
    return rules.deciding("bash", lambda rule: matches(rule.pattern, text))


def _not_understood(text: str) -> Concern:
    return Concern("bash", text, "Keel cannot tell all that it does")
