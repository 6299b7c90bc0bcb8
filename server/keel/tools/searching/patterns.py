"""Globs that choose among the files of a search.

ripgrep's own `--glob` is of no use here: a file that it matches is searched even if it is ignored.
"""

import re

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile

_prompt = PromptFile("tools/glob")

_MAX_ALTERNATIVES = 200
_PLAIN_NAME = re.compile(r"[\w.*-]+")


class GlobPattern:
    """A glob as ripgrep reads it: without a slash it matches at any depth, and `!` negates it."""

    def __init__(self, written: str) -> None:
        import bracex
        from wcmatch import glob

        self._negated = written.startswith("!")
        try:
            alternatives = bracex.expand(
                written.removeprefix("!"), keep_escapes=True, limit=_MAX_ALTERNATIVES
            )
        except (bracex.ExpansionLimitException, RecursionError):
            raise ToolError(_prompt("too-many-alternatives", most=_MAX_ALTERNATIVES)) from None
        self._globs = [_anchor_at_root(alternative) for alternative in alternatives]
        regexes, _ = glob.translate(self._globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.CASE)
        self._regex = re.compile("|".join(regexes))

    def matches(self, name: str) -> bool:
        """Return True if the pattern selects `name`, a path relative to the searched folder."""
        return bool(self._regex.match(name)) != self._negated

    def filter(self, names: list[str]) -> list[str]:
        """Return the matching names, among those that ripgrep listed with `ripgrep_options`."""
        is_by_name = all(glob == f"**/{glob.rpartition('/')[2]}" for glob in self._globs)
        return names if is_by_name and self.ripgrep_options() else list(filter(self.matches, names))

    def ripgrep_options(self) -> list[str]:
        """Skip most other files with a file type, which unlike `--glob` obeys ignore rules."""
        names = [glob.rpartition("/")[2] for glob in self._globs]
        if self._negated or not names or not all(map(_PLAIN_NAME.fullmatch, names)):
            return []
        return [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]


def _anchor_at_root(glob: str) -> str:
    anchored = "/" in glob.removesuffix("/")
    glob = glob.removeprefix("./").removeprefix("/") + ("**" if glob.endswith("/") else "")
    return glob if anchored else f"**/{glob}"
