"""Finds the simple commands in a script, and the folders that each may run in.

The parser is trusted for structure alone. Words are read again from the text, and whatever it
skipped between them must be blank.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from keel.permissions.shell.words import Word, parse_word

if TYPE_CHECKING:
    from tree_sitter import Language, Node

WorkingFolders = frozenset[Path]

_MAX_FOLDERS = 16
_MAX_DEPTH = 100
_SEQUENCES = frozenset(
    {"program", "compound_statement", "do_group", "if_statement", "elif_clause", "else_clause"}
    | {"subshell", "pipeline", "while_statement", "command_substitution", "process_substitution"}
)
_SIMPLE = frozenset(
    {"command", "test_command", "declaration_command", "unset_command"}
    | {"variable_assignment", "variable_assignments"}
)
_REDIRECTS = frozenset({"file_redirect", "herestring_redirect", "heredoc_redirect"})
_PUNCTUATION = frozenset(
    {";", "&", "|", "|&", "(", ")", "{", "}", "$(", "<(", ">(", "`"}
    | {"if", "then", "elif", "else", "fi", "while", "until", "do", "done"}
)
_REDIRECT = re.compile(r"(?:[0-9]?(<<<|>>|>\||[<>]&?)|(&>>?))[ \t]*(.*)", re.DOTALL)
# A loop must not set a variable that programs read, such as `PATH` or `http_proxy`.
_LOOP_VARIABLE = re.compile(r"(?!c?d?path|fpath)[a-z][a-z0-9]*")


@dataclass
class SimpleCommand:
    folders: WorkingFolders
    assignments: tuple[Word, ...] = ()
    words: tuple[Word, ...] = ()
    inputs: list[Word] = field(default_factory=list)
    outputs: list[Word] = field(default_factory=list)
    understood: bool = True
    source: str = ""
    """The command as it was written, with its quotes and redirects."""
    is_piped: bool = False
    """True if its input comes from a pipe."""


class ParsedScript:
    def __init__(self, text: str, folders: WorkingFolders) -> None:
        from tree_sitter import Parser

        self.commands: list[SimpleCommand] = []
        self._source = text.replace("\0", "?").encode(errors="replace")
        root = Parser(_bash()).parse(self._source).root_node
        around = self._source[: root.start_byte] + self._source[root.end_byte :]
        self.understood = not (root.has_error or around.strip(b" \t\n") or _is_ambiguous(text))
        self._visit(root, folders, [], 0)

    def _visit(
        self, node: Node, folders: WorkingFolders, redirects: list[Node], depth: int
    ) -> tuple[WorkingFolders, WorkingFolders]:
        """Return the folders that the shell may be in if the node succeeds, and if it fails.

        The parser hangs `redirects` on a whole chain or pipe, while they belong to its end.
        """
        children, depth = node.children, depth + 1
        if depth > _MAX_DEPTH or len(folders) > _MAX_FOLDERS:
            self.understood = False
            folders = frozenset(sorted(folders)[:_MAX_FOLDERS])
            if depth > _MAX_DEPTH:
                return folders, folders
        if node.type in _SIMPLE:
            return self._visit_simple(_pieces(node) + redirects, folders, depth)
        self.understood &= all(
            not self._between(*pair).strip(b" \t\n") for pair in pairwise(children)
        )
        if node.type == "redirected_statement":
            if children[0].type in _REDIRECTS:
                return self._visit_simple(children + redirects, folders, depth)
            self.understood &= b"\n" not in self._between(*children[:2])
            return self._visit(children[0], folders, children[1:] + redirects, depth)
        if node.type == "list" and len(children) == 3:
            passed, failed = self._visit(children[0], folders, [], depth)
            if children[1].type == "&&":
                passed, later = self._visit(children[2], passed, redirects, depth)
                return passed, failed | later
            later, failed = self._visit(children[2], failed, redirects, depth)
            return passed | later, failed
        if node.type == "negated_command":
            passed, failed = self._visit(children[-1], folders, redirects, depth)
            return passed | failed, passed | failed
        if redirects and node.type != "pipeline":
            self._visit_simple(redirects, folders, depth)
            redirects = []
        if node.type == "for_statement":
            children = self._loop_body(node, folders, depth)
        elif node.type not in _SEQUENCES:
            self.understood = False
        after = folders
        for child in children:
            if child.is_named:
                child_redirects = redirects if child == children[-1] else []
                passed, failed = self._visit(child, after, child_redirects, depth)
                # The parser puts all of `cd a && b 2>&1` at the start of a pipe that follows it.
                if node.type == "pipeline" and child != children[0] and passed != after:
                    self.understood = False  # Shells differ in whether a pipe's end moves them.
                after |= passed | failed
            elif child.type not in _PUNCTUATION:
                self.understood = False
        if node.type in ("for_statement", "while_statement") and after != folders:
            self.understood = False  # Each round would start somewhere else.
        return (folders, folders) if node.type == "subshell" else (after, after)

    def _loop_body(self, loop: Node, folders: WorkingFolders, depth: int) -> list[Node]:
        self.understood &= bool(_LOOP_VARIABLE.fullmatch(self._text(loop.children[1])))
        for value in loop.children[2:-1]:
            if value.is_named and not self._word(value, folders, depth).literal:
                self.understood = False
        return loop.children[-1:]

    def _visit_simple(
        self, nodes: list[Node], folders: WorkingFolders, depth: int
    ) -> tuple[WorkingFolders, WorkingFolders]:
        command = SimpleCommand(folders, source=" ".join(map(self._text, nodes)))
        before_it = self._source[: nodes[0].start_byte].rstrip(b" \t\n\\({") if nodes else b""
        command.is_piped = before_it.endswith((b"|", b"|&")) and not before_it.endswith(b"||")
        self.commands.append(command)
        for before, node in pairwise(nodes):
            self._check_gap(before, node)
        for node in nodes:
            if node.type in _REDIRECTS:
                self._redirect(node, command, depth)
            elif node.type == "variable_assignment" and not command.words:
                command.assignments += (self._word(node, folders, depth),)
            else:
                command.words += (self._word(node, folders, depth),)
        if not command.words or command.words[0].text != "cd":
            return folders, folders
        if (target := cd_target(command.words)) is None:
            self.understood = False
            return folders, folders
        # `cd` drops `..` together with the name before it, and follows links if that fails.
        moved = {Path(os.path.normpath(folder / target)) for folder in folders}
        real = {Path(os.path.realpath(folder / target)) for folder in folders}
        return frozenset(moved | real - {Path(os.path.realpath(path)) for path in moved}), folders

    def _redirect(self, node: Node, command: SimpleCommand, depth: int) -> None:
        # The parser takes the arguments after a redirect for more of its targets.
        named = [child for child in node.named_children if child.type != "file_descriptor"]
        closes = any(child.type in (">&-", "<&-") for child in node.children)
        if node.type == "heredoc_redirect" or closes or not named:
            self.understood = False
            self._visit_nested(node, command.folders, depth)
            for child in named:  # In `cat <<EOF > file`, the parser puts it inside the heredoc.
                if child.type == "file_redirect":
                    self._redirect(child, command, depth)
            return
        for before, after in pairwise(named):
            self._check_gap(before, after)
        target, *arguments = (self._word(child, command.folders, depth) for child in named)
        command.words += tuple(arguments)
        match = _REDIRECT.fullmatch(self._source[node.start_byte : named[0].end_byte].decode())
        if not match or match[3] != self._text(named[0]) or not target.literal:
            self.understood = command.understood = False
            return
        operator = match[1] or match[2]
        if operator.endswith("&"):
            self.understood &= bool(re.fullmatch("[0-9]", target.text))
        if target.text.startswith(("/dev/tcp/", "/dev/udp/")):  # Bash opens a connection.
            self.understood = command.understood = False
        duplicates = operator.endswith("&") and target.text.isdecimal()
        if not (duplicates or operator == "<<<" or target.text == "/dev/null"):
            (command.outputs if ">" in operator else command.inputs).append(target)

    def _word(self, node: Node, folders: WorkingFolders, depth: int) -> Word:
        self._visit_nested(node, folders, depth)
        return parse_word(self._text(node))

    def _visit_nested(self, node: Node, folders: WorkingFolders, depth: int) -> None:
        """Visit the commands that are nested inside a word or a heredoc."""
        pending = [node]
        while pending:
            inner = pending.pop()
            if inner.type in _SEQUENCES or inner.type == "command":
                # Between backticks the shell reads backslashes twice.
                self.understood &= not re.match(r"(?s)`.*\\", self._text(inner))
                self._visit(inner, folders, [], depth)
            else:
                pending += reversed(inner.children)

    def _check_gap(self, before: Node, after: Node) -> None:
        gap = self._between(before, after)
        # Bash takes digits or `{name}` that touch a redirect for its descriptor.
        touches = (
            after.type in _REDIRECTS
            and self._text(after).startswith(("<", ">", "&"))
            and not re.search(r"(?:\A|[\s<>])[0-9]+\Z|\}\Z", self._text(before))
        )
        self.understood &= not gap.strip(b" \t") and bool(gap or touches)

    def _between(self, before: Node, after: Node) -> bytes:
        return self._source[before.end_byte : after.start_byte]

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")


def cd_target(words: tuple[Word, ...]) -> Path | None:
    if len(words) == 1:
        return Path.home()
    target = words[1]
    if len(words) > 2 or not target.literal or target.glob or target.text.startswith("-"):
        return None
    return Path(f"{Path.home()}{target.text[1:]}" if target.starts_with_tilde else target.text)


def _pieces(node: Node) -> list[Node]:
    """Return a simple command's words and redirects, flattening the tree inside `[ ]`."""
    if node.type == "variable_assignment":
        return [node]
    pieces, pending = [], node.children[::-1]
    while pending:
        child = pending.pop()
        if child.type in ("unary_expression", "binary_expression"):
            pending += reversed(child.children)
        else:
            pieces.append(child)
    return pieces


def _is_ambiguous(text: str) -> bool:
    """True if there is a line continuation, or a character that could be taken for a space."""
    return "\\\n" in text or not text.replace("\n", "").replace("\t", "").isprintable()


@cache
def _bash() -> Language:
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
