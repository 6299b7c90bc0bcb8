"""Finds what a command may print or copy, when Keel cannot tell exactly which files it reads."""

import re
from collections.abc import Sequence
from pathlib import Path

from keel.permissions.shell.analysis import CommandPart
from keel.permissions.shell.disk_probe import DiskProbe, is_folder

_COPY_OR_SEARCH = re.compile(r"([ef]?grep|rg|ag|ack|diff|cp|mv|tar|zip|rsync|scp|find) ")
# Given no path, these search the folder that they run in.
_SEARCH_HERE = re.compile(r"(rg|ag|ack) |[ef]?grep (.* )?(-[a-zA-Z]*[rR]|--recursive)")
_RIPGREP_AS_USUAL = re.compile(
    r"rg (?!(.* )?(-[a-zA-Z]*[ugL.]|--(hidden|no-ig|unres|i?glob|foll)))"
)
_GIT_TEXT = re.compile(
    r"git (diff|show|grep|blame|cat-file|archive|format-patch.* --stdout"
    r"|(log|stash|whatchanged|reflog).* (-[puULc]|--patch|--cc)"
    r"|(status|commit).* (-[a-z]*v|--verbose)|(add|checkout|reset|restore).* (-p|--patch))"
)


def prints_from_git(part: CommandPart) -> bool:
    return _any_spelling_matches(part, _GIT_TEXT)


def folders_printed(part: CommandPart, start: Path, roots: Sequence[Path]) -> list[Path]:
    """Return the folders whose files may be printed. Git can print from all over `roots`."""
    named, here = list(filter(is_folder, part.reads)), sorted(part.folders or [start])
    if prints_from_git(part):
        above = [root for root in roots if any(folder.is_relative_to(root) for folder in here)]
        return list(dict.fromkeys([*above, *here, *named]))
    if _any_spelling_matches(part, _SEARCH_HERE) and not part.is_piped and not part.reads:
        return here
    return named if _any_spelling_matches(part, _COPY_OR_SEARCH) else []


def reachable_files(part: CommandPart, folder: Path) -> list[Path]:
    """List the files that the part could print. This blocks, and may raise `UnprovenError`."""
    disk = DiskProbe()
    if prints_from_git(part):  # Git prints no file that it does not track.
        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"]
    elif _any_spelling_matches(part, _RIPGREP_AS_USUAL):
        command = ["rg", "--files", "--null"]
    else:
        return [Path(entry.path) for entry in disk.walk_files(folder, lambda _: False)]
    return [folder / name for name in disk.run_listing(command, folder).split("\0") if name]


def _any_spelling_matches(part: CommandPart, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.match, (part.text, *part.aliases)))
