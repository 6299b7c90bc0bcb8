"""Finds the `@path` imports in an instruction file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from keel.conversation.markdown import prose_lines

_IMPORT = re.compile(r"(?:^|(?<=[\s(]))@((?:\\ |[^\s`])+)")
_LIKE_A_FILE = re.compile(r"^(~|\.\.?)?/|\.(md|mdc|markdown|txt|rst|json|ya?ml|toml)$", re.I)


@dataclass(frozen=True, slots=True)
class Import:
    target: str
    line: int

    @property
    def looks_like_path(self) -> bool:
        """True if a missing target deserves a warning, unlike `@alice` or `@types/node`."""
        return bool(_LIKE_A_FILE.search(self.target))


def find_imports(text: str, first_line: int = 0) -> Iterator[Import]:
    """Yield the imports in `text`, ignoring those in code blocks and code spans."""
    lines = prose_lines(text, indented_code=True) if _IMPORT.search(text) else []
    for number, line in enumerate(lines, first_line):
        for written in _IMPORT.findall(line):
            if target := written.partition("#")[0].rstrip(".,;:!?)*_\"'").replace("\\ ", " "):
                yield Import(target, number)
