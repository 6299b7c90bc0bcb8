"""Splits a shell command into parts to check. Anything unknown counts as not read-only."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from keel.permissions.shell.disk_probe import DiskProbe, UnprovenError
from keel.permissions.shell.git import without_global_options
from keel.permissions.shell.likely_paths import likely_reads, likely_writes
from keel.permissions.shell.patterns import is_activation, suggest_allow_pattern
from keel.permissions.shell.program_call import ProgramCall, resolve_argument
from keel.permissions.shell.read_only_programs import prove_read_only
from keel.permissions.shell.syntax import ParsedScript, SimpleCommand, WorkingFolders
from keel.permissions.shell.trees import TreeAccess, list_tree_access
from keel.permissions.shell.words import Word, join_words, with_exit_status
from keel.permissions.shell.wrappers import (
    inline_script,
    is_harmless_assignment,
    is_plain_assignment,
    unwrap_command,
)

_MAX_COMMAND_LENGTH = 20_000
_MAX_PARTS = 200
_MAX_WRAPPERS = 8
# To any other shell, the same text may mean something else.
_BASH_LIKE_SHELLS = ("bash", "sh", "dash", "zsh")
_NULL_DEVICE = Path("/dev/null")
# These write into the null device, where others would replace it.
_DISCARDS_OUTPUT = ("cp", "curl", "dd", "sort", "tee", "wget")
# To these, it makes no difference which number `$?` stands for.
_TAKES_EXIT_STATUS = ("echo", "printf", "exit", "test", "[")
# These run text, or change what later commands mean. The keywords show a misread structure.
_OPAQUE = frozenset(
    {"eval", "source", ".", "exec", "trap", "alias", "unalias", "hash", "enable", "builtin", "fc"}
    | {"export", "declare", "typeset", "local", "readonly", "unset", "read", "readarray", "let"}
    | {"mapfile", "getopts", "set", "shopt", "pushd", "popd", "bind", "compgen", "complete"}
    | {"coproc", "function", "select", "case", "esac", "if", "then", "elif", "else", "fi", "for"}
    | {"while", "until", "do", "done", "in", "{", "}", "!", "[[", "]]"}
)


@dataclass(frozen=True)
class CommandPart:
    """One simple command."""

    text: str
    """Its words, unquoted and without redirects. Empty for redirects that belong to no program.

    The variables that it sets come first, except those that are known to be harmless.
    """
    aliases: tuple[str, ...]
    """Other spellings, which a deny must catch too."""
    understood: bool
    """If this is false, an allow rule with a wildcard must not cover the part."""
    read_only: bool
    """True if it changes nothing, and prints no secret file that is not in `reads`."""
    reads: tuple[Path, ...]
    writes: tuple[Path, ...]
    pattern: str | None
    """The pattern that "always allow" offers, or None if a wildcard would allow anything."""
    indirect_reads: tuple[Path, ...] = ()
    """Files that it is known to print without naming them, as a recursive search does."""
    tree_access: TreeAccess = TreeAccess()  # noqa: RUF009 - immutable
    """The files inside the folders that it copies, moves or deletes."""
    source: str = ""
    """The command as it was written, with its quotes and redirects."""
    redirects: tuple[str, ...] = ()
    """Each redirect to or from a file, unquoted, as in `> out.txt`."""
    is_piped: bool = False
    folders: WorkingFolders = frozenset()
    """The folders that it may run in."""
    program: str = ""
    """Its first word, exactly as it would be looked up."""


@dataclass(frozen=True)
class CommandAnalysis:
    parts: tuple[CommandPart, ...]
    understood: bool
    """If this is false, the command may do more than its parts say, and none is read-only."""
    is_truncated: bool = False
    """The command is too long for all of its parts to be listed."""


def analyse_command(
    command: str, folder: Path, shell: str | None = None, *, inspect_files: bool = True
) -> CommandAnalysis:
    """Analyse a command. This can block for seconds, to ask git or ripgrep for file lists.

    Without `inspect_files` it only parses and expands globs, so a part whose proof needs a file
    list, such as `git diff`, is not read-only.
    """
    analyser = _Analyser(folder, DiskProbe(lists_trees=inspect_files))
    analyser.script(command, frozenset({folder}), ())
    if analyser.understood and PurePath(shell or "bash").name in _BASH_LIKE_SHELLS:
        return CommandAnalysis(tuple(analyser.parts), understood=True)
    parts = tuple(replace(part, read_only=False) for part in analyser.parts)
    return CommandAnalysis(parts, understood=False, is_truncated=analyser.is_truncated)


class _Analyser:
    def __init__(self, start: Path, disk: DiskProbe) -> None:
        self.parts: list[CommandPart] = []
        self.understood = True
        self.is_truncated = False
        self._start = start
        self._disk = disk

    def script(self, text: str, folders: WorkingFolders, outer: tuple[str, ...]) -> None:
        self.is_truncated |= len(text) > _MAX_COMMAND_LENGTH
        script = ParsedScript(text[:_MAX_COMMAND_LENGTH], folders)
        self.understood &= script.understood and len(text) <= _MAX_COMMAND_LENGTH
        for command in script.commands:
            self._command(command, outer)

    def _command(self, command: SimpleCommand, outer: tuple[str, ...]) -> None:
        """Add a command's parts. `outer` holds its spellings with each enclosing wrapper."""
        if len(self.parts) >= _MAX_PARTS or len(outer) > _MAX_WRAPPERS:
            self.understood, self.is_truncated = False, True
            return
        words, spelled = command.words, join_words(command.assignments + command.words)
        prefix = _significant_assignments(command)
        if prefix and not (words and all(map(is_plain_assignment, prefix))):
            command = replace(command, understood=False)
        if not words:
            self.parts.append(self._part(command, (spelled,)))
            return
        try:
            inner = unwrap_command(words)
        except UnprovenError:
            endings = (join_words(words[start:]) for start in range(1, min(len(words), 12)))
            self.parts.append(self._part(replace(command, understood=False), (*outer, *endings)))
            return
        script = inline_script(words)
        if script and (not script.literal or script.glob):
            command = replace(command, understood=False)
        if inner and inner[0].transparent:
            outer = (*outer, join_words(words)) if command.assignments else outer
        else:
            self.parts.append(self._part(command, (*outer, spelled)))
            command = replace(command, assignments=(), words=(), inputs=[], outputs=[])
        for wrapped in inner:
            # Some wrappers let `cd` move the shell, and some do not.
            self.understood &= join_words(wrapped.words[:1]) != "cd"
            understood = command.understood and wrapped.complete
            assignments = prefix + wrapped.assignments
            unwrapped = replace(
                command, assignments=assignments, words=wrapped.words, understood=understood
            )
            self._command(unwrapped, (*outer, spelled))
        if script and script.literal:
            self.script(script.text, command.folders, (*outer, spelled))

    def _part(self, command: SimpleCommand, spellings: tuple[str, ...]) -> CommandPart:
        if join_words(command.words[:1]) in _TAKES_EXIT_STATUS:
            command = replace(command, words=tuple(map(with_exit_status, command.words)))
        texts = [word.text for word in command.words]
        understood = command.understood and _is_plain(command.words)
        # An unknown variable can make a program do anything, so rules have to name it too.
        prefix = [word.text for word in _significant_assignments(command)] if understood else []
        proven = True
        reads: list[Path] = []
        writes: list[Path] = []
        indirect_reads: list[Path] = []
        tree_access = TreeAccess()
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
            understood &= not any(name.startswith("-") for name in call.glob_matches)
            reads += call.paths(sorted(call.glob_matches))
            reads += likely_reads(replace(call, arguments=tuple(prefix)))
            if (known := _proven_reads(call) if understood and not prefix else None) is None:
                proven = False
                writes += likely_writes(call)
                tree_access += list_tree_access(call)
            reads += likely_reads(call) if known is None else known
            indirect_reads += call.indirect_reads
        text = " ".join([*prefix, *texts])
        pattern = suggest_allow_pattern(texts)
        if texts and texts[0] in _DISCARDS_OUTPUT:
            writes = [path for path in writes if path != _NULL_DEVICE]
        if not proven and texts[0] in ("printf", "test", "["):
            understood = False  # These can set a variable or evaluate a subscript.
        return CommandPart(
            text=text,
            aliases=tuple(
                dict.fromkeys(s for s in (*spellings, *_other_spellings(texts)) if s != text)
            ),
            understood=understood,
            read_only=understood and proven and not writes,
            reads=tuple(path for path in dict.fromkeys(reads) if path != _NULL_DEVICE),
            writes=tuple(dict.fromkeys(writes)),
            pattern=" ".join([*prefix, pattern]) if understood and pattern else None,
            indirect_reads=tuple(indirect_reads),
            tree_access=tree_access,
            source=command.source,
            redirects=(
                *(f"> {word.text}" for word in command.outputs),
                *(f"< {word.text}" for word in command.inputs),
            ),
            is_piped=command.is_piped,
            folders=command.folders,
            program=texts[0] if texts else "",
        )

    def _call(self, words: tuple[Word, ...], folder: Path) -> ProgramCall:
        arguments: list[str] = []
        matched: set[str] = set()
        for word in words[1:]:
            if word.literal:
                expanded = self._disk.expand(word, folder)
                arguments += expanded
                if word.glob and expanded != [word.text]:
                    matched.update(expanded)
        program = words[0].text
        return ProgramCall(
            program, tuple(arguments), frozenset(matched), folder, self._start, self._disk
        )

    def _paths(self, words: list[Word], folder: Path) -> list[Path]:
        return [
            resolve_argument(folder, name) for w in words for name in self._disk.expand(w, folder)
        ]


def _significant_assignments(command: SimpleCommand) -> tuple[Word, ...]:
    return tuple(word for word in command.assignments if not is_harmless_assignment(word))


def _proven_reads(call: ProgramCall) -> list[Path] | None:
    try:
        return prove_read_only(call)
    except UnprovenError:
        return None


def _is_plain(words: tuple[Word, ...]) -> bool:
    if not words:
        return True
    if is_activation([word.text for word in words]):
        return all(word.literal for word in words)
    program = words[0]
    # With a space in it, a program's name would pass for another's with arguments.
    is_unusual = (
        program.glob or program.text in _OPAQUE or any(char in program.text for char in " \t\n=")
    )
    return not is_unusual and all(word.literal for word in words)


def _other_spellings(texts: list[str]) -> list[str]:
    if not texts:
        return []
    program, arguments = PurePath(texts[0]).name, texts[1:]
    bare = without_global_options(arguments) if program == "git" else arguments
    return [" ".join(texts), " ".join([program, *arguments]), " ".join([program, *bare])]
