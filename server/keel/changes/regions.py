"""Pure functions that track which lines of a file the agent wrote, and what they replaced.

A change that overlaps earlier regions nests them inside it, so reverting it brings them back. Text
is only removed where it is still exactly what the agent wrote.
"""

from collections.abc import Callable, Iterator
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from keel.workspace.diffs import Splice, apply_splices, line_splices, split_keeping_ends
from keel.workspace.line_endings import line_ending_at

MAX_NESTING = 200
"""How many changes to one place can be reverted one by one. Older ones are merged."""


class Region(Struct, frozen=True):
    """A span of a file that the agent wrote, with the text that it replaced."""

    id: int
    turn: int
    """The position of the prompt that led to it."""
    at: float = 0
    start: int = 0
    end: int = 0
    new: str = ""
    """What the agent wrote. Where the file now holds other text, the user has edited it."""
    old: str = ""
    kept: bool = False
    created: bool = False
    """True if this change created the file."""
    inner: tuple["Region", ...] = ()
    """The earlier regions that this one overwrote, with offsets into `old`."""

    def is_intact(self, text: str) -> bool:
        return text[self.start : self.end] == self.new

    def shifted(self, by: int) -> "Region":
        return replace(self, start=self.start + by, end=self.end + by)


Regions = tuple[Region, ...]
Span = Region | Splice


def rebase_regions(regions: Regions, before: str, after: str) -> Regions:
    """Return the regions' new positions after a change that the agent did not make.

    A region grows to cover an edit that overlaps it, and is dropped if the edit restored its old
    text.
    """
    if before == after or not regions:
        return regions
    result: list[Region] = []
    shift = 0
    for start, end, inside, splices in _group_spans(
        regions, line_splices(before, after), _restores_removed_lines
    ):
        growth = sum(len(splice.text) - (splice.end - splice.start) for splice in splices)
        start, end = start + shift, end + shift + growth
        if not splices:
            result += [region.shifted(shift) for region in inside]
        elif len(inside) == 1 and after[start:end] == inside[0].old:
            result += [region.shifted(start) for region in inside[0].inner]
        else:
            result += [replace(region, start=start, end=end) for region in inside]
        shift += growth
    return tuple(result)


def convert_regions(regions: Regions, text: str, convert: Callable[[str], str]) -> Regions:
    """Return the same regions, placed in `convert(text)`. `convert` has to work line by line."""
    result: list[Region] = []
    position = length = 0
    for region in regions:
        length += len(convert(text[position : region.start]))
        position = region.start
        result.append(
            replace(
                region,
                start=length,
                end=length + len(convert(text[region.start : region.end])),
                new=convert(region.new),
                old=convert(region.old),
                inner=convert_regions(region.inner, region.old, convert),
            )
        )
    return tuple(result)


def record_change(regions: Regions, before: str, after: str, template: Region) -> Regions:
    """Add regions for a change by the agent. They copy `template`, and count up from its id."""
    result: list[Region] = []
    shift, ids = 0, count(template.id)
    # Creating or deleting an empty file changes no line, but still needs a region to revert.
    changes = line_splices(before, after) or [Splice(0, 0, "")]
    for start, end, inside, splices in _group_spans(regions, changes, _either_is_empty):
        if not splices:
            result += [region.shifted(shift) for region in inside]
            continue
        old, offset = before[start:end], start + shift
        new = apply_splices(old, [Splice(s.start - start, s.end - start, s.text) for s in splices])
        inner = tuple(region.shifted(-start) for region in inside)
        added = replace(
            template, id=next(ids), start=offset, end=offset + len(new), new=new, old=old
        )
        result.append(_limit_depth(replace(added, inner=inner), MAX_NESTING))
        shift += len(new) - len(old)
    return tuple(result)


def revert_regions(
    regions: Regions, text: str, matches: Callable[[Region], bool]
) -> tuple[str, Regions, list[Region]]:
    """Return the reverted text, the regions that remain, and those that were reverted."""
    pieces: list[str] = []
    remaining: list[Region] = []
    reverted: list[Region] = []
    position = shift = 0
    for index, region in enumerate(regions):
        # Regions overlap when one user edit spans several of them. None of those is reverted.
        neighbours = regions[max(index - 1, 0) : index] + regions[index + 1 : index + 2]
        is_alone = not any(r.start < region.end and region.start < r.end for r in neighbours)
        if not (matches(region) and is_alone and region.is_intact(text)):
            remaining.append(region.shifted(shift))
            continue
        old, inner, inner_reverted = revert_regions(region.inner, region.old, matches)
        if old and region.end < len(text) and not old.endswith(("\n", "\r")):
            old += line_ending_at(text, region.start)  # It was the last line, and no longer is.
        pieces += [text[position : region.start], old]
        remaining += [nested.shifted(region.start + shift) for nested in inner]
        reverted += [region, *inner_reverted]
        position, shift = region.end, shift + len(old) - len(region.new)
    return "".join([*pieces, text[position:]]), tuple(remaining), reverted


def keep_regions(regions: Regions, matches: Callable[[Region], bool]) -> Regions:
    """Mark the matching regions as kept, along with the regions that they overwrote."""
    return tuple(
        replace(region, kept=True, inner=keep_regions(region.inner, lambda _: True))
        if matches(region)
        else replace(region, inner=keep_regions(region.inner, matches))
        for region in regions
    )


def walk_regions(regions: Regions) -> Iterator[Region]:
    for region in regions:
        yield region
        yield from walk_regions(region.inner)


def _limit_depth(region: Region, levels: int) -> Region:
    """Merge regions nested deeper than `levels`, since walking and encoding them is recursive."""
    if not region.inner:
        return region
    if levels > 1:
        return replace(region, inner=tuple(_limit_depth(r, levels - 1) for r in region.inner))
    old, _, reverted = revert_regions(region.inner, region.old, lambda _: True)
    merged = [region, *reverted]
    turn, created = min(r.turn for r in merged), any(r.created for r in merged)
    return replace(region, old=old, turn=turn, created=created, inner=())


def _group_spans(
    regions: Regions, splices: list[Splice], joins: Callable[[Span, Span], bool]
) -> Iterator[tuple[int, int, list[Region], list[Splice]]]:
    """Yield each group of regions and splices that overlap, or that touch and satisfy `joins`."""
    items: list[Span] = sorted([*regions, *splices], key=lambda item: (item.start, item.end))
    index = 0
    while index < len(items):
        group, start, end = [items[index]], items[index].start, items[index].end
        for item in (items[later] for later in range(index + 1, len(items))):
            if item.start >= end and not (item.start == end and joins(group[-1], item)):
                break
            group.append(item)
            end = max(end, item.end)
        index += len(group)
        inside = [item for item in group if isinstance(item, Region)]
        yield start, end, inside, [item for item in group if isinstance(item, Splice)]


def _either_is_empty(first: Span, second: Span) -> bool:
    """Return True if either span is empty. In separate groups, the two would lose their order."""
    return first.start == first.end or second.start == second.end


def _restores_removed_lines(first: Span, second: Span) -> bool:
    """Return True if an edit next to a region restores lines that the agent removed there."""
    region, splice = (first, second) if isinstance(first, Region) else (second, first)
    if not (isinstance(region, Region) and isinstance(splice, Splice)):
        return False
    removed = {
        line for line in split_keeping_ends(region.old) if line.strip() or not region.old.strip()
    }
    return not removed.isdisjoint(split_keeping_ends(splice.text))
