"""Fits a model's new text into the place that matched. What it left alone keeps its bytes."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from keel.conversation.errors import ToolError
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.tools.editing.indents import INDENT_CHARS, best_shift, indent_of
from keel.tools.editing.matching import REPLACEMENT_CHAR, TextMatch
from keel.workspace.diffs import Splice
from keel.workspace.line_endings import line_ending_at, split_lines

_prompt = PromptFile("tools/matching")

_TOKEN = re.compile(r"\w+|\s+|.")
# Aligning is quadratic at worst. Past this, very common items are not used as landmarks.
_MOST_ALIGNED = 2000


class Replacement:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = split_lines(old), split_lines(new)
        self._blocks = _aligned(self._old, self._new).get_opcodes()
        self.differences: set[str] = set()
        """In words, how the places given to `at` differed from the old text."""

    def splice_at(self, text: str, match: TextMatch) -> Splice:
        start = self._start(text, match)
        found = text[start : match.end]
        own = split_lines(found)
        own_ends = [*re.findall(r"\r?\n", found), line_ending_at(text, match.end)]
        if not own[-1] and len(own) > 1:  # That last end is the next line's, not this text's.
            own_ends[-1] = own_ends[-2]
        differences = _differences(self._old, own, "\r\n" in found)
        self.differences |= differences
        pieces: list[str] = []
        for tag, i1, i2, j1, j2 in self._blocks:
            if tag == "equal":
                lines = own[i1:i2]
            else:
                lines = _with_own_marks(self._new[j1:j2], self._old[i1:i2], own[i1:i2])
                if _prompt("indentation") in differences:
                    lines = self._indented(lines, own)
            for number, line in enumerate(lines, i1):
                pieces += [line, own_ends[max(min(number, i2 - 1), 0)]]
        fitted = "".join(pieces[:-1])
        if sanitize_unicode(found) != found and fitted.count(REPLACEMENT_CHAR) > found.count(
            REPLACEMENT_CHAR
        ):
            raise ToolError(_prompt("bytes-lost"))
        return Splice(start, match.end, fitted)

    def _start(self, text: str, match: TextMatch) -> int:
        """A lone line quoted with too little indent matches exactly, yet has to be re-indented."""
        first, *rest = self._old
        if indent_of(first) and first.strip(INDENT_CHARS) and rest in ([], [""]):
            line_start = text.rfind("\n", 0, match.start) + 1
            if not text[line_start : match.start].strip(INDENT_CHARS):
                return line_start
        return match.start

    def _indented(self, lines: list[str], own: list[str]) -> list[str]:
        shift, indented = best_shift(self._old, own, self._new), []
        for line in lines:
            body = line.lstrip(INDENT_CHARS)
            if (indent := shift.apply(indent_of(line)) if body else line) is None:
                raise ToolError(_prompt("cannot-indent"))
            indented.append(indent + body)
        return indented


def add_loose_match_note(said: str, differences: set[str]) -> str:
    """Adds to a result that the match was loose, if it was."""
    if not differences:
        return said
    return f"{said} {_prompt('loose', differences=', '.join(sorted(differences)))}"


def _differences(old: list[str], own: list[str], crlf: bool) -> set[str]:
    differences = {_prompt("line-ends")} if crlf else set()
    for quoted, line in zip(old, own, strict=True):
        body, quoted_body = line.strip(INDENT_CHARS), quoted.strip(INDENT_CHARS)
        if body and indent_of(line) != indent_of(quoted):
            differences.add(_prompt("indentation"))
        if line[len(line.rstrip(INDENT_CHARS)) :] != quoted[len(quoted.rstrip(INDENT_CHARS)) :]:
            differences.add(_prompt("trailing-space"))
        for seen, actual in zip(quoted_body, body, strict=True):
            if seen != actual:
                differences.add(
                    _prompt("bytes") if seen == REPLACEMENT_CHAR else _prompt("punctuation")
                )
    return differences


def _with_own_marks(new: list[str], old: list[str], own: list[str]) -> list[str]:
    """Within changed lines too, the quotes, dashes and stray bytes that stay are the file's."""
    quoted = "\n".join(old)
    # The same length as `quoted`: each mark stands for one character.
    actual = "\n".join(
        theirs.replace(theirs.strip(INDENT_CHARS), ours.strip(INDENT_CHARS), 1)
        for theirs, ours in zip(old, own, strict=True)
    )
    if not new or actual == quoted:
        return new
    before, after = _TOKEN.findall(quoted), _TOKEN.findall("\n".join(new))
    kept = [actual[token.start() : token.end()] for token in _TOKEN.finditer(quoted)]
    for i, j, size in _aligned(before, after).get_matching_blocks():
        after[j : j + size] = kept[i : i + size]
    return "".join(after).split("\n")


def _aligned(old: Sequence[str], new: Sequence[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, old, new, autojunk=len(old) + len(new) > _MOST_ALIGNED)
