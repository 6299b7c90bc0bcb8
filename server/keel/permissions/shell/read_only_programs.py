"""Lists the programs that are known to be read-only, and the options for which that holds."""

import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from keel.permissions.shell.disk_probe import is_folder
from keel.permissions.shell.git import prove_git_read_only
from keel.permissions.shell.options import parse_options
from keel.permissions.shell.program_call import ProgramCall, require
from keel.permissions.shell.searches import prove_grep_read_only, prove_ripgrep_read_only

_HEAD_TAIL_OPTIONS = "-qv -# -cn= --bytes= --lines= --quiet"
# Their operands are files.
_FILE_PROGRAMS = {
    "cat": "-AbeEnstTuv --number",
    "cmp": "-bls",
    "comm": "-123",
    "cut": "-ns -bcdf= --bytes= --characters= --delimiter= --fields= --complement",
    "df": "-hHikPT",
    "du": "-achkmsx -d= --max-depth= --apparent-size --exclude= --summarize --human-readable",
    "file": "-bhiL --brief --mime --mime-type --mime-encoding",
    "head": _HEAD_TAIL_OPTIONS,
    "ls": "-1aAcCdfFgGhiklmnopqrRsStuUvxX --all --almost-all --color? --group-directories-first"
    " --human-readable --full-time --sort= --time-style=",
    "md5sum": "-b",
    "nl": "-bnsvw=",
    "od": "-bcdovx -AjNt=",
    "paste": "-s -d=",
    "readlink": "-efmn",
    "realpath": "-emsq",
    "sha1sum": "-b",
    "sha256sum": "-b",
    "sort": "-bdfghMnrsuVz -kt= --key= --numeric-sort --reverse --unique",
    "stat": "-fL -c= --format= --printf=",
    "tac": "",
    "tail": _HEAD_TAIL_OPTIONS,
    "tree": "-adfFhipsCD -ILP= --dirsfirst --gitignore --noreport --prune",
    "wc": "-clLmw --bytes --chars --lines --words",
}
# Their operands are text.
_TEXT_PROGRAMS = {
    "basename": "-a -s=",
    "command": "-vV",
    "dirname": "",
    "false": "",
    "id": "-gGnu",
    "nproc": "",
    "pwd": "-LP",
    "seq": "-w -fs=",
    "sleep": "",
    "tr": "-cCds",
    "true": "",
    "type": "-apPt",
    "uname": "-amnoprsv",
    "which": "-a",
    "whoami": "",
}
_TREE_CLUSTER = re.compile(r"-\w*[ILP]\D")
_ADDRESS = r"(?:[0-9]+|\$|/(?:[^/\\\[\n]|\\.|\[[^]\[/\\\n]++(?<!\^)\])*+/)"
_SED_PRINT = rf" *+(?:{_ADDRESS}(?:,(?:{_ADDRESS}|\+[0-9]+))?)? *+!?[pdq=] *"
_SED_REPLACE = r" *s/(?:[^/\\\[\n]|\\.)*+/(?:[^/\\\n]|\\.)*+/[gp]* *"
_SED_SCRIPT = re.compile(rf"(?:(?:{_SED_PRINT}|{_SED_REPLACE})(?:;|\Z))++")
_JQ_REACHES_OUT = re.compile(r"(?<![\w.])env\b|\bENV\b|\b(?:import|include|modulemeta)\b|\d\.env")
_FIND_FLAG = re.compile(
    r"[()!]|-(?:a|and|o|or|not|print0?|ls|prune|quit|empty|depth|xdev|readable|executable|true)"
)
_FIND_TEST = re.compile(
    r"-(?:i?name|i?path|i?regex|type|m(?:ax|in)depth|size|[acm](?:time|min)|perm|user|printf)"
)


def prove_read_only(call: ProgramCall) -> list[Path]:
    """Return the paths that the call reads. Raise `UnprovenError` if it may do anything else."""
    if call.program in _FILE_PROGRAMS:
        parsed = parse_options(call.arguments, _FILE_PROGRAMS[call.program])
        # In a cluster such as `-Io`, tree takes the value from the next argument and reads on.
        require(call.program != "tree" or not any(map(_TREE_CLUSTER.match, call.arguments)))
        lists_folder = call.program in ("ls", "du", "tree")
        return call.files(parsed) or ([call.folder] if lists_folder else [])
    if call.program in _TEXT_PROGRAMS:
        parse_options(call.arguments, _TEXT_PROGRAMS[call.program])
        return []
    require(call.program in _SPECIAL_CASES)
    return _SPECIAL_CASES[call.program](call)


def _date(call: ProgramCall) -> list[Path]:
    require(all(word.startswith("+") for word in parse_options(call.arguments, "-uR -I?").operands))
    return []


def _diff(call: ProgramCall) -> list[Path]:
    parsed = parse_options(call.arguments, "-abBciNpqsuwy -U= --brief --color? --unified?")
    files = call.files(parsed)
    require(not any(map(is_folder, files)))
    return files


def _exit(call: ProgramCall) -> list[Path]:
    require(all(map(str.isdecimal, call.arguments)))  # Zsh evaluates anything else.
    return []


def _find(call: ProgramCall) -> list[Path]:
    roots = list(takewhile(lambda word: word[:1] not in ("-", "(", "!"), call.arguments))
    rest = iter(call.arguments[len(roots) :])
    for argument in rest:
        if _FIND_TEST.fullmatch(argument):
            next(rest, None)
        else:
            require(_FIND_FLAG.fullmatch(argument))
    return call.paths(roots or ["."])


def _jq(call: ProgramCall) -> list[Path]:
    parsed = parse_options(
        call.arguments,
        "-acCejMnrRsS --compact-output --raw-output --slurp --sort-keys --null-input --tab",
    )
    for program in parsed.operands[:1]:
        require(program not in call.glob_matches and not _JQ_REACHES_OUT.search(program))
    return call.files(parsed, skip=1)


def _printf(call: ProgramCall) -> list[Path]:
    # Both `-v` and `%n` set a variable.
    for form in call.arguments[:1]:
        plain = re.sub(r"%[-+ #0-9.]*+[%bcdfgiosuxX]", "", form)
        require(not form.startswith("-") and "%" not in plain and form not in call.glob_matches)
    return []


def _sed(call: ProgramCall) -> list[Path]:
    parsed = parse_options(call.arguments, "-nEr -e= --quiet")
    scripts = parsed.values("-e") or parsed.operands[:1]
    require(not (parsed.has("-e") and "-e" in parsed.after_first_operand))
    require(all(_SED_SCRIPT.fullmatch(word) and word not in call.glob_matches for word in scripts))
    return call.files(parsed, skip=0 if parsed.has("-e") else 1)


def _test(call: ProgramCall) -> list[Path]:
    # `-v` evaluates a subscript, which can run a command.
    options = [word for word in call.arguments if word.startswith("-")]
    require(all(re.fullmatch(r"-(?:[adefhLnorswxz]|eq|ne|[lg][te])", word) for word in options))
    pairs = zip(call.arguments, call.arguments[1:], strict=False)
    return call.paths(name for option, name in pairs if re.fullmatch("-[adefhLrswx]", option))


def _uniq(call: ProgramCall) -> list[Path]:
    parsed = parse_options(call.arguments, "-cdiu -fs= --count", in_order=True)
    require(len(parsed.operands) < 2)  # A second one is written.
    return call.paths(parsed.operands)


_SPECIAL_CASES: dict[str, Callable[[ProgramCall], list[Path]]] = {
    ":": lambda _: [],
    "[": _test,
    "cd": lambda call: call.paths(call.arguments or [str(Path.home())]),
    "date": _date,
    "diff": _diff,
    "echo": lambda _: [],
    "egrep": prove_grep_read_only,
    "exit": _exit,
    "fgrep": prove_grep_read_only,
    "find": _find,
    "git": prove_git_read_only,
    "grep": prove_grep_read_only,
    "jq": _jq,
    "printf": _printf,
    "rg": prove_ripgrep_read_only,
    "sed": _sed,
    "test": _test,
    "uniq": _uniq,
}
