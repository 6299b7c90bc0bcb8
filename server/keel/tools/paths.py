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
from keel.tools.sandboxing.launch import commands_are_sandboxed
from keel.tools.sandboxing.scratch import TMP, in_scratch
from keel.tools.tool import ToolContext
from keel.workspace.folders import is_on_another_host, is_within

_prompt = PromptFile("tools/read")

_MAX_COMPARED_NAMES = 5000


def checked_path(written: str, context: ToolContext) -> Path:
    """Return the absolute path, or raise `ToolError` if it cannot be resolved."""
    try:
        path = context.absolute_path(written)
        if is_on_another_host(path, context.guard.policy.folders):
            raise ToolError(_prompt("other-host", path=written))
        path.resolve()
    except RuntimeError:  # From Python 3.13 on, the loop is an OSError when the path is used.
        raise ToolError(_prompt("symlink-loop", path=written)) from None
    except ValueError:
        raise ToolError(_prompt("bad-path", path=ascii(written))) from None
    return path


async def file_tool_path(written: str, context: ToolContext) -> Path:
    """Like `checked_path`, but /tmp means what it means to commands."""
    path, policy = checked_path(written, context), context.guard.policy
    if not policy.scratch or not is_within(path, [TMP]) or is_within(path, policy.folders):
        return path
    shown = [*policy.folders, *policy.readable_folders(), *policy.keel_data, Path.home()]
    private = in_scratch(path, policy.scratch, shown)
    if private == path or not await commands_are_sandboxed(context):
        return path
    if policy.restriction("read", path) or policy.restriction("edit", path):
        return path  # The user's rule is about this name, so it has to see it.
    return checked_path(str(private), context)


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
