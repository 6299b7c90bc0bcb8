"""Places the hunks of a patch in one file, top to bottom."""

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.editing.match_hints import describe_closest_lines, describe_matches
from keel.tools.editing.matching import SearchableText, TextMatch
from keel.tools.editing.patch_syntax import PatchHunk
from keel.tools.editing.replacement import Replacement
from keel.workspace.diffs import Splice
from keel.workspace.line_endings import line_ending_at, with_line_ending

_prompt = PromptFile("tools/apply_patch")

# An anchor that is on more lines than this says nothing; the first ones show that well enough.
_MOST_ANCHORS = 20


def apply_hunks(text: str, hunks: list[PatchHunk], name: str) -> tuple[str, set[str]]:
    """The new text, and how the matches were loose."""
    original, cursor = SearchableText(text), 0
    splices: list[Splice] = []
    differences: set[str] = set()
    for number, hunk in enumerate(hunks, 1):
        try:
            match = _place(original, hunk, cursor)
            if hunk.old:
                replacement = Replacement(hunk.old, hunk.new)
                splices.append(replacement.splice_at(original.text, match))
                differences |= replacement.differences
            else:
                end = line_ending_at(original.text, max(match.start - 1, 0))
                splices.append(Splice(match.start, match.end, with_line_ending(hunk.new, end)))
        except ToolError as problem:
            raise ToolError(_prompt("hunk", number=number, path=name, problem=problem)) from None
        cursor = match.end
    return original.with_splices(splices), differences


def _place(original: SearchableText, hunk: PatchHunk, cursor: int) -> TextMatch:
    text = original.text
    anchors = _anchored(original, hunk.anchors, cursor)
    if not hunk.old:
        at_end = hunk.at_end or not anchors
        ends = [len(text)] if at_end else [text.index("\n", start) + 1 for start in anchors]
        matches = [TextMatch(end, end) for end in ends if end >= cursor]
    elif anchors and not hunk.at_end:
        found = (original.find_next(hunk.old, max(start, cursor)) for start in anchors)
        matches = list(dict.fromkeys(match for each in found for match in each))
    else:
        start = max(cursor, _last_lines(text, hunk.old.count("\n"))) if hunk.at_end else cursor
        matches = original.find(hunk.old, start, whole_lines=True)
    if len(matches) > 1:
        raise ToolError(
            _prompt("ambiguous", count=len(matches), places=describe_matches(text, matches))
        )
    if matches:
        return matches[0]
    if not hunk.old or original.find(hunk.old, whole_lines=True):
        raise ToolError(_prompt("misplaced"))
    raise ToolError(_prompt("no-match", nearest=describe_closest_lines(text, hunk.old)))


def _anchored(original: SearchableText, anchors: list[str], cursor: int) -> list[int]:
    """Where the innermost anchor may be. An earlier hunk may have passed the same anchor."""
    if not anchors:
        return []
    outer, *inner = anchors
    starts = _lines_with(original, outer, 0)
    starts = [start for start in starts if start >= cursor] or starts[-1:]
    if len(starts) > _MOST_ANCHORS:
        raise ToolError(_prompt("common-anchor", anchor=outer))
    for anchor in inner:
        starts = [at for start in starts for at in _lines_with(original, anchor, start + 1)[:1]]
    if not starts:
        raise ToolError(
            _prompt("no-anchor", nearest=describe_closest_lines(original.text, anchors[-1]))
        )
    return list(dict.fromkeys(starts))


def _lines_with(original: SearchableText, anchor: str, start: int) -> list[int]:
    """Those that are the anchor at any indent, or else those that hold it."""
    text = original.text
    holding = {text.rfind("\n", 0, match.start) + 1 for match in original.find(anchor, start)}
    whole = {at for at in holding if len(text[at : text.index("\n", at)].strip()) == len(anchor)}
    return sorted(whole or holding)


def _last_lines(text: str, count: int) -> int:
    """Where they start."""
    start = len(text)
    for _ in range(count):
        start = text.rfind("\n", 0, max(start - 1, 0)) + 1
    return start
