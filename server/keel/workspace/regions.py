"""Where the agent's text lies in a file, and what it replaced. Pure functions over whole lines.

A change that overlaps earlier ones takes them inside it, so they come back when it is reversed.
Text is only ever removed where it is still exactly what the agent wrote.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from keel.workspace.diffs import Splice, changed_lines, spliced


class Region(Struct, frozen=True):
    id: int
    start: int
    end: int
    new: str
    """What the agent wrote. Where the file now holds other text, the user has edited it."""
    old: str
    turn: int
    """The position of the prompt that led to it."""
    kept: bool = False
    created: bool = False
    """There was no file before."""
    inner: tuple["Region", ...] = ()
    """Earlier regions, placed within `old`."""

    def is_intact(self, text: str) -> bool:
        return text[self.start : self.end] == self.new

    def moved(self, by: int) -> "Region":
        return replace(self, start=self.start + by, end=self.end + by)


Regions = tuple[Region, ...]


def followed(regions: Regions, before: str, after: str) -> Regions:
    """After a change by another hand. A region stretches over an edit that reaches into it."""
    if before == after or not regions:
        return regions
    result: list[Region] = []
    shift = 0
    for start, end, inside, splices in _groups(regions, changed_lines(before, after)):
        growth = sum(len(each.text) - (each.end - each.start) for each in splices)
        if splices:
            result += [replace(r, start=start + shift, end=end + shift + growth) for r in inside]
        else:
            result += [region.moved(shift) for region in inside]
        shift += growth
    return tuple(result)


def with_change(regions: Regions, before: str, after: str, turn: int, created: bool) -> Regions:
    """After a change by the agent."""
    result: list[Region] = []
    shift, id = 0, max((region.id for region in every(regions)), default=0)
    # Making or deleting an empty file changes no line, but has to be reversed all the same.
    changes = changed_lines(before, after) or [Splice(0, 0, "")]
    for start, end, inside, splices in _groups(regions, changes, touching=True):
        if not splices:
            result += [region.moved(shift) for region in inside]
            continue
        old, id = before[start:end], id + 1
        new = spliced(old, [Splice(s.start - start, s.end - start, s.text) for s in splices])
        inner = tuple(region.moved(-start) for region in inside)
        at = start + shift
        result.append(Region(id, at, at + len(new), new, old, turn, created=created, inner=inner))
        shift += len(new) - len(old)
    return tuple(result)


def reversed_where(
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
            remaining.append(region.moved(shift))
            continue
        old, inner, inner_gone = reversed_where(region.inner, region.old, wanted)
        pieces += [text[position : region.start], old]
        remaining += [each.moved(region.start + shift) for each in inner]
        gone += [region, *inner_gone]
        position, shift = region.end, shift + len(old) - len(region.new)
    return "".join([*pieces, text[position:]]), tuple(remaining), gone


def kept_where(regions: Regions, wanted: Callable[[Region], bool]) -> Regions:
    """Keeping a region keeps those that it was written over."""
    return tuple(
        replace(region, kept=True, inner=kept_where(region.inner, lambda _: True))
        if wanted(region)
        else replace(region, inner=kept_where(region.inner, wanted))
        for region in regions
    )


def every(regions: Regions) -> Iterator[Region]:
    for region in regions:
        yield region
        yield from every(region.inner)


def _groups(
    regions: Regions, splices: list[Splice], touching: bool = False
) -> Iterator[tuple[int, int, list[Region], list[Splice]]]:
    """Runs of regions and splices that overlap, each with its span.

    With `touching`, an empty region also joins what it borders, so that their order is kept.
    """
    items: list[Region | Splice] = sorted([*regions, *splices], key=lambda it: (it.start, it.end))
    index = 0
    while index < len(items):
        run, start, end = [items[index]], items[index].start, items[index].end
        for item in (items[later] for later in range(index + 1, len(items))):
            is_empty = item.start == item.end or run[-1].start == run[-1].end
            if item.start >= end and not (touching and is_empty and item.start == end):
                break
            run.append(item)
            end = max(end, item.end)
        index += len(run)
        inside = [item for item in run if isinstance(item, Region)]
        yield start, end, inside, [item for item in run if isinstance(item, Splice)]
