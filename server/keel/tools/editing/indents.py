"""How a model's indentation maps onto a file's."""

from dataclasses import dataclass

INDENT_CHARS = " \t"
_TAB_WIDTHS = (4, 2, 8, 3)


@dataclass(frozen=True, slots=True)
class IndentShift:
    columns: int
    tab_width: int
    tabs: bool
    """Whether the file indents with tabs."""

    def apply(self, indent: str) -> str | None:
        """None if that would be left of the margin."""
        columns = len(indent.expandtabs(self.tab_width)) + self.columns
        if columns < 0:
            return None
        tabs, spaces = divmod(columns, self.tab_width) if self.tabs else (0, columns)
        return "\t" * tabs + " " * spaces


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(INDENT_CHARS))]


def find_shifts(quoted: list[str], found: list[str]) -> list[IndentShift]:
    """Each way in which all the quoted lines are off by the same amount."""
    pairs = {
        (indent_of(theirs), indent_of(ours))
        for theirs, ours in zip(quoted, found, strict=True)
        if theirs.strip(INDENT_CHARS)
    }
    in_use = "".join(ours for _, ours in pairs) or "".join(theirs for theirs, _ in pairs)
    fitting = []
    for width in _TAB_WIDTHS:
        offsets = {len(b.expandtabs(width)) - len(a.expandtabs(width)) for a, b in pairs}
        if len(offsets) == 1:
            fitting.append(IndentShift(offsets.pop(), width, "\t" in in_use))
    return fitting


def best_shift(quoted: list[str], found: list[str], new: list[str]) -> IndentShift:
    """Prefers the tab width that explains the whole difference, then one that leaves no spaces."""

    def misfit(shift: IndentShift) -> tuple[bool, bool]:
        indents = (shift.apply(indent_of(line)) or "" for line in new if line.strip(INDENT_CHARS))
        return shift.columns != 0, shift.tabs and any(" " in indent for indent in indents)

    return min(find_shifts(quoted, found), key=misfit)
