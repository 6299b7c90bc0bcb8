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

# An anchor on more lines than this is too common to locate a hunk.
_MAX_ANCHOR_MATCHES = 20


def apply_hunks(text: str, hunks: list[PatchHunk], name: str) -> tuple[str, set[str]]:
    """Return the new text, and the ways in which the matches were not exact."""
    original, cursor = SearchableText(text), 0
    splices: list[Splice] = []
    differences: set[str] = set()
    for number, hunk in enumerate(hunks, 1):
        try:
            match = _locate_hunk(original, hunk, cursor)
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


def _locate_hunk(original: SearchableText, hunk: PatchHunk, cursor: int) -> TextMatch:
    text = original.text
    anchors = _find_anchors(original, hunk.anchors, cursor)
    if not hunk.old:
        at_end = hunk.at_end or not anchors
        ends = [len(text)] if at_end else [text.index("\n", start) + 1 for start in anchors]
        matches = [TextMatch(end, end) for end in ends if end >= cursor]
    elif anchors and not hunk.at_end:
        per_anchor = (original.find_next(hunk.old, max(start, cursor)) for start in anchors)
        matches = list(dict.fromkeys(match for group in per_anchor for match in group))
    else:
        earliest = _start_of_last_lines(text, hunk.old.count("\n")) if hunk.at_end else 0
        matches = original.find(hunk.old, max(cursor, earliest), whole_lines=True)
    if len(matches) > 1:
        places = describe_matches(text, matches)
        raise ToolError(_prompt("ambiguous", count=len(matches), places=places))
    if matches:
        return matches[0]
    if not hunk.old or original.find(hunk.old, whole_lines=True):
        raise ToolError(_prompt("misplaced"))
    raise ToolError(_prompt("no-match", nearest=describe_closest_lines(text, hunk.old)))


def _find_anchors(original: SearchableText, anchors: list[str], cursor: int) -> list[int]:
    """Return where the innermost anchor may be. An earlier hunk may share the same anchor."""
    if not anchors:
        return []
    outer, *inner = anchors
    starts = _find_anchor_lines(original, outer, 0)
    starts = [start for start in starts if start >= cursor] or starts[-1:]
    if len(starts) > _MAX_ANCHOR_MATCHES:
        raise ToolError(_prompt("common-anchor", anchor=outer))
    for anchor in inner:
        following = (_find_anchor_lines(original, anchor, start + 1) for start in starts)
        starts = [offsets[0] for offsets in following if offsets]
    if not starts:
        nearest = describe_closest_lines(original.text, anchors[-1])
        raise ToolError(_prompt("no-anchor", nearest=nearest))
    return list(dict.fromkeys(starts))


def _find_anchor_lines(original: SearchableText, anchor: str, start: int) -> list[int]:
    """Return the starts of the lines that equal the anchor, or else of those that contain it."""
    text = original.text
    containing = {text.rfind("\n", 0, match.start) + 1 for match in original.find(anchor, start)}
    exact = {
        offset
        for offset in containing
        if len(text[offset : text.index("\n", offset)].strip()) == len(anchor)
    }
    return sorted(exact or containing)


def _start_of_last_lines(text: str, count: int) -> int:
    start = len(text)
    for _ in range(count):
        start = text.rfind("\n", 0, max(start - 1, 0)) + 1
    return start
