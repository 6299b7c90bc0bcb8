"""Models write LF. Text that goes into a file takes the line ends that are there."""


def line_ending_at(text: str, position: int) -> str:
    """The end of the line that holds `position`, or of the one before if it has none."""
    newline = text.find("\n", position)
    if newline < 0:
        newline = text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def with_line_ending(text: str, end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", end)


def split_lines(text: str) -> list[str]:
    """Without their ends. After a final line end comes an empty string."""
    return text.replace("\r\n", "\n").split("\n")
