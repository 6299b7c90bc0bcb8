"""The YAML between two `---` lines at the top of a Markdown file."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Document:
    fields: dict[str, Any]
    lines: dict[str, int]
    """The line of each field, from 0."""
    body: str
    body_line: int


class FrontmatterError(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def split_frontmatter(text: str) -> Document:
    """`text` has LF line ends. Without frontmatter, all of it is the body."""
    return Document({}, {}, text, 0)
