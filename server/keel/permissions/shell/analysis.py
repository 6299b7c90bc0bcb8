"""Splits a shell command into the parts that are judged. What is not known is not read-only."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from keel.permissions.shell.call import Call, absolute
from keel.permissions.shell.disk import Disk, UnprovenError
from keel.permissions.shell.git import without_global_options
from keel.permissions.shell.patterns import pattern_for
from keel.permissions.shell.readers import proven_reads
from keel.permissions.shell.syntax import Command, Folders, Script
from keel.permissions.shell.trees import Reach, reach_of
from keel.permissions.shell.words import Word, joined
from keel.permissions.shell.wrappers import is_harmless, script_of, wrapped_by
from keel.permissions.shell.writers import likely_reads, likely_writes

_LONGEST_COMMAND = 20_000
_MOST_PARTS = 200
_MOST_WRAPPERS = 8
# To any other shell, the same text may mean something else.
_LIKE_BASH = ("bash", "sh", "dash", "zsh")
# These run text, or change what later commands mean. The keywords show a misread structure.
_OPAQUE = frozenset(
    {"eval", "source", ".", "exec", "trap", "alias", "unalias", "hash", "enable", "builtin", "fc"}
    | {"export", "declare", "typeset", "local", "readonly", "unset", "read", "readarray", "let"}
    | {"mapfile", "getopts", "set", "shopt", "pushd", "popd", "bind", "compgen", "complete"}
    | {"coproc", "function", "select", "case", "esac", "if", "then", "elif", "else", "fi", "for"}
    | {"while", "until", "do", "done", "in", "{", "}", "!", "[[", "]]"}
)


@dataclass(frozen=True)
class Part:
    """One simple command."""

    text: str
    """Its words, unquoted and without redirects. Empty for redirects that belong to no program."""
    aliases: tuple[str, ...]
    """Other spellings, which a deny must catch too."""
    understood: bool
    """If not, an allow rule with a wildcard must not cover it."""
    read_only: bool
    """It changes nothing, and prints no secret file that is not in `reads`."""
    reads: tuple[Path, ...]
    writes: tuple[Path, ...]
    pattern: str | None
    """What "always allow" offers. None where a wildcard would allow anything."""
    swept: tuple[Path, ...] = ()
    """Files that it is known to print without naming them, as a recursive search does."""
    reach: Reach = Reach()  # noqa: RUF009 - immutable
    """The files inside the folders that it copies, moves or deletes."""
    source: str = ""
    """The command as it was written, with its quotes and redirects."""
    redirects: tuple[str, ...] = ()
    """Each redirect to or from a file, unquoted, as in `> out.txt`."""
    is_piped: bool = False
    folders: Folders = frozenset()
    """Where it may run."""


@dataclass(frozen=True)
class Analysis:
    parts: tuple[Part, ...]
    understood: bool
    """If not, the command may do more than its parts say, and none of them is read-only."""
    is_truncated: bool = False
    """The command is too long for all of its parts to be listed."""


def analyse(command: str, folder: Path, shell: str | None = None) -> Analysis:
    """Blocks for a few seconds at worst: it may ask git or ripgrep which files they would print."""
    analyser = _Analyser(folder)
    analyser.script(command, frozenset({folder}), ())
    if analyser.understood and PurePath(shell or "bash").name in _LIKE_BASH:
        return Analysis(tuple(analyser.parts), understood=True)
    parts = tuple(replace(part, read_only=False) for part in analyser.parts)
    return Analysis(parts, understood=False, is_truncated=analyser.is_truncated)


class _Analyser:
    def __init__(self, start: Path) -> None:
        self.parts: list[Part] = []
        self.understood = True
        self.is_truncated = False
        self._start = start
        self._disk = Disk()

    def script(self, text: str, folders: Folders, outer: tuple[str, ...]) -> None:
        self.is_truncated |= len(text) > _LONGEST_COMMAND
        script = Script(text[:_LONGEST_COMMAND], folders)
        self.understood &= script.understood and len(text) <= _LONGEST_COMMAND
        for command in script.commands:
            self._command(command, outer)

    def _command(self, command: Command, outer: tuple[str, ...]) -> None:
        """`outer` holds the spellings with each wrapper around it."""
        if len(self.parts) >= _MOST_PARTS or len(outer) > _MOST_WRAPPERS:
            self.understood, self.is_truncated = False, True
            return
        words, spelled = command.words, joined(command.assignments + command.words)
        if not all(map(is_harmless, command.assignments)):
            command = replace(command, understood=False)
        if not words:
            self.parts.append(self._part(command, (spelled,)))
            return
        try:
            inner = wrapped_by(words)
        except UnprovenError:
            endings = (joined(words[start:]) for start in range(1, min(len(words), 12)))
            self.parts.append(self._part(replace(command, understood=False), (*outer, *endings)))
            return
        script = script_of(words)
        if script and (not script.literal or script.glob):
            command = replace(command, understood=False)
        if inner and inner[0].transparent:
            outer = (*outer, joined(words)) if command.assignments else outer
        else:
            self.parts.append(self._part(command, (*outer, spelled)))
            command = replace(command, assignments=(), words=(), inputs=[], outputs=[])
        for each in inner:
            # Some wrappers let `cd` move the shell, and some do not.
            self.understood &= joined(each.words[:1]) != "cd"
            understood = command.understood and each.complete
            self._command(
                replace(
                    command, assignments=each.assignments, words=each.words, understood=understood
                ),
                (*outer, spelled),
            )
        if script and script.literal:
            self.script(script.text, command.folders, (*outer, spelled))

    def _part(self, command: Command, spellings: tuple[str, ...]) -> Part:
        texts = [word.text for word in command.words]
        understood = command.understood and _is_plain(command.words)
        proven = True
        reads: list[Path] = []
        writes: list[Path] = []
        swept: list[Path] = []
        reach = Reach()
        for folder in sorted(command.folders):
            try:
                reads += self._paths(command.inputs, folder)
                writes += self._paths(command.outputs, folder)
                call = self._call(command.words, folder) if texts else None
            except UnprovenError:
                understood = False
                continue
            if call is None:
                continue
            # A file whose name starts with a dash becomes an option.
            understood &= not any(name.startswith("-") for name in call.matched)
            reads += call.paths(sorted(call.matched))
            if (known := _proven_reads(call) if understood else None) is None:
                proven = False
                writes += likely_writes(call)
                reach += reach_of(call)
            reads += likely_reads(call) if known is None else known
            swept += call.swept
        text = " ".join(texts)
        if not proven and texts[0] in ("printf", "test", "["):
            understood = False  # These can set a variable or evaluate a subscript.
        return Part(
            text=text,
            aliases=tuple(dict.fromkeys(s for s in (*spellings, *_respelled(texts)) if s != text)),
            understood=understood,
            read_only=understood and proven and not writes,
            reads=tuple(dict.fromkeys(reads)),
            writes=tuple(dict.fromkeys(writes)),
            pattern=pattern_for(texts) if understood else None,
            swept=tuple(swept),
            reach=reach,
            source=command.source,
            redirects=(
                *(f"> {word.text}" for word in command.outputs),
                *(f"< {word.text}" for word in command.inputs),
            ),
            is_piped=command.is_piped,
            folders=command.folders,
        )

    def _call(self, words: tuple[Word, ...], folder: Path) -> Call:
        arguments: list[str] = []
        matched: set[str] = set()
        for word in words[1:]:
            if word.literal:
                expanded = self._disk.expand(word, folder)
                arguments += expanded
                if word.glob and expanded != [word.text]:
                    matched.update(expanded)
        program = words[0].text
        return Call(program, tuple(arguments), frozenset(matched), folder, self._start, self._disk)

    def _paths(self, words: list[Word], folder: Path) -> list[Path]:
        return [absolute(folder, name) for w in words for name in self._disk.expand(w, folder)]


def _proven_reads(call: Call) -> list[Path] | None:
    try:
        return proven_reads(call)
    except UnprovenError:
        return None


def _is_plain(words: tuple[Word, ...]) -> bool:
    if not words:
        return True
    program = words[0]
    # With a space in it, a program's name would pass for another's with arguments.
    odd = program.glob or program.text in _OPAQUE or any(each in program.text for each in " \t\n=")
    return not odd and all(word.literal for word in words)


def _respelled(texts: list[str]) -> list[str]:
    if not texts:
        return []
    program, arguments = PurePath(texts[0]).name, texts[1:]
    bare = without_global_options(arguments) if program == "git" else arguments
    return [" ".join([program, *arguments]), " ".join([program, *bare])]
