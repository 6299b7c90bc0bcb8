"""Sorts git commands by what they need: `.git` is read-only in the sandbox."""

import re
from collections.abc import Iterator
from pathlib import Path

from keel.permissions.shell.analysis import CommandAnalysis, CommandPart
from keel.permissions.shell.git import without_global_options
from keel.permissions.shell.syntax import ParsedScript, SimpleCommand

_STAGING = frozenset({"add", "commit", "mv", "rm"})
_INSPECTING = frozenset({"status", "diff", "log", "show", "rev-parse", "ls-files"})
_HARMLESS_PROGRAMS = frozenset({"cd", "cat", "echo", "true", "pwd", "ls", "head", "tail", "wc"})
_REWRITING = frozenset(
    {"push", "pull", "fetch", "checkout", "switch", "restore", "merge", "rebase", "reset"}
    | {"cherry-pick", "revert", "am", "stash"}
)
_PRINTS_NO_CONTENTS = _STAGING | {"", "status", "log", "branch", "rev-parse", "ls-files", "remote"}
_PATCH_OPTION = re.compile(
    r"-(?:-patch|-verbose|-unified|-word-diff|-cc|-.*diff|[a-zA-Z]*[puvULGS]|c)"
)
_IDENTITY = re.compile(r"GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL|DATE)=")
# With a quoted delimiter, the shell expands nothing in the text.
_MESSAGE = re.compile(
    r"""\$\(cat\ <<-?\ ?(['"])(\w+)\1\n(?:(?!\t*\2\b)[^\n]*\n)*\t*\2\n?\s*\)""", re.VERBOSE
)
_STDIN_MESSAGE = re.compile(r"""<<\ ?(['"])(\w+)\1\n(?:(?!\2\b)[^\n]*\n)*\2\s*\Z""", re.VERBOSE)


def only_stages_and_commits(command: str, folder: Path) -> bool:
    """True if git's `add`, `commit`, `mv` or `rm` is all in the command that can write a file."""
    if "git" not in command:
        return False
    script = ParsedScript(
        _STDIN_MESSAGE.sub("", _MESSAGE.sub("message", command)), frozenset([folder])
    )
    subcommands = list(map(_plain_subcommand, script.commands))
    return script.understood and None not in subcommands and not _STAGING.isdisjoint(subcommands)


def rewriting_subcommands(analysis: CommandAnalysis, repository: Path) -> Iterator[str]:
    """Yield the git subcommands that are sure to fail in the sandbox."""
    for part in analysis.parts:
        if all(folder.is_relative_to(repository) for folder in part.folders):
            for words in _git_arguments(part):
                subcommand, *rest = without_global_options(words) or [""]
                is_query = {"list", "show", "-h", "--help"}.intersection(rest[:1])
                if subcommand in _REWRITING and not is_query and " -C " not in f" {part.text} ":
                    yield subcommand


def prints_history(analysis: CommandAnalysis) -> bool:
    """True if the command runs git in a way that may print the contents of committed files."""
    for words in (words for part in analysis.parts for words in _git_arguments(part)):
        subcommand, *rest = without_global_options(words) or [""]
        if subcommand not in _PRINTS_NO_CONTENTS or any(map(_PATCH_OPTION.match, rest)):
            return True
    return False


def _git_arguments(part: CommandPart) -> Iterator[list[str]]:
    """Yield the words after `git` in each spelling of the part that begins with it."""
    spellings = (text.split() for text in (part.text, *part.aliases))
    return (words[1:] for words in spellings if words[:1] == ["git"])


def _plain_subcommand(command: SimpleCommand) -> str | None:
    """Return git's subcommand, "" for a program that only prints, or None for anything else."""
    if not (command.understood and command.words) or command.outputs:
        return None
    if not all(word.literal for word in (*command.words, *command.assignments)):
        return None
    if not all(_IDENTITY.match(word.text) for word in command.assignments):
        return None
    program, *arguments = (word.text for word in command.words)
    if program != "git":
        return "" if program in _HARMLESS_PROGRAMS else None
    while arguments[:1] in (["-C"], ["--no-pager"]):
        del arguments[: 2 if arguments[0] == "-C" else 1]
    if not arguments or any(argument.startswith("--output") for argument in arguments):
        return None
    return arguments[0] if arguments[0] in _STAGING | _INSPECTING else None
