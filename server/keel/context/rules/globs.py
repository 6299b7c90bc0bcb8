"""The `paths` of a path-scoped rule."""

import os
import re
from itertools import islice
from pathlib import Path

from keel.config.frontmatter import FrontmatterError
from keel.workspace.folders import display_path

_MOST = 1000
_UP_TO_COMMA = re.compile(r"(?:\{[^{]*\}|[^,])+")  # One in braces does not count.


class Globs:
    def __init__(self, field: object, line: int) -> None:
        """`field` is a list of globs, or one string of them with commas between."""
        import bracex
        from pathspec import GitIgnoreSpec

        field = _UP_TO_COMMA.findall(field) if isinstance(field, str) else field
        if not isinstance(field, list) or not all(isinstance(each, str) for each in field):
            raise FrontmatterError("`paths` has to be a list of globs", line)
        self._written = [re.sub(r"^\./", "/", each.strip()) for each in field]
        try:
            expanded = (g for each in self._written for g in bracex.expand(each, keep_escapes=True))
            if len(globs := list(islice(expanded, _MOST + 1))) > _MOST:
                raise FrontmatterError(f"`paths` stands for over {_MOST:,} globs", line)
            self._spec = GitIgnoreSpec.from_lines(globs)
        except (ValueError, RecursionError, re.error, bracex.ExpansionLimitException) as error:
            raise FrontmatterError(f"`paths` holds a bad glob: {error}", line) from None
        self._last: tuple[tuple[Path, ...], bool] = (), False

    def describe(self, folder: Path, home: Path) -> str:
        globs = ", ".join(self._written)
        return globs if folder == home else f"{globs} in {display_path(folder, home)}"

    def match_any(self, paths: tuple[Path, ...], folder: Path) -> bool:
        """From step to step `paths` only grows, so only what is new is looked at."""
        known, matched = self._last
        if paths is not known:
            if paths[: len(known)] != known:
                known, matched = (), False
            prefix, new = f"{folder}{os.sep}", map(str, paths[len(known) :])
            inside = (name.removeprefix(prefix) for name in new if name.startswith(prefix))
            matched = matched or any(map(self._spec.match_file, inside))
            self._last = paths, matched
        return matched
