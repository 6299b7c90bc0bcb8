"""How a model's indentation maps onto a file's."""

from dataclasses import dataclass

BLANK = " \t"
_TAB_WIDTHS = (4, 2, 8, 3)


@dataclass(frozen=True, slots=True)
class Shift:
    columns: int
    tab_width: int
    tabs: bool
    """Whether the file indents with tabs."""

    def applied(self, indent: str) -> str | None:
        """None if that would be left of the margin."""
        columns = len(indent.expandtabs(self.tab_width)) + self.columns
        if columns < 0:
            return None
        tabs, spaces = divmod(columns, self.tab_width) if self.tabs else (0, columns)
        return "\t" * tabs + " " * spaces


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANK))]


def shifts(quoted: list[str], found: list[str]) -> list[Shift]:
    """Each way in which all the quoted lines are off by the same amount."""
    pairs = {
        (indent_of(theirs), indent_of(ours))
        for theirs, ours in zip(quoted, found, strict=True)
        if theirs.strip(BLANK)
    }
    in_use = "".join(ours for _, ours in pairs) or "".join(theirs for theirs, _ in pairs)
    fitting = []
    for width in _TAB_WIDTHS:
        offsets = {len(b.expandtabs(width)) - len(a.expandtabs(width)) for a, b in pairs}
        if len(offsets) == 1:
            fitting.append(Shift(offsets.pop(), width, "\t" in in_use))
    return fitting


def best_shift(quoted: list[str], found: list[str], new: list[str]) -> Shift:
    """Prefers the tab width that explains the whole difference, then one that leaves no spaces."""

    def misfit(shift: Shift) -> tuple[bool, bool]:
        indents = (shift.applied(indent_of(line)) or "" for line in new if line.strip(BLANK))
        return shift.columns != 0, shift.tabs and any(" " in indent for indent in indents)

    return min(shifts(quoted, found), key=misfit)
