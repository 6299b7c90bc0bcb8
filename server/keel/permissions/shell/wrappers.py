"""Recognises programs that run another command, and variables that are safe to set for one."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath

from keel.permissions.shell.options import parse_options
from keel.permissions.shell.program_call import require
from keel.permissions.shell.words import Word

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})
# These change how a command runs and not what it may do, so it is judged in their place.
_TRANSPARENT = {
    "command": "",
    "env": "",
    "nice": "-n= -#",
    "nohup": "",
    "stdbuf": "-ioe=",
    "time": "-p",
    "timeout": "-ks= --kill-after= --signal= --foreground --preserve-status",
}
WRAPPERS = _TRANSPARENT | {
    "builtin": "",
    "doas": "-n -u=",
    "exec": "",
    "setsid": "-fw",
    "sudo": "-EHn -gu=",
    "xargs": "-0rtx -ILPdns= --null --no-run-if-empty --max-args= --max-procs=",
}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_HARMLESS_ASSIGNMENT = re.compile(
    r"(?:CI|DEBUG|LANG|LC_ALL|LC_COLLATE|LC_CTYPE|TZ|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|NODE_ENV"
    r"|RAILS_ENV|RUST_LOG|RUST_BACKTRACE|CGO_ENABLED|GOOS|GOARCH|PYTHONUNBUFFERED|PYTHONHASHSEED"
    r"|PYTHONDONTWRITEBYTECODE|PYTHONUTF8|PYTHONFAULTHANDLER|VERBOSE|LOG_?LEVEL|PORT|SEED"
    r"|(?:APP|FLASK|DJANGO|RACK|MIX)_(?:ENV|DEBUG))=[\w.,:=+-]*(?:/\w+)?"
)
# With a space or a wildcard in its value, a prefix would pass for another command in a pattern.
# The excluded variables choose the program, or change what the shell or git reads.
_PLAIN_ASSIGNMENT = re.compile(
    r"(?!(?i:c?d?path|fpath|home|ifs|env|ps4|shellopts|zdotdir)=|LD_|DYLD_|BASH|GIT_)"
    r"[A-Za-z_]\w*=[\w.,:=+/@%-]*",
    re.ASCII,
)


@dataclass(frozen=True)
class WrappedCommand:
    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    transparent: bool = False
    complete: bool = True
    """False if it gets more arguments when it runs."""


def unwrap_command(words: tuple[Word, ...]) -> list[WrappedCommand]:
    """Return the inner commands. Raise `UnprovenError` if it is unclear where one starts."""
    program, texts = PurePath(words[0].text).name, [word.text for word in words[1:]]
    if program == "find":
        starts = (index for index, word in enumerate(words, 1) if word.text in _FIND_ACTIONS)
        actions = (takewhile(lambda w: w.text not in (";", "+"), words[i:]) for i in starts)
        return [WrappedCommand(tuple(action), complete=False) for action in actions]
    if program not in WRAPPERS or (program == "command" and texts[:1] in (["-v"], ["-V"])):
        return []
    start = len(words) - len(parse_options(texts, WRAPPERS[program], in_order=True).operands)
    if program == "timeout":
        start += 1  # Skip its duration.
    assignments: tuple[Word, ...] = ()
    if program in ("env", "sudo", "time"):
        assignments = tuple(takewhile(lambda word: "=" in word.text, words[start:]))
    require(all(word.literal and not word.glob for word in words[:start]))
    inner = words[start + len(assignments) :]
    transparent = words[0].text in _TRANSPARENT
    return [WrappedCommand(inner, assignments, transparent, program != "xargs")] if inner else []


def inline_script(words: tuple[Word, ...]) -> Word | None:
    """Return the script that `sh -c` or `eval` would run."""
    program = PurePath(words[0].text).name
    if program == "eval":
        return Word(" ".join(w.text for w in words[1:]), all(w.literal for w in words))
    if program in SHELLS:
        for index, word in enumerate(words):
            if re.fullmatch(r"-[abd-zA-Z]*c[a-zA-Z]*", word.text):
                return next((w for w in words[index:] if not w.text.startswith("-")), None)
    return None


def is_harmless_assignment(assignment: Word) -> bool:
    return assignment.literal and bool(_HARMLESS_ASSIGNMENT.fullmatch(assignment.text))


def is_plain_assignment(assignment: Word) -> bool:
    """True if a rule or an approval can name the assignment as the start of a command."""
    return assignment.literal and bool(_PLAIN_ASSIGNMENT.fullmatch(assignment.text))
