"""`@path` in an instruction file brings in another file."""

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
        """Whether its absence is worth a word. `@alice` and `@types/node` are no files."""
        return bool(_LIKE_A_FILE.search(self.target))


def find_imports(text: str, first_line: int = 0) -> Iterator[Import]:
    """Those in code blocks and code spans do not count."""
    lines = prose_lines(text, indented_code=True) if _IMPORT.search(text) else []
    for number, line in enumerate(lines, first_line):
        for written in _IMPORT.findall(line):
            if target := written.partition("#")[0].rstrip(".,;:!?)*_\"'").replace("\\ ", " "):
                yield Import(target, number)
