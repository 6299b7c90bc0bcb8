"""Takes changes back out of a text by three-way merge. These are pure functions on lines.

Unlike in git's merge, an edit on a neighbouring line is no conflict. An edit to the same lines is
one, and so is the loss of the lines around a change, which leaves nothing to place it by.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple, TypeVar

from keel.workspace.line_matching import DiffBlock, changed_blocks

FirstT = TypeVar("FirstT")
SecondT = TypeVar("SecondT")

_MAX_NEIGHBOURING_EDIT_LINES = 10
"""An edited neighbour is looked for this far from a change."""
_MIN_SIMILARITY = 0.6
_MAX_COMPARED_CHARACTERS = 200


class Part(NamedTuple):
    """One run of lines that one change replaced."""

    file_change: int
    key: int
    """The index of its first line in the text after the change."""


@dataclass(frozen=True, slots=True)
class Reversal:
    """Replacing the lines from `start` up to `end` with `old` takes `parts` back."""

    start: int
    end: int
    old: list[str]
    parts: tuple[Part, ...]
    is_conflict: bool
    """True if someone else has changed these lines, so that replacing them would lose that."""


@dataclass(frozen=True, slots=True)
class TextChange:
    id: int
    before: list[str]
    after: list[str]
    blocks: list[DiffBlock]
    """The parts to take back, out of `parts_of(before, after)`."""


def parts_of(before: list[str], after: list[str]) -> list[DiffBlock]:
    """Return the runs that a change replaced, as the steps from `after` back to `before`."""
    return _diff(after, before)


class Rewinder:
    """Takes a series of changes out of a text, the newest first."""

    def __init__(self, current: list[str]) -> None:
        self.lines = current
        """The text without the changes taken back so far."""
        self.reversals: list[Reversal] = []
        """The replacements that turn the current text into `lines`, from the top down.

        Changes that overlap become one replacement. If a change is no longer in the text, as after
        a `git stash`, its replacement leaves the lines as they are.
        """

    def take_back(self, change: TextChange) -> None:
        located = list(_locate(change, self.lines))
        self.reversals = list(_combine(self.reversals, located, self.lines))
        self.lines = apply_reversals(self.lines, located)


def apply_reversals(lines: list[str], reversals: Iterable[Reversal]) -> list[str]:
    result: list[str] = []
    position = 0
    for reversal in reversals:
        result += lines[position : reversal.start]
        result += reversal.old
        position = reversal.end
    return result + lines[position:]


def _locate(change: TextChange, current: list[str]) -> Iterator[Reversal]:
    """Find one change's parts in a text that others may have edited since."""
    before, after = change.before, change.after
    edits = [] if current == after else _diff(after, current)
    edits = list(_disentangle(edits, change.blocks, after, current))

    def belong_together(part: DiffBlock, edit: DiffBlock) -> bool:
        """Decide for a part and an edit that touch without overlapping."""
        if part.old_start == part.old_end and (_growth(edit) < 0 or edit.old_start == edit.old_end):
            return True
        removed = {line for line in before[part.new_start : part.new_end] if line.strip()}
        return not removed.isdisjoint(current[edit.new_start : edit.new_end])

    def has_lost_its_place(start: int, end: int, old: list[str]) -> bool:
        """True if no neighbour survives, or if one has left the indentation that `old` has."""
        survivals = []
        for side in (range(start - 1, -1, -1), range(end, len(after))):
            if (index := next((i for i in side if after[i].strip()), None)) is None:
                continue  # The edge of the file is in any text, so it places nothing.
            found = bisect_right(edits, index, key=lambda edit: edit.old_end)
            if found == len(edits) or (edit := edits[found]).old_start > index:
                survivals.append(True)
                continue
            line, new = after[index], current[edit.new_start : edit.new_end]
            if not _growth(edit) and _is_reindented(line, new[index - edit.old_start], old):
                return True
            nearest = new[:: side.step][:_MAX_NEIGHBOURING_EDIT_LINES]
            survivals.append(any(_is_recognisable(line, other) for other in nearest))
        return bool(survivals) and not any(survivals)

    shift = 0
    for start, end, parts, others in _group(
        [(block.old_start, block.old_end, block) for block in change.blocks],
        [(edit.old_start, edit.old_end, edit) for edit in edits],
        belong_together,
    ):
        current_start = start + shift
        shift += sum(map(_growth, others))
        if not parts:
            continue
        old, position = [], start
        for part in parts:
            old += after[position : part.old_start] + before[part.new_start : part.new_end]
            position = part.old_end
        old += after[position:end]
        is_gone = current[current_start : end + shift] == old
        is_edited = bool(others) or bool(edits and has_lost_its_place(start, end, old))
        keys = tuple(Part(change.id, part.old_start) for part in parts)
        yield Reversal(current_start, end + shift, old, keys, is_edited and not is_gone)


def _combine(newer: list[Reversal], older: list[Reversal], text: list[str]) -> Iterator[Reversal]:
    """Merge two lists of replacements. `older` refers to `text`, which `newer` produced."""
    placed, shift = [], 0
    for reversal in newer:
        start = reversal.start - shift
        placed.append((start, start + len(reversal.old), reversal))
        shift += reversal.end - reversal.start - len(reversal.old)

    def order_is_ambiguous(first: Reversal, second: Reversal) -> bool:
        return not first.old or second.start == second.end

    shift = 0
    for start, end, firsts, seconds in _group(
        placed, [(reversal.start, reversal.end, reversal) for reversal in older], order_is_ambiguous
    ):
        if not seconds:
            [untouched] = firsts
            shift += untouched.end - untouched.start - len(untouched.old)
            yield untouched
            continue
        current_start = start + shift
        shift += sum(first.end - first.start - len(first.old) for first in firsts)
        old, position = [], start
        for second in seconds:
            old += text[position : second.start] + second.old
            position = second.end
        members = [*firsts, *seconds]
        yield Reversal(
            current_start,
            end + shift,
            old + text[position:end],
            tuple(part for member in members for part in member.parts),
            any(member.is_conflict for member in members),
        )


def _group(
    firsts: Sequence[tuple[int, int, FirstT]],
    seconds: Sequence[tuple[int, int, SecondT]],
    joins: Callable[[FirstT, SecondT], bool],
) -> Iterator[tuple[int, int, list[FirstT], list[SecondT]]]:
    """Group the ranges of two sorted lists that overlap, or that touch and satisfy `joins`."""
    i = j = 0
    while i < len(firsts) or j < len(seconds):
        first_index, second_index = i, j
        if j == len(seconds) or (i < len(firsts) and firsts[i][:2] <= seconds[j][:2]):
            start, end, _ = firsts[i]
            i += 1
        else:
            start, end, _ = seconds[j]
            j += 1
        while True:
            if j > second_index and i < len(firsts) and (
                firsts[i][0] < end
                or (firsts[i][0] == seconds[j - 1][1] and joins(firsts[i][2], seconds[j - 1][2]))
            ):  # fmt: skip
                end = max(end, firsts[i][1])
                i += 1
            elif i > first_index and j < len(seconds) and (
                seconds[j][0] < end
                or (seconds[j][0] == firsts[i - 1][1] and joins(firsts[i - 1][2], seconds[j][2]))
            ):  # fmt: skip
                end = max(end, seconds[j][1])
                j += 1
            else:
                break
        yield (
            start,
            end,
            [item for _, _, item in firsts[first_index:i]],
            [item for _, _, item in seconds[second_index:j]],
        )


def _diff(old: list[str], new: list[str]) -> list[DiffBlock]:
    """Where repeated lines leave a choice, put an insertion or a deletion as low as it can go.

    Two diffs of one text then agree on its place, so that it is never made twice.
    """
    blocks = []
    ending = DiffBlock(len(old) + 1, 0, 0, 0)
    for (i1, i2, j1, j2), following in pairwise([*changed_blocks(old, new), ending]):
        while i2 + 1 < following.old_start and (
            (i1 == i2 and new[j1] == new[j2]) or (j1 == j2 and old[i1] == old[i2])
        ):
            i1, i2, j1, j2 = i1 + 1, i2 + 1, j1 + 1, j2 + 1
        blocks.append(DiffBlock(i1, i2, j1, j2))
    return blocks


def _disentangle(
    edits: list[DiffBlock], parts: list[DiffBlock], after: list[str], current: list[str]
) -> Iterator[DiffBlock]:
    """Restate the edits that only seem to overlap a part, because of how the diff fell."""
    starts, floor = [part.old_start for part in parts], -1
    for edit in edits:
        i1, i2, j1, j2 = edit
        above = parts[index - 1] if (index := bisect_left(starts, i1)) else None
        below = parts[index] if index < len(parts) else None
        if i1 == i2 and above and floor < above.old_start and i1 < above.old_end:
            # An insertion that begins as the part does, say with a blank line, may be above it.
            rise = i1 - above.old_start
            if after[above.old_start : i1] == current[j2 - rise : j2]:
                edit = DiffBlock(i1 - rise, i2 - rise, j1 - rise, j2 - rise)
        elif i2 - i1 == j2 - j1 == 2 and below and below[:2] == (i1 + 1, i1 + 1):
            # The lines on both sides of a deletion were edited.
            yield DiffBlock(i1, i1 + 1, j1, j1 + 1)
            edit = DiffBlock(i1 + 1, i2, j1 + 1, j2)
        floor = i2
        yield edit


def _growth(block: DiffBlock) -> int:
    return (block.new_end - block.new_start) - (block.old_end - block.old_start)


def _is_recognisable(line: str, edited: str) -> bool:
    old, new = (text.strip().lower()[:_MAX_COMPARED_CHARACTERS] for text in (line, edited))
    if _indentation(line) != _indentation(edited):
        return False
    return new.startswith(old) or SequenceMatcher(None, old, new).ratio() >= _MIN_SIMILARITY


def _is_reindented(line: str, edited: str, restored: list[str]) -> bool:
    """True if the line has only been re-indented, away from the restored lines."""
    was = _indentation(line)
    if line.strip() != edited.strip() or was == _indentation(edited):
        return False
    return any(other.strip() and _indentation(other) == was for other in restored)


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
