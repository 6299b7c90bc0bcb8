"""How a model's indentation maps onto a file's."""

from dataclasses import dataclass

INDENT_CHARS = " \t"
_TAB_WIDTHS = (4, 2, 8, 3)


@dataclass(frozen=True, slots=True)
class IndentShift:
    columns: int
    tab_width: int
    tabs: bool
    """True if the file indents with tabs."""

    def apply(self, indent: str) -> str | None:
        """Return the shifted indent, or None if it would be negative."""
        columns = len(indent.expandtabs(self.tab_width)) + self.columns
        if columns < 0:
            return None
        tabs, spaces = divmod(columns, self.tab_width) if self.tabs else (0, columns)
        return "\t" * tabs + " " * spaces


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(INDENT_CHARS))]


def find_shifts(quoted: list[str], actual: list[str]) -> list[IndentShift]:
    """Return each shift that maps the indents of all the quoted lines to those in the file."""
    pairs = {
        (indent_of(quoted_line), indent_of(actual_line))
        for quoted_line, actual_line in zip(quoted, actual, strict=True)
        if quoted_line.strip(INDENT_CHARS)
    }
    all_indents = "".join(new for _, new in pairs) or "".join(old for old, _ in pairs)
    shifts = []
    for width in _TAB_WIDTHS:
        offsets = {len(b.expandtabs(width)) - len(a.expandtabs(width)) for a, b in pairs}
        if len(offsets) == 1:
            shifts.append(IndentShift(offsets.pop(), width, "\t" in all_indents))
    return shifts


def best_shift(quoted: list[str], actual: list[str], new: list[str]) -> IndentShift:
    """Prefer a tab width that explains the whole difference, then one that leaves no spaces."""

    def misfit(shift: IndentShift) -> tuple[bool, bool]:
        indents = (shift.apply(indent_of(line)) or "" for line in new if line.strip(INDENT_CHARS))
        return shift.columns != 0, shift.tabs and any(" " in indent for indent in indents)

    return min(find_shifts(quoted, actual), key=misfit)
