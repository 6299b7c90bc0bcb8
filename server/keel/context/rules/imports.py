"""`@path` in an instruction file brings in another file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from keel.conversation.markdown import without_code_spans

_FENCE = re.compile(r"\s*(?:[-*+>]\s+|\d+[.)]\s+)*(`{3,}|~{3,})(.*)")
_IMPORT = re.compile(r"(?:^|(?<=[\s(]))@((?:\\ |[^\s`])+)")
_LIKE_A_FILE = re.compile(r"^(~|\.\.?)?/|\.(md|mdc|markdown|txt|rst|json|ya?ml|toml)$", re.I)


@dataclass(frozen=True, slots=True)
class Import:
    target: str
    line: int

    @property
    def is_meant(self) -> bool:
        """Whether its absence is worth a word. `@alice` and `@types/node` are no files."""
        return bool(_LIKE_A_FILE.search(self.target))


def imports_in(text: str, first_line: int = 0) -> Iterator[Import]:
    """Those in code blocks and code spans do not count."""
    opened = ""
    for number, line in enumerate(text.split("\n"), first_line):
        fence, rest = found.groups() if (found := _FENCE.match(line)) else ("", "")
        if opened:
            opened = "" if fence.startswith(opened) and not rest.strip() else opened
        elif fence and not (fence[0] == "`" and "`" in rest):
            opened = fence
        elif "@" in line:
            for written in _IMPORT.findall(without_code_spans(line)):
                if target := written.partition("#")[0].rstrip(".,;:!?)*_\"'").replace("\\ ", " "):
                    yield Import(target, number)
