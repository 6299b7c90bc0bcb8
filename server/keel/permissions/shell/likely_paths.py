"""Guesses the paths that a command touches when it is not proven read-only."""

import os
import re
from pathlib import Path, PurePath

from keel.permissions.shell.disk_probe import is_folder
from keel.permissions.shell.program_call import ProgramCall

_WRITE_ALL = frozenset(
    {"rm", "rmdir", "unlink", "shred", "mkdir", "touch", "tee", "truncate", "trash"}
)
_GIT_WRITERS = ("rm", "mv", "restore", "checkout", "clean")
_WRITE_AFTER_MODE = frozenset({"chmod", "chown", "chgrp"})
_WRITE_LAST = frozenset({"cp", "mv", "ln", "install", "rsync"})
_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--i")
_OUTPUT_OPTIONS = {
    "sort": ("-o", "--output"),
    "git": ("--output",),
    "tree": ("-o",),
    "curl": ("-o", "--output"),
    "wget": ("-O", "--output-document"),
    "unzip": ("-d",),
}


def likely_reads(call: ProgramCall) -> list[Path]:
    """Return every argument or option value that looks like a path or names a file."""
    values = (re.sub(r"\A(?:-*[\w-]+=@?|-[a-zA-Z]|@)", "", word) for word in call.arguments)
    whole = (word for word in call.arguments if not word.startswith("-"))
    revised = (word.rpartition(":")[2] for word in call.arguments if call.program == "git")
    names = dict.fromkeys([*whole, *values, *(n for n in revised if not n.startswith("/"))])
    return call.paths(
        name
        for name in names
        if os.path.lexists(call.folder / name)
        or re.fullmatch(r"\.[\w.-]+|[\w.@+-]*(?:/[\w.@+-]*)+", name)
    )


def likely_writes(call: ProgramCall) -> list[Path]:
    program, operands = PurePath(call.program).name, find_operands(call.arguments)
    if program in _WRITE_ALL:
        return call.paths(operands)
    if program in _WRITE_AFTER_MODE:
        # A mode such as `-x` looks like an option.
        has_mode = bool(operands) and call.arguments[0] == operands[0]
        files = operands[1:] if has_mode or len(operands) > 1 else operands
        return call.existing_paths(operands[:1]) + call.paths(files)
    if program in _WRITE_LAST:
        return _destinations(call, operands) + call.paths(operands if program == "mv" else [])
    if program in ("sed", "perl") and any(map(_IN_PLACE.match, call.arguments)):
        return call.existing_paths(operands)
    if program == "git" and call.arguments[:1] and call.arguments[0] in _GIT_WRITERS:
        return (call.paths if operands[0] == "mv" else call.existing_paths)(operands[1:])
    if program in ("gzip", "gunzip", "bzip2", "xz", "patch"):
        prints = any(re.match(r"-[a-z]*[ck]|--stdout", option) for option in call.arguments)
        files = operands[:1] if program == "patch" else operands
        return [] if prints else call.existing_paths(files)
    if program == "uniq":
        return call.paths(operands[1:][-1:])
    if program == "dd":
        return call.paths(word[3:] for word in operands if word.startswith("of="))
    if program == "find" and "-delete" in call.arguments:
        return call.existing_paths(operands) or [call.folder]
    return call.paths(_values(call.arguments, _OUTPUT_OPTIONS.get(program, ())))


def destination_operands(call: ProgramCall, operands: list[str]) -> list[str]:
    """Return the operand that a copy or a move goes to."""
    options = () if PurePath(call.program).name == "rsync" else ("-t", "--target-directory")
    return _values(call.arguments, options) or operands[-1:]


def _destinations(call: ProgramCall, operands: list[str]) -> list[Path]:
    targets = destination_operands(call, operands)
    sources = [PurePath(word).name for word in operands if word not in targets]
    return [
        path
        for target in call.paths(targets)
        for path in ([target / name for name in sources] if is_folder(target) else []) or [target]
    ]


def find_operands(arguments: tuple[str, ...]) -> list[str]:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [word for word in arguments[:end] if not word.startswith("-")] + [*arguments[end + 1 :]]


def _values(arguments: tuple[str, ...], options: tuple[str, ...]) -> list[str]:
    return [
        argument.removeprefix(option).removeprefix("=") or following
        for argument, following in zip(arguments, [*arguments[1:], ""], strict=False)
        for option in options
        if argument.startswith(option)
    ]
