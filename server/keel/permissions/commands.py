"""What the rules and the defaults say of a shell command, part by part."""

import re
from collections.abc import Iterator
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.permissions.concerns import Concern, rule_concern, unless_denied
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import Rule, Rules, matches, strictest
from keel.permissions.secrets import is_secret
from keel.permissions.shell.analysis import Analysis, Part
from keel.permissions.shell.disk import is_folder
from keel.wording import Wording

_say = Wording("permissions")

# These can print or copy files that they do not name.
_SEARCH = re.compile(r"([ef]?grep|rg|diff|cp|mv|tar|zip|rsync) ")
_GIT_TEXT = re.compile(r"git (diff|show|grep|blame|cat-file|(log|stash).* (-[puUL]|--patch))")


def is_read_only(analysis: Analysis) -> bool:
    return analysis.understood and all(p.understood and p.read_only for p in analysis.parts)


def command_concerns(
    command: str, analysis: Analysis, folder: Path, policy: PathPolicy
) -> list[Concern]:
    """Raises `RefusedError` if any part, or any path that one names, is denied."""
    if policy.read_only and not is_read_only(analysis):
        raise RefusedError(_say("read-only-shell"))
    concerns = [each for part in analysis.parts for each in _of_part(part, folder, policy)]
    if not analysis.understood and all(part.understood for part in analysis.parts):
        unless_denied(_rule_for(command.strip(), policy.rules), command)
        concerns.append(_not_understood(command))
    if not any(folder.resolve().is_relative_to(each) for each in policy.folders):
        concerns += policy.read(folder)
    return concerns


def _of_part(part: Part, folder: Path, policy: PathPolicy) -> Iterator[Concern]:
    # Another spelling can make the decision stricter, but only by a rule that singles it out.
    others = filter(None, (_rule_for(alias, policy.rules) for alias in part.aliases))
    stricter = (each for each in others if each.action != "allow" and not each.is_catch_all)
    rule = unless_denied(strictest(_rule_for(part.text, policy.rules), *stricter), part.text)
    if not part.understood:
        yield _not_understood(part.text)
    elif rule and rule.action == "ask":
        yield rule_concern(rule, "bash", part.text, part.pattern or None)
    elif rule is None and not part.read_only:
        yield Concern("bash", part.text, pattern=part.pattern or None)
    for path in part.reads:
        yield from policy.read(path)
    for path in part.writes:
        yield from policy.edit(path)
    is_withholding = policy.withholds_some(folder)
    for path in part.swept:
        is_inside = any(path.is_relative_to(each) for each in policy.folders)
        if is_secret(path) or not is_inside or (is_withholding and policy.hides(path)):
            yield from policy.read(path)
    if not part.read_only and any(map(policy.withholds_some, _folders_printed(part, folder))):
        yield Concern("bash", part.text, "it may print files that a rule withholds", stands=True)
    if any(map(policy.protects_some, filter(is_folder, part.writes))):
        yield Concern("bash", part.text, "it may change files that a rule protects", stands=True)


def _folders_printed(part: Part, start: Path) -> list[Path]:
    spellings = (part.text, *part.aliases)
    if any(map(_GIT_TEXT.match, spellings)):
        return [start, *part.reads]
    return list(filter(is_folder, part.reads)) if any(map(_SEARCH.match, spellings)) else []


def _rule_for(text: str, rules: Rules) -> Rule | None:
    return rules.deciding("bash", lambda rule: matches(rule.pattern, text))


def _not_understood(text: str) -> Concern:
    return Concern("bash", text, "Keel cannot tell all that it does")
