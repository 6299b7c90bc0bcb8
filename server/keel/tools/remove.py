"""The `remove` tool: deletes a file, or moves it."""

from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.tools.editing.changing import Planned, authorize_changes, load_for_change
from keel.tools.paths import located
from keel.tools.tool import Action, Tool, ToolContext, path_arguments
from keel.wording import Wording
from keel.workspace.files import FileState
from keel.workspace.metadata import metadata_of

_say = Wording("tools/remove")
_say_of_changes = Wording("tools/changing")


# A misspelt `moveTo` must not turn a move into a deletion.
class Arguments(Struct, rename="camel", forbid_unknown_fields=True):
    file_path: str
    move_to: str | None = None


async def remove(arguments: Arguments, context: ToolContext) -> Action:
    path = located(arguments.file_path, context)
    name = context.shown(path)
    if arguments.move_to is None:
        [state] = await load_for_change(context, path)
        planned = [deletion(context, path, state)]
        return await authorize_changes(context, planned, _say("deleted", path=name))
    target = located(arguments.move_to, context)
    state, free = await load_for_change(context, path, target)
    said = _say("moved", path=name, target=context.shown(target))
    return await authorize_changes(context, move(context, path, state, target, free), said)


def deletion(context: ToolContext, path: Path, state: FileState) -> Planned:
    if path.is_symlink():  # `state` is that of its target.
        raise ToolError(_say("symlink", path=context.shown(path)))
    if state.text is None:
        raise ToolError(_say("missing", path=context.shown(path)))
    return Planned(path, state, None)


def move(
    context: ToolContext, path: Path, state: FileState, target: Path, free: FileState
) -> list[Planned]:
    """The new file, then the deletion of the old: a crash in between loses nothing."""
    deleted = deletion(context, path, state)
    if free.text is not None or target.is_symlink():
        raise ToolError(_say("taken", path=context.shown(target)))
    if context.files.unsaved(path) is not None:
        raise ToolError(_say_of_changes("unsaved", path=context.shown(path)))
    saved = context.files.load_saved(state.path)  # A buffer hides the mark and the encoding.
    created = replace(
        free,
        encoding=saved.encoding,
        version=None,
        metadata=metadata_of(state.path),
        moved_from=state.path,
    )
    return [Planned(target, created, saved.text, source=saved), deleted]


_paths = path_arguments("filePath", "moveTo")
REMOVE = Tool(
    "remove",
    Arguments,
    remove,
    kind="delete",
    title=lambda arguments: " → ".join(_paths(arguments)),
    paths=_paths,
)
