"""The `apply_patch` tool: adds, changes, moves and deletes files, all or none."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from keel.conversation.errors import ToolError
from keel.prompt_files import PromptFile
from keel.tools.editing.file_changes import (
    PlannedChange,
    apply_rewrite,
    authorize_changes,
    load_for_change,
)
from keel.tools.editing.patch_hunks import apply_hunks
from keel.tools.editing.patch_syntax import (
    AddFile,
    DeleteFile,
    PatchOperation,
    UpdateFile,
    parse_patch,
    patch_paths,
)
from keel.tools.editing.replacement import add_loose_match_note
from keel.tools.paths import file_tool_path
from keel.tools.remove import plan_deletion, plan_move
from keel.tools.tool import Action, RawArguments, Tool, ToolContext
from keel.tools.write import plan_overwrite
from keel.workspace.files import FileState

_prompt = PromptFile("tools/apply_patch")


class Arguments(Struct, rename="camel"):
    patch_text: str


async def apply_patch(arguments: Arguments, context: ToolContext) -> Action:
    operations = parse_patch(arguments.patch_text)
    operation_paths = [await _paths(operation, context) for operation in operations]
    paths = [path for group in operation_paths for path in group]
    [(most_common, count)] = Counter(path.resolve() for path in paths).most_common(1)
    if count > 1:
        raise ToolError(_prompt("twice", path=context.display_path(most_common)))
    states = dict(zip(paths, await load_for_change(context, *paths), strict=True))
    planned, messages = [], []
    for operation, group in zip(operations, operation_paths, strict=True):
        try:
            changes, message = await _plan(operation, group, states, context)
        except ToolError as error:
            raise ToolError(_prompt("not-applied", problem=error)) from None
        planned += changes
        messages.append(message)
    return await authorize_changes(context, planned, "\n".join(messages))


async def _paths(operation: PatchOperation, context: ToolContext) -> list[Path]:
    """Return the operation's file, followed by its destination if it moves."""
    target = operation.move_to if isinstance(operation, UpdateFile) else None
    paths = [await file_tool_path(name, context) for name in (operation.path, target) if name]
    return list(dict.fromkeys(paths))


async def _plan(
    operation: PatchOperation,
    paths: list[Path],
    states: dict[Path, FileState],
    context: ToolContext,
) -> tuple[list[PlannedChange], str]:
    path, target = paths[0], paths[-1]
    state, name = states[path], context.display_path(path)
    if isinstance(operation, AddFile):
        change, message = await plan_overwrite(context, path, state, operation.content)
        return [change], message
    if isinstance(operation, DeleteFile):
        return [plan_deletion(context, path, state)], _prompt("deleted", path=name)
    if state.text is None:
        raise ToolError(_prompt("missing", path=name))
    if target == path:
        planned, message = [PlannedChange(path, state, state.text)], _prompt("updated", path=name)
    else:
        planned = plan_move(context, path, state, target, states[target])
        message = _prompt("moved", path=name, target=context.display_path(target))
    if not operation.hunks:
        return planned, message
    change, hunks = planned[0], operation.hunks
    text, differences = await apply_rewrite(
        change.source or state, lambda text: apply_hunks(text, hunks, name)
    )
    changed = replace(change, state=replace(change.state, moved_from=None), text=text)
    return [changed, *planned[1:]], add_loose_match_note(message, differences)


def _named_files(arguments: RawArguments) -> list[str]:
    return patch_paths(str(arguments.get("patchText", "")))


APPLY_PATCH = Tool(
    "apply_patch",
    Arguments,
    apply_patch,
    kind="edit",
    title=lambda arguments: ", ".join(_named_files(arguments)),
    paths=_named_files,
)
