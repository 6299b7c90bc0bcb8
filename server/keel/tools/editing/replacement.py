"""Fits a model's new text into the place that matched. Unchanged parts keep their bytes."""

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
_MAX_ALIGNED_ITEMS = 2000


class Replacement:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = split_lines(old), split_lines(new)
        self._blocks = _aligned(self._old, self._new).get_opcodes()
        self.differences: set[str] = set()
        """The ways in which the matches differed from the old text, in words for the model."""

    def splice_at(self, text: str, match: TextMatch) -> Splice:
        start = self._start(text, match)
        matched = text[start : match.end]
        file_lines = split_lines(matched)
        endings = [*re.findall(r"\r?\n", matched), line_ending_at(text, match.end)]
        if not file_lines[-1] and len(file_lines) > 1:  # The last ending belongs to the next line.
            endings[-1] = endings[-2]
        differences = _differences(self._old, file_lines, "\r\n" in matched)
        self.differences |= differences
        pieces: list[str] = []
        for tag, i1, i2, j1, j2 in self._blocks:
            if tag == "equal":
                lines = file_lines[i1:i2]
            else:
                lines = _keep_punctuation(self._new[j1:j2], self._old[i1:i2], file_lines[i1:i2])
                if _prompt("indentation") in differences:
                    lines = self._reindent(lines, file_lines)
            for number, line in enumerate(lines, i1):
                pieces += [line, endings[max(min(number, i2 - 1), 0)]]
        fitted = "".join(pieces[:-1])
        adds_placeholders = fitted.count(REPLACEMENT_CHAR) > matched.count(REPLACEMENT_CHAR)
        if sanitize_unicode(matched) != matched and adds_placeholders:
            raise ToolError(_prompt("bytes-lost"))
        return Splice(start, match.end, fitted)

    def _start(self, text: str, match: TextMatch) -> int:
        """Return where the replacement starts: at the match, or at the start of its line.

        A lone line quoted with too little indent matches exactly, yet has to be re-indented.
        """
        first, *rest = self._old
        if indent_of(first) and first.strip(INDENT_CHARS) and rest in ([], [""]):
            line_start = text.rfind("\n", 0, match.start) + 1
            if not text[line_start : match.start].strip(INDENT_CHARS):
                return line_start
        return match.start

    def _reindent(self, lines: list[str], file_lines: list[str]) -> list[str]:
        shift, indented = best_shift(self._old, file_lines, self._new), []
        for line in lines:
            body = line.lstrip(INDENT_CHARS)
            if (indent := shift.apply(indent_of(line)) if body else line) is None:
                raise ToolError(_prompt("cannot-indent"))
            indented.append(indent + body)
        return indented


def add_loose_match_note(message: str, differences: set[str]) -> str:
    """Tell the model if the match was not exact."""
    if not differences:
        return message
    return f"{message} {_prompt('loose', differences=', '.join(sorted(differences)))}"


def _differences(old: list[str], file_lines: list[str], crlf: bool) -> set[str]:
    differences = {_prompt("line-ends")} if crlf else set()
    for quoted, line in zip(old, file_lines, strict=True):
        body, quoted_body = line.strip(INDENT_CHARS), quoted.strip(INDENT_CHARS)
        if body and indent_of(line) != indent_of(quoted):
            differences.add(_prompt("indentation"))
        if line[len(line.rstrip(INDENT_CHARS)) :] != quoted[len(quoted.rstrip(INDENT_CHARS)) :]:
            differences.add(_prompt("trailing-space"))
        for seen, actual in zip(quoted_body, body, strict=True):
            if seen != actual:
                is_stray_byte = seen == REPLACEMENT_CHAR
                differences.add(_prompt("bytes") if is_stray_byte else _prompt("punctuation"))
    return differences


def _keep_punctuation(new: list[str], old: list[str], file_lines: list[str]) -> list[str]:
    """Keep the file's quotes, dashes and stray bytes in the unchanged parts of changed lines."""
    quoted = "\n".join(old)
    # This has the same length as `quoted`, since each substitution is one character for one.
    actual = "\n".join(
        old_line.replace(old_line.strip(INDENT_CHARS), file_line.strip(INDENT_CHARS), 1)
        for old_line, file_line in zip(old, file_lines, strict=True)
    )
    if not new or actual == quoted:
        return new
    before, after = _TOKEN.findall(quoted), _TOKEN.findall("\n".join(new))
    kept = [actual[token.start() : token.end()] for token in _TOKEN.finditer(quoted)]
    for i, j, size in _aligned(before, after).get_matching_blocks():
        after[j : j + size] = kept[i : i + size]
    return "".join(after).split("\n")


def _aligned(old: Sequence[str], new: Sequence[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, old, new, autojunk=len(old) + len(new) > _MAX_ALIGNED_ITEMS)
