"""Paths as a model writes them, which may lead nowhere."""

import asyncio
import difflib
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from keel.conversation.errors import ToolError
from keel.conversation.text import well_formed
from keel.tools.lines import on_one_line
from keel.tools.tool import ToolContext
from keel.wording import Wording
from keel.workspace.folders import is_on_another_host

_say = Wording("tools/read")

_MOST_COMPARED = 5000


def located(written: str, context: ToolContext) -> Path:
    """`context.path`, for a path that can be resolved."""
    return with_real(written, context)[0]


def with_real(written: str, context: ToolContext) -> tuple[Path, Path]:
    """That path, and where it leads."""
    try:
        path = context.path(written)
        if is_on_another_host(path, context.guard.policy.folders):
            raise ToolError(_say("other-host", path=well_formed(written)))
        return path, path.resolve()
    except RuntimeError:  # From Python 3.13 on, the loop is an OSError when the path is used.
        raise ToolError(_say("symlink-loop", path=well_formed(written))) from None
    except ValueError:
        raise ToolError(_say("bad-path", path=ascii(written))) from None


async def missing(path: Path, context: ToolContext) -> ToolError:
    """The error for a path that does not exist, with the names that may have been meant."""
    near = await asyncio.to_thread(_near, path)
    if not near:
        return ToolError(_say("missing", path=context.shown(path)))
    names = ", ".join(on_one_line(context.shown(other)) for other in near)
    return ToolError(_say("missing-but-near", path=context.shown(path), names=names))


def _near(path: Path) -> list[Path]:
    names: dict[str, str] = {}
    with suppress(OSError), os.scandir(path.parent) as entries:
        names = {entry.name.lower(): entry.name for entry in islice(entries, _MOST_COMPARED)}
    close = difflib.get_close_matches(path.name.lower(), names, n=3, cutoff=0.7)
    return [path.with_name(names[name]) for name in close if names[name] != path.name]
