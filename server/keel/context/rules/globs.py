"""Matches files against the `paths` globs of a path-scoped rule."""

import os
import re
from itertools import chain, islice
from pathlib import Path

from keel.config.frontmatter import FrontmatterError
from keel.workspace.folders import display_path

_MAX_GLOBS = 1000
_UP_TO_COMMA = re.compile(r"(?:\{[^{]*\}|[^,])+")  # A comma inside braces is not a separator.


class Globs:
    def __init__(self, field: object, line: int) -> None:
        """Parse `field`, which is a list of globs or a comma-separated string of them."""
        import bracex
        from pathspec import GitIgnoreSpec

        field = _UP_TO_COMMA.findall(field) if isinstance(field, str) else field
        if not isinstance(field, list) or not all(isinstance(glob, str) for glob in field):
            raise FrontmatterError("`paths` has to be a list of globs", line)
        self._patterns = [re.sub(r"^\./", "/", glob.strip()) for glob in field]
        try:
            variants = (bracex.expand(glob, keep_escapes=True) for glob in self._patterns)
            expanded = chain.from_iterable(variants)
            if len(globs := list(islice(expanded, _MAX_GLOBS + 1))) > _MAX_GLOBS:
                raise FrontmatterError(f"`paths` stands for over {_MAX_GLOBS:,} globs", line)
            self._spec = GitIgnoreSpec.from_lines(globs)
        except (ValueError, RecursionError, re.error, bracex.ExpansionLimitException) as error:
            raise FrontmatterError(f"`paths` holds a bad glob: {error}", line) from None
        self._last: tuple[tuple[Path, ...], bool] = (), False

    def describe(self, folder: Path, home: Path) -> str:
        globs = ", ".join(self._patterns)
        return globs if folder == home else f"{globs} in {display_path(folder, home)}"

    def match_any(self, paths: tuple[Path, ...], folder: Path) -> bool:
        """True if any path matches. `paths` grows between steps, so only new ones are checked."""
        checked, matched = self._last
        if paths is not checked:
            if paths[: len(checked)] != checked:
                checked, matched = (), False
            prefix, new = f"{folder}{os.sep}", map(str, paths[len(checked) :])
            inside = (name.removeprefix(prefix) for name in new if name.startswith(prefix))
            matched = matched or any(map(self._spec.match_file, inside))
            self._last = paths, matched
        return matched
