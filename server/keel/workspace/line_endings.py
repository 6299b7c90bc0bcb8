"""Line endings. Models write LF, so new text is converted to the endings of its file."""


def line_ending_at(text: str, position: int) -> str:
    """Return the ending of the line at `position`, or of the line before if it has none."""
    newline = text.find("\n", position)
    if newline < 0:
        newline = text.rfind("\n")
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def with_line_ending(text: str, end: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", end)


def split_lines(text: str) -> list[str]:
    """Split into lines without their endings. A final newline gives a last, empty line."""
    return text.replace("\r\n", "\n").split("\n")
