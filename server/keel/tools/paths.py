"""Checks the paths that the model gives, and suggests similar names for missing ones."""

import asyncio
import difflib
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.lines import quote_if_multiline
from keel.tools.tool import ToolContext
from keel.workspace.folders import is_on_another_host

_prompt = PromptFile("tools/read")

_MAX_COMPARED_NAMES = 5000


def checked_path(written: str, context: ToolContext) -> Path:
    """Return the absolute path, or raise `ToolError` if it cannot be resolved."""
    return with_real_path(written, context)[0]


def with_real_path(written: str, context: ToolContext) -> tuple[Path, Path]:
    """Return the checked path, and the same path with its symlinks resolved."""
    try:
        path = context.absolute_path(written)
        if is_on_another_host(path, context.guard.policy.folders):
            raise ToolError(_prompt("other-host", path=written))
        return path, path.resolve()
    except RuntimeError:  # From Python 3.13 on, the loop is an OSError when the path is used.
        raise ToolError(_prompt("symlink-loop", path=written)) from None
    except ValueError:
        raise ToolError(_prompt("bad-path", path=ascii(written))) from None


async def not_found_error(path: Path, context: ToolContext) -> ToolError:
    """Return the error for a missing path, with the names that may have been meant."""
    similar = await asyncio.to_thread(_similar_paths, path)
    if not similar:
        return ToolError(_prompt("missing", path=context.display_path(path)))
    names = ", ".join(quote_if_multiline(context.display_path(other)) for other in similar)
    return ToolError(_prompt("missing-but-near", path=context.display_path(path), names=names))


def _similar_paths(path: Path) -> list[Path]:
    names: dict[str, str] = {}
    with suppress(OSError), os.scandir(path.parent) as entries:
        names = {entry.name.lower(): entry.name for entry in islice(entries, _MAX_COMPARED_NAMES)}
    close = difflib.get_close_matches(path.name.lower(), names, n=3, cutoff=0.7)
    return [path.with_name(names[name]) for name in close if names[name] != path.name]
