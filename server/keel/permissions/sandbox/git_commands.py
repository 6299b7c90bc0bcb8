"""Sorts git commands by what they need: `.git` is read-only in the sandbox."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from keel.permissions.shell.analysis import CommandAnalysis, CommandPart
from keel.permissions.shell.git import without_global_options
from keel.permissions.shell.syntax import ParsedScript, SimpleCommand
from keel.permissions.shell.words import with_exit_status

_STAGING = frozenset({"add", "commit", "mv", "rm"})
_INSPECTING = frozenset({"status", "diff", "log", "show", "rev-parse", "ls-files"})
_HARMLESS_PROGRAMS = frozenset(
    {"cd", "cat", "echo", "true", "pwd", "ls", "head", "tail", "wc", "grep", "cut", "tr", "exit"}
)
_NAME = r"[^-\s]\S*"
# These are matched against the arguments, joined by spaces.
_LOSES_NOTHING = re.compile(
    rf"(?:checkout(?: -q)? -b|switch(?: -q)? (?:-c|--create)|branch) {_NAME}(?: -q)?"
    rf"|tag(?: -a)?(?: -a?m \S+)? {_NAME}(?: -a)?(?: -a?m \S+)?"
    rf"|restore (?:--staged|-S)(?: --)?(?: {_NAME})+"
)
_LISTS_REFS = re.compile(r"(?:branch|tag|remote)(?: (?:--show-current|--list|--all|-[alrv]+))*")
_HARMLESS_SETTING = re.compile(r"(?i)(?:user\.(?:name|email)|color\.\w+|core\.quotepath)=")
_SUMMARIES = frozenset({"--stat", "--shortstat", "--numstat", "--name-only", "--name-status"})
_REWRITING = frozenset(
    {"push", "pull", "fetch", "checkout", "switch", "restore", "merge", "rebase", "reset"}
    | {"cherry-pick", "revert", "am", "stash"}
)
_PRINTS_NO_CONTENTS = _STAGING | {"", "status", "log", "branch", "rev-parse", "ls-files", "remote"}
_PATCH_OPTION = re.compile(
    r"-(?:-patch|-verbose|-unified|-word-diff|-cc|-.*diff|[a-zA-Z]*[puvULGS]|c)"
)
_IDENTITY = re.compile(r"GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL|DATE)=")
_PLACEHOLDER = "%message%"
# Quoted text is matched too, so that what only looks like a message inside it is left alone.
_MESSAGE = re.compile(
    r"""(?P<substitution>"\$\(cat\ <<-?\ ?(?P<q1>['"]?)(?P<end1>\w+)(?P=q1)\n
        (?P<text1>(?:(?!\t*(?P=end1)\b)[^\n]*\n)*)\t*(?P=end1)\n\s*\)")
    | (?<!<)<<\ ?(?P<q2>['"]?)(?P<end2>\w+)(?P=q2)(?P<rest>(?:\ [\w\ &|>;=.-]*)?)\n
        (?P<text2>(?:(?!(?P=end2)\b)[^\n]*\n)*)(?P=end2)(?=\n|\Z)
    | (?P<escapes>(?<=[ =m])\$'(?:[^'\\]|\\.)*')
    | '[^']*' | "(?:[^"\\]|\\.)*" | \\. | (?<!\S)\#[^\n]*""",
    re.VERBOSE | re.DOTALL,
)


def folders_of_safe_git_writes(command: str, folder: Path) -> frozenset[Path]:
    """Return where git runs, if all that the command writes is the index, commits and new refs."""
    if "git" not in command:
        return frozenset()
    script = ParsedScript(_MESSAGE.sub(_without_message, command), frozenset([folder]))
    folders, writes = set[Path](), False
    for simple in script.commands:
        if not (script.understood and (words := _literal_words(simple))):
            return frozenset()
        if words[0] in _HARMLESS_PROGRAMS:
            continue
        if words[0] != "git" or any(word.startswith("--output") for word in words):
            return frozenset()
        target, arguments = _after_harmless_options(words[1:])
        subcommand = arguments[0] if arguments else ""
        if subcommand in _STAGING or _LOSES_NOTHING.fullmatch(_joined(arguments)):
            writes = True
        elif not (subcommand in _INSPECTING or _LISTS_REFS.fullmatch(_joined(arguments))):
            return frozenset()
        folders |= {start / target for start in simple.folders}
    names = " ".join(os.path.relpath(path, folder) for path in folders)
    is_expanded = any(mark in names for mark in (_PLACEHOLDER, "*", "?"))
    return frozenset(folders if writes and not is_expanded else ())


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
    return any(
        _prints_contents(without_global_options(words) or [""], part)
        for part in analysis.parts
        for words in _git_arguments(part)
    )


def _prints_contents(arguments: Sequence[str], part: CommandPart) -> bool:
    subcommand, *rest = arguments
    if _LOSES_NOTHING.fullmatch(_joined(arguments)):
        return False
    if any(map(_PATCH_OPTION.match, rest)):
        return True
    if subcommand != "diff":
        return subcommand not in _PRINTS_NO_CONTENTS
    options = {word for word in rest if word.startswith("-")} - {"--cached", "--staged"}
    if options and options <= _SUMMARIES:
        return False
    # Compared with the working tree, a hidden file is unchanged. A revision would show it.
    before_paths = takewhile(lambda word: word != "--", rest)
    return not all(
        word in _SUMMARIES
        or (
            not (word.startswith("-") or "--" in rest or " -C " in part.text)
            and all(os.path.lexists(folder / word) for folder in part.folders)
        )
        for word in before_paths
    )


def _git_arguments(part: CommandPart) -> Iterator[list[str]]:
    """Yield the words after `git` in each spelling of the part that begins with it."""
    spellings = (text.split() for text in (part.text, *part.aliases))
    return (words[1:] for words in spellings if words[:1] == ["git"])


def _without_message(match: re.Match[str]) -> str:
    """Replace a message in which the shell expands nothing, since the parser cannot read it."""
    text, is_quoted = match["text1"] or match["text2"] or "", match["q1"] or match["q2"]
    if not is_quoted and re.search(r"[$`\\]", text):
        return match[0]
    if match["end2"]:
        return match["rest"]
    return _PLACEHOLDER if match["substitution"] or match["escapes"] else match[0]


def _literal_words(command: SimpleCommand) -> list[str]:
    """Return nothing if the shell would expand a word, set a variable or write a file."""
    words = list(map(with_exit_status, command.words))
    is_plain = (
        command.understood
        and not command.outputs
        and all(word.literal for word in (*words, *command.assignments))
        and all(_IDENTITY.match(word.text) for word in command.assignments)
    )
    texts = (os.path.expanduser(w.text) if w.starts_with_tilde else w.text for w in words)  # noqa: PTH111
    return list(texts) if is_plain else []


def _after_harmless_options(arguments: list[str]) -> tuple[Path, list[str]]:
    """Return the folder that `-C` leads to, and the arguments from the first other one."""
    target = Path()
    while True:
        match arguments:
            case ["-C", name, *arguments]:
                target /= name
            case ["-c", setting, *rest] if _HARMLESS_SETTING.match(setting):
                arguments = rest
            case ["--no-pager", *arguments]:
                pass
            case _:
                return target, arguments


def _joined(arguments: Sequence[str]) -> str:
    return " ".join(re.sub(r"\s", "_", argument) for argument in arguments)
