"""The `remove` tool: deletes a file, or moves it."""

from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.editing.file_changes import PlannedChange, authorize_changes, load_for_change
from keel.tools.paths import file_tool_path
from keel.tools.tool import Action, Tool, ToolContext, path_arguments
from keel.workspace.files import FileState
from keel.workspace.metadata import read_metadata

_prompt = PromptFile("tools/remove")
_changes_prompt = PromptFile("tools/changing")


# A misspelt `moveTo` must not turn a move into a deletion.
class Arguments(Struct, rename="camel", forbid_unknown_fields=True):
    file_path: str
    move_to: str | None = None


async def remove(arguments: Arguments, context: ToolContext) -> Action:
    path = await file_tool_path(arguments.file_path, context)
    name = context.display_path(path)
    if arguments.move_to is None:
        [state] = await load_for_change(context, path)
        planned = [plan_deletion(context, path, state)]
        return await authorize_changes(context, planned, _prompt("deleted", path=name))
    target = await file_tool_path(arguments.move_to, context)
    state, target_state = await load_for_change(context, path, target)
    message = _prompt("moved", path=name, target=context.display_path(target))
    planned = plan_move(context, path, state, target, target_state)
    return await authorize_changes(context, planned, message)


def plan_deletion(context: ToolContext, path: Path, state: FileState) -> PlannedChange:
    if path.is_symlink():  # `state` is that of its target.
        raise ToolError(_prompt("symlink", path=context.display_path(path)))
    if state.text is None:
        raise ToolError(_prompt("missing", path=context.display_path(path)))
    return PlannedChange(path, state, None)


def plan_move(
    context: ToolContext, path: Path, state: FileState, target: Path, target_state: FileState
) -> list[PlannedChange]:
    """Create the new file before deleting the old one, so that a crash loses nothing."""
    deleted = plan_deletion(context, path, state)
    if target_state.text is not None or target.is_symlink():
        raise ToolError(_prompt("taken", path=context.display_path(target)))
    if context.files.unsaved_text(path) is not None:
        raise ToolError(_changes_prompt("unsaved", path=context.display_path(path)))
    saved = context.files.load_saved(state.path)  # A buffer hides the BOM and the encoding.
    created = replace(
        target_state,
        encoding=saved.encoding,
        version=None,
        metadata=read_metadata(state.path),
        moved_from=state.path,
    )
    return [PlannedChange(target, created, saved.text, source=saved), deleted]


_paths = path_arguments("filePath", "moveTo")
REMOVE = Tool(
    "remove",
    Arguments,
    remove,
    kind="delete",
    title=lambda arguments: " → ".join(_paths(arguments)),
    paths=_paths,
)
