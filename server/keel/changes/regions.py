"""Where the agent's text lies in a file, and what it replaced. Pure functions over whole lines.

A change that overlaps earlier ones takes them inside it, so they come back when it is reversed.
Text is only ever removed where it is still exactly what the agent wrote.
"""

from collections.abc import Callable, Iterator
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from keel.workspace.diffs import Splice, apply_splices, line_splices, split_keeping_ends
from keel.workspace.line_endings import line_ending_at

MAX_NESTING = 200
"""How many changes to one place can be reversed one by one. Older ones go back together."""


class Region(Struct, frozen=True):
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
    """There was no file before."""
    inner: tuple["Region", ...] = ()
    """Earlier regions, placed within `old`."""

    def is_intact(self, text: str) -> bool:
        return text[self.start : self.end] == self.new

    def shifted(self, by: int) -> "Region":
        return replace(self, start=self.start + by, end=self.end + by)


Regions = tuple[Region, ...]
Span = Region | Splice


def rebase_regions(regions: Regions, before: str, after: str) -> Regions:
    """After a change by another hand.

    A region stretches over an edit that reaches into it, and is gone if that put the old text back.
    """
    if before == after or not regions:
        return regions
    result: list[Region] = []
    shift = 0
    for start, end, inside, splices in _groups(regions, line_splices(before, after), _brings_back):
        growth = sum(len(each.text) - (each.end - each.start) for each in splices)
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


def record_change(regions: Regions, before: str, after: str, like: Region) -> Regions:
    """After a change by the agent. New regions are modelled on `like`, their ids counting up."""
    result: list[Region] = []
    shift, ids = 0, count(like.id)
    # Making or deleting an empty file changes no line, but has to be reversed all the same.
    changes = line_splices(before, after) or [Splice(0, 0, "")]
    for start, end, inside, splices in _groups(regions, changes, _either_is_empty):
        if not splices:
            result += [region.shifted(shift) for region in inside]
            continue
        old, at = before[start:end], start + shift
        new = apply_splices(old, [Splice(s.start - start, s.end - start, s.text) for s in splices])
        inner = tuple(region.shifted(-start) for region in inside)
        made = replace(like, id=next(ids), start=at, end=at + len(new), new=new, old=old)
        result.append(_within_depth(replace(made, inner=inner), MAX_NESTING))
        shift += len(new) - len(old)
    return tuple(result)


def revert_regions(
    regions: Regions, text: str, wanted: Callable[[Region], bool]
) -> tuple[str, Regions, list[Region]]:
    """The text without the wanted regions, those that remain, and those that were reversed."""
    pieces: list[str] = []
    remaining: list[Region] = []
    gone: list[Region] = []
    position = shift = 0
    for index, region in enumerate(regions):
        # Regions that one edit of the user's has run together share their place, and all stay.
        neighbours = regions[max(index - 1, 0) : index] + regions[index + 1 : index + 2]
        is_alone = not any(r.start < region.end and region.start < r.end for r in neighbours)
        if not (wanted(region) and is_alone and region.is_intact(text)):
            remaining.append(region.shifted(shift))
            continue
        old, inner, inner_gone = revert_regions(region.inner, region.old, wanted)
        if old and region.end < len(text) and not old.endswith(("\n", "\r")):
            old += line_ending_at(text, region.start)  # It was the last line, and no longer is.
        pieces += [text[position : region.start], old]
        remaining += [each.shifted(region.start + shift) for each in inner]
        gone += [region, *inner_gone]
        position, shift = region.end, shift + len(old) - len(region.new)
    return "".join([*pieces, text[position:]]), tuple(remaining), gone


def keep_regions(regions: Regions, wanted: Callable[[Region], bool]) -> Regions:
    """Keeping a region keeps those that it was written over."""
    return tuple(
        replace(region, kept=True, inner=keep_regions(region.inner, lambda _: True))
        if wanted(region)
        else replace(region, inner=keep_regions(region.inner, wanted))
        for region in regions
    )


def walk_regions(regions: Regions) -> Iterator[Region]:
    for region in regions:
        yield region
        yield from walk_regions(region.inner)


def _within_depth(region: Region, levels: int) -> Region:
    """Regions are walked and encoded by recursion, which has an end."""
    if not region.inner:
        return region
    if levels > 1:
        return replace(region, inner=tuple(_within_depth(r, levels - 1) for r in region.inner))
    old, _, gone = revert_regions(region.inner, region.old, lambda _: True)
    merged = [region, *gone]
    turn, created = min(r.turn for r in merged), any(r.created for r in merged)
    return replace(region, old=old, turn=turn, created=created, inner=())


def _groups(
    regions: Regions, splices: list[Splice], joins: Callable[[Span, Span], bool]
) -> Iterator[tuple[int, int, list[Region], list[Splice]]]:
    """Runs of regions and splices that overlap, or border and `joins`, each with its span."""
    items: list[Span] = sorted([*regions, *splices], key=lambda item: (item.start, item.end))
    index = 0
    while index < len(items):
        run, start, end = [items[index]], items[index].start, items[index].end
        for item in (items[later] for later in range(index + 1, len(items))):
            if item.start >= end and not (item.start == end and joins(run[-1], item)):
                break
            run.append(item)
            end = max(end, item.end)
        index += len(run)
        inside = [item for item in run if isinstance(item, Region)]
        yield start, end, inside, [item for item in run if isinstance(item, Splice)]


def _either_is_empty(first: Span, second: Span) -> bool:
    """Apart, the two would lose their order."""
    return first.start == first.end or second.start == second.end


def _brings_back(first: Span, second: Span) -> bool:
    """Whether lines that the agent removed have been written again, right beside their place."""
    region, splice = (first, second) if isinstance(first, Region) else (second, first)
    if not (isinstance(region, Region) and isinstance(splice, Splice)):
        return False
    removed = {
        line for line in split_keeping_ends(region.old) if line.strip() or not region.old.strip()
    }
    return not removed.isdisjoint(split_keeping_ends(splice.text))
