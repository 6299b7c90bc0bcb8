"""Lists the files that a command reads or changes by naming a folder above them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from keel.permissions.shell.disk_probe import UnprovenError, is_folder
from keel.permissions.shell.likely_paths import destination_operands, find_operands
from keel.permissions.shell.program_call import ProgramCall

_RECURSIVE = re.compile(r"-[a-zA-Z]*[rRa]|--(?:recursive|archive)")
_FILTER = re.compile(r"--(?:exclude|include|filter|files-from)|-[xX]\Z")
_TAR_CREATES = re.compile(r"-?[a-zA-Z]*c|--create")


@dataclass(frozen=True, slots=True)
class TreeAccess:
    reads: tuple[Path, ...] = ()
    writes: tuple[Path, ...] = ()
    known: tuple[bool, ...] = ()
    """For each folder that the command may run in, whether all of its files are listed."""

    @property
    def is_complete(self) -> bool:
        return bool(self.known) and all(self.known)

    def __add__(self, other: "TreeAccess") -> "TreeAccess":
        return TreeAccess(
            self.reads + other.reads, self.writes + other.writes, self.known + other.known
        )


def list_tree_access(call: ProgramCall) -> TreeAccess:
    """List the files. A folder that is too large gives a partial, incomplete result."""
    reads: list[Path] = []
    writes: list[Path] = []
    try:
        is_known = _list_files(call, reads, writes)
    except UnprovenError:
        is_known = False
    return TreeAccess(tuple(reads), tuple(writes), (is_known,))


def _list_files(call: ProgramCall, reads: list[Path], writes: list[Path]) -> bool:
    program, arguments = PurePath(call.program).name, call.arguments
    if program == "git" and arguments[:1] in (("rm",), ("mv",)):
        program, arguments = arguments[0], arguments[1:]
    operands = find_operands(arguments)
    is_recursive = program == "mv" or any(map(_RECURSIVE.match, arguments))
    if any(map(_FILTER.match, arguments)):  # Only the program knows what its filters leave out.
        return False
    if program in ("rm", "chmod", "chown", "chgrp") and is_recursive:
        for folder in _folders(call, operands):
            _walk(call, folder, writes)
    elif program in ("cp", "mv", "rsync", "scp") and is_recursive:
        targets = destination_operands(call, operands)
        for name in operands:
            for source in _folders(call, [] if name in targets else [name]):
                start = len(reads)
                _walk(call, source, reads)
                if program == "mv":
                    writes += reads[start:]
                for target in call.paths(targets):
                    endings = ("/.", "/") if program == "rsync" else ("/.",)
                    only_contents = PurePath(name).name == "" or name.endswith(endings)
                    destination = Path(os.path.realpath(target))
                    if is_folder(target) and not only_contents and "-T" not in arguments:
                        destination /= PurePath(name).name
                    writes += [destination / file.relative_to(source) for file in reads[start:]]
        return not any(argument.startswith("--delete") for argument in arguments)
    elif (program in ("zip", "diff", "grep", "egrep", "fgrep") and is_recursive) or (
        program == "tar"
        and arguments
        and _TAR_CREATES.match(arguments[0])
        and "-C" not in arguments
    ):
        searches_here = program.endswith("grep") and len(operands) < 2
        for folder in _folders(call, ["."] if searches_here else operands):
            _walk(call, folder, reads)
    else:  # These do not go into a folder that they name.
        return program in ("cp", "scp", "mkdir", "rmdir", "touch")
    return True


def _folders(call: ProgramCall, names: list[str]) -> list[Path]:
    """Return the named folders. A link to a folder counts only with a trailing slash."""
    return [
        Path(os.path.realpath(call.folder / name))
        for name in names
        if is_folder(call.folder / name)
        and (name.endswith(("/", "/.")) or not (call.folder / name).is_symlink())
    ]


def _walk(call: ProgramCall, folder: Path, files: list[Path]) -> None:
    for entry in call.disk.walk_files(folder, lambda _: False):
        files.append(Path(entry.path))
